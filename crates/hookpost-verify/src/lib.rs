//! Sign and verify webhooks.
//!
//! To receive webhooks, use a [`Verifier`]. It checks signatures, answers URL verification
//! handshakes and decrypts bodies. If you only need to create or check signatures, use a
//! [`Keyring`].
//!
//! ```
//! use hookpost_verify::{Keyring, Scheme};
//! use std::time::SystemTime;
//!
//! let keyring = Keyring::new(Scheme::Wk, ["03WM2Pj9jqETD6sMQgRq-xq7GtQ7H3Gw6s_gmhwFbY0"])?;
//! let mut headers = http::HeaderMap::new();
//! headers.insert("x-wk-signature", "BAWcdH2qDd7Qlt8nFSIxpIvbYEs5TYB07d3g5jsQ0w0=".parse()?);
//! keyring.verify(&headers, b"", SystemTime::now())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cipher;
mod claim;
mod error;
mod handshake;
mod key;
mod keyring;
#[cfg(feature = "tower")]
mod layer;
mod pointer;
mod rules;
mod schemes;
mod verifier;

pub use claim::{Claim, TOLERANCE};
pub use error::{SecretError, VerifyError};
pub use keyring::{Keyring, Signature};
#[cfg(feature = "tower")]
pub use layer::{Verified, Verify, VerifyLayer};
pub use pointer::{json_at, text_of, texts_at};
pub use rules::HeaderNames;
pub use schemes::{Scheme, UnknownScheme};
pub use verifier::{Credential, Event, Received, Verifier};

#[cfg(all(doctest, feature = "tower"))]
#[doc = include_str!("../README.md")]
struct ReadmeExamples;
