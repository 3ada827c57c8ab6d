//! Sign and verify webhooks.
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

mod error;
mod keyring;
mod schemes;

pub use error::{SecretError, VerifyError};
pub use keyring::{Keyring, Signature, TOLERANCE};
pub use schemes::{HeaderNames, Scheme};
