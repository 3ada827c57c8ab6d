//! The supported signature schemes. Each has a file that defines its [`Rules`], and a line in the
//! `schemes!` list below.

use crate::cipher::Cipher;
use crate::rules::{HeaderNames, Rules};
use crate::{SecretError, pointer};
use std::str::FromStr;

macro_rules! schemes {
    ($($(#[$doc:meta])* $variant:ident in $module:ident,)*) => {
        $(mod $module;)*

        /// A webhook signature scheme.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Scheme {
            $($(#[$doc])* $variant,)*
        }

        impl Scheme {
            /// Every supported scheme.
            pub const ALL: &[Scheme] = &[$(Self::$variant),*];

            pub(crate) fn rules(self) -> &'static Rules {
                match self {
                    $(Self::$variant => &$module::RULES,)*
                }
            }
        }
    };
}

schemes! {
    /// The `open` protocol, which signs the event id, a timestamp in milliseconds and the body.
    Open in open,
    /// The `wk` protocol, which signs only the body.
    Wk in wk,
    /// Standard Webhooks, version 1. Svix's `svix-*` header names are accepted too.
    Standard in standard,
    /// GitHub's `X-Hub-Signature-256` header.
    Github in github,
    /// Stripe's `Stripe-Signature` header.
    Stripe in stripe,
    /// Slack's `X-Slack-Signature` header. The secret is the app's signing secret.
    Slack in slack,
    /// Shopify's `X-Shopify-Hmac-Sha256` header, with or without the `X-` prefix.
    Shopify in shopify,
    /// Feishu and Lark. The secret is the app's Encrypt Key.
    Feishu in feishu,
}

impl Scheme {
    /// Returns the scheme's lowercase name, such as `"github"`, which [`str::parse`] accepts.
    pub fn name(self) -> &'static str {
        self.rules().name
    }

    /// Returns the names of the headers that are used when signing with this scheme.
    pub fn headers(self) -> HeaderNames {
        self.rules().header_sets[0].signed
    }

    /// Returns the event id in a request's headers, without verifying it.
    pub fn claimed_event_id(self, headers: &http::HeaderMap) -> Option<&str> {
        let names = self.rules().header_sets.iter().filter_map(|header_set| header_set.event_id);
        names.filter_map(|name| headers.get(name)?.to_str().ok()).next()
    }

    /// Returns whether a request names its event type in a header, so that a secret can be chosen
    /// by the type.
    pub fn has_event_type_header(self) -> bool {
        self.rules().header_sets.iter().any(|header_set| header_set.event_type.is_some())
    }

    /// Returns whether one request can be signed with both an old and a new secret.
    pub fn carries_several_signatures(self) -> bool {
        self.rules().several_signatures
    }

    /// Formats random bytes as a secret for this scheme.
    pub fn secret_from(self, random: &[u8; 32]) -> String {
        (self.rules().secret)(random)
    }

    /// Converts a secret to the bytes of its signing key. It fails if the secret is empty or is not
    /// in the scheme's format.
    pub fn key(self, secret: &str) -> Result<Vec<u8>, SecretError> {
        let key = (self.rules().key)(secret)?;
        if key.is_empty() { Err(SecretError::Empty) } else { Ok(key) }
    }

    /// Returns the JSON Pointers to try in order, on the decrypted body, if no header has the id.
    pub fn event_id_pointers(self) -> &'static [&'static str] {
        self.rules().event_id_pointers
    }

    /// Returns the JSON Pointers to try in order, on the decrypted body, if no header has the type.
    pub fn event_type_pointers(self) -> &'static [&'static str] {
        self.rules().event_type_pointers
    }

    /// Returns the event id in `body`: the first string or number at [`Self::event_id_pointers`].
    pub fn event_id_in(self, body: &[u8]) -> Option<String> {
        pointer::first_text(body, self.event_id_pointers())
    }

    /// Returns the event type in `body`: the first string or number at
    /// [`Self::event_type_pointers`].
    pub fn event_type_in(self, body: &[u8]) -> Option<String> {
        pointer::first_text(body, self.event_type_pointers())
    }

    /// Encrypts `plaintext` with `random` as the IV, and returns the body to sign and send. Returns
    /// `None` if the scheme does not use encryption.
    pub fn encrypt(self, secret: &str, random: &[u8; 16], plaintext: &[u8]) -> Option<Vec<u8>> {
        self.rules().encrypts.then(|| Cipher::new(secret).encrypt(random, plaintext))
    }
}

/// The text is not the name of a scheme.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("must be one of {}", Scheme::ALL.iter().map(|scheme| scheme.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownScheme;

impl FromStr for Scheme {
    type Err = UnknownScheme;

    fn from_str(text: &str) -> Result<Self, UnknownScheme> {
        let is_named = |scheme: &Scheme| scheme.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(is_named).ok_or(UnknownScheme)
    }
}
