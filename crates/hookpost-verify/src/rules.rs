//! The data that defines a signature scheme. Each file in `schemes` has one [`Rules`] value.

use crate::SecretError;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use std::time::Duration;

/// The names of the headers that take part in a signature, in the case in which they are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeaderNames {
    /// The header with the signed event id, if there is one. For Feishu, this is the nonce header.
    pub event_id: Option<&'static str>,
    /// The header with the signed timestamp, if the timestamp has a header of its own.
    pub timestamp: Option<&'static str>,
    /// The header with the signature.
    pub signature: &'static str,
}

/// One set of header names for a scheme. Some schemes have several, such as `webhook-*` and
/// `svix-*`. All of a request's values are read from the same set, because otherwise an unsigned
/// id in another set could be mistaken for the signed one.
pub(crate) struct HeaderSet {
    pub signed: HeaderNames,
    pub event_id: Option<&'static str>,
    pub event_type: Option<&'static str>,
}

pub(crate) enum Algorithm {
    HmacSha256,
    /// Plain SHA-256, with the key between the prefix and the body.
    KeyedSha256,
}

/// How a scheme's sender protects its URL verification request.
#[derive(PartialEq, Eq)]
pub(crate) enum Handshake {
    None,
    /// The handshake is not signed, so it is answered whoever sends it.
    Unsigned,
    /// The handshake is signed like an event.
    Signed,
    /// The handshake is encrypted like an event, and may or may not be signed.
    Encrypted,
}

/// Everything that differs between signature schemes.
pub(crate) struct Rules {
    pub name: &'static str,
    /// The header names that are accepted. Signing uses the first set.
    pub header_sets: &'static [HeaderSet],
    pub algorithm: Algorithm,
    /// `None` if the scheme signs no timestamp.
    pub timestamp_unit: Option<Duration>,
    /// Whether a timestamp outside the tolerance is rejected.
    pub checks_time: bool,
    /// Extracts the timestamp, for a scheme that puts it inside the signature header's value.
    pub inner_timestamp: fn(&str) -> Option<&str>,
    pub several_signatures: bool,
    /// Builds the text that is signed before the body, from the event id and the timestamp.
    pub prefix: fn(&str, &str) -> String,
    /// Encodes one digest as it appears in the signature header.
    pub encode: fn(&[u8]) -> String,
    /// Builds the signature header's value from the timestamp and the encoded signatures.
    pub join: fn(&str, &[String]) -> String,
    /// Returns every well-formed signature in the header's value.
    pub decode: fn(&str) -> Vec<Vec<u8>>,
    /// Converts a secret to the bytes of its signing key.
    pub key: fn(&str) -> Result<Vec<u8>, SecretError>,
    /// Formats random bytes as a new secret.
    pub secret: fn(&[u8; 32]) -> String,
    pub handshake: Handshake,
    pub encrypts: bool,
    pub event_id_pointers: &'static [&'static str],
    pub event_type_pointers: &'static [&'static str],
}

impl Rules {
    /// The defaults that each scheme overrides: a single hex-encoded HMAC of only the body, with
    /// the secret's text as the key.
    pub const PLAIN: Self = Self {
        name: "",
        header_sets: &[],
        algorithm: Algorithm::HmacSha256,
        timestamp_unit: None,
        checks_time: true,
        inner_timestamp: |_| None,
        several_signatures: false,
        prefix: |_, _| String::new(),
        encode: |digest| hex::encode(digest),
        join: |_, signatures| signatures.join(" "),
        decode: |value| hex::decode(value).into_iter().collect(),
        key: |secret| Ok(secret.as_bytes().to_vec()),
        secret: |random| BASE64_URL_SAFE_NO_PAD.encode(random),
        handshake: Handshake::None,
        encrypts: false,
        event_id_pointers: &[],
        event_type_pointers: &[],
    };

    /// Returns the first header set whose signature header is in the request.
    pub fn header_set_in(&self, headers: &HeaderMap) -> Option<&HeaderSet> {
        self.header_sets.iter().find(|header_set| headers.contains_key(header_set.signed.signature))
    }
}

/// Decodes the hex that follows `label`. Returns one signature, or none if `value` is malformed.
pub(crate) fn labelled_hex(label: &str, value: &str) -> Vec<Vec<u8>> {
    value.strip_prefix(label).and_then(|text| hex::decode(text).ok()).into_iter().collect()
}
