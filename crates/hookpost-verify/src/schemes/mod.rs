//! One file a scheme, each a value of [`Rules`].

mod open;
mod standard;
mod wk;

use crate::SecretError;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use std::time::Duration;

/// A way to sign webhooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheme {
    Open,
    Wk,
    /// Standard Webhooks, version 1.
    Standard,
}

/// The headers that take part in a signature, spelled as they are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeaderNames {
    pub event_id: Option<&'static str>,
    pub timestamp: Option<&'static str>,
    pub signature: &'static str,
}

pub(crate) struct Rules {
    pub name: &'static str,
    pub headers: HeaderNames,
    /// The timestamp's unit.
    pub tick: Option<Duration>,
    pub several_signatures: bool,
    /// What is signed before the body, from the event id and the timestamp.
    pub prefix: fn(&str, &str) -> String,
    pub encode: fn(&[u8]) -> String,
    /// Every well-formed signature in the header's value.
    pub decode: fn(&str) -> Vec<Vec<u8>>,
    pub key: fn(&str) -> Result<Vec<u8>, SecretError>,
    pub secret: fn(&[u8; 32]) -> String,
}

impl Scheme {
    pub(crate) fn rules(self) -> &'static Rules {
        match self {
            Self::Open => &open::RULES,
            Self::Wk => &wk::RULES,
            Self::Standard => &standard::RULES,
        }
    }

    pub fn name(self) -> &'static str {
        self.rules().name
    }

    pub fn headers(self) -> HeaderNames {
        self.rules().headers
    }

    /// Whether one request can be signed with an old and a new secret at once.
    pub fn carries_several_signatures(self) -> bool {
        self.rules().several_signatures
    }

    /// Writes random bytes as a secret of this scheme.
    pub fn secret_from(self, random: &[u8; 32]) -> String {
        (self.rules().secret)(random)
    }

    /// The HMAC key that a secret stands for.
    pub fn key(self, secret: &str) -> Result<Vec<u8>, SecretError> {
        let key = (self.rules().key)(secret)?;
        if key.is_empty() { Err(SecretError::Empty) } else { Ok(key) }
    }
}

fn text_key(secret: &str) -> Result<Vec<u8>, SecretError> {
    Ok(secret.as_bytes().to_vec())
}

fn url_safe_secret(random: &[u8; 32]) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random)
}
