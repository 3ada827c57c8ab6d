//! One file a scheme, each a value of [`Rules`], and one line in the list below.

use crate::cipher::Cipher;
use crate::rules::{HeaderNames, Rules};
use crate::{SecretError, UnknownScheme, pointer};
use std::str::FromStr;

macro_rules! schemes {
    ($($(#[$doc:meta])* $variant:ident in $module:ident,)*) => {
        $(mod $module;)*

        /// A way to sign webhooks.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Scheme {
            $($(#[$doc])* $variant,)*
        }

        impl Scheme {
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
    Open in open,
    Wk in wk,
    /// Standard Webhooks, version 1, also under Svix's header names.
    Standard in standard,
    Github in github,
    Stripe in stripe,
    Slack in slack,
    Shopify in shopify,
    /// Feishu and Lark. The secret is the app's Encrypt Key.
    Feishu in feishu,
}

impl Scheme {
    pub fn name(self) -> &'static str {
        self.rules().name
    }

    pub fn headers(self) -> HeaderNames {
        self.rules().spellings[0].signed
    }

    /// The id that a request's headers claim. Nothing has verified it.
    pub fn claimed_event_id(self, headers: &http::HeaderMap) -> Option<&str> {
        let names = self.rules().spellings.iter().filter_map(|spelling| spelling.event_id);
        names.filter_map(|name| headers.get(name)?.to_str().ok()).next()
    }

    /// Whether one request can be signed with an old and a new secret at once.
    pub fn carries_several_signatures(self) -> bool {
        self.rules().several_signatures
    }

    /// Writes random bytes as a secret of this scheme.
    pub fn secret_from(self, random: &[u8; 32]) -> String {
        (self.rules().secret)(random)
    }

    /// The signing key that a secret stands for.
    pub fn key(self, secret: &str) -> Result<Vec<u8>, SecretError> {
        let key = (self.rules().key)(secret)?;
        if key.is_empty() { Err(SecretError::Empty) } else { Ok(key) }
    }

    /// JSON Pointers into the decrypted body, to try in order when the headers give no id.
    pub fn event_id_pointers(self) -> &'static [&'static str] {
        self.rules().event_id_pointers
    }

    /// JSON Pointers into the decrypted body, to try in order when the headers give no type.
    pub fn event_type_pointers(self) -> &'static [&'static str] {
        self.rules().event_type_pointers
    }

    /// The first string or number that [`Self::event_id_pointers`] find.
    pub fn event_id_in(self, body: &[u8]) -> Option<String> {
        pointer::first_text(body, self.event_id_pointers())
    }

    /// The first string or number that [`Self::event_type_pointers`] find.
    pub fn event_type_in(self, body: &[u8]) -> Option<String> {
        pointer::first_text(body, self.event_type_pointers())
    }

    /// The body to sign and send for `plaintext`, or `None` if the scheme doesn't encrypt.
    pub fn encrypt(self, secret: &str, random: &[u8; 16], plaintext: &[u8]) -> Option<Vec<u8>> {
        self.rules().encrypts.then(|| Cipher::new(secret).seal(random, plaintext))
    }
}

impl FromStr for Scheme {
    type Err = UnknownScheme;

    fn from_str(text: &str) -> Result<Self, UnknownScheme> {
        let is_named = |scheme: &Scheme| scheme.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.iter().copied().find(is_named).ok_or(UnknownScheme)
    }
}
