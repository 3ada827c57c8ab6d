//! What a scheme is made of.

use crate::SecretError;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use std::time::Duration;

/// The headers that take part in a signature, spelled as they are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HeaderNames {
    /// The id that is signed. Feishu has a nonce in its place.
    pub event_id: Option<&'static str>,
    pub timestamp: Option<&'static str>,
    pub signature: &'static str,
}

/// One set of header names. A request is read in one set only, or an unsigned id from another
/// could pass for the signed one.
pub(crate) struct Spelling {
    pub signed: HeaderNames,
    pub event_id: Option<&'static str>,
    pub event_type: Option<&'static str>,
}

pub(crate) enum Algorithm {
    HmacSha256,
    /// Plain SHA-256, with the key between the prefix and the body.
    KeyedSha256,
}

#[derive(PartialEq, Eq)]
pub(crate) enum Handshake {
    None,
    /// Anyone may ask, and is answered.
    Unsigned,
    /// Signed like an event.
    Signed,
    /// Encrypted like an event, and perhaps not signed.
    Encrypted,
}

pub(crate) struct Rules {
    pub name: &'static str,
    /// The first is the one to send.
    pub spellings: &'static [Spelling],
    pub algorithm: Algorithm,
    /// The timestamp's unit.
    pub tick: Option<Duration>,
    pub judges_time: bool,
    /// The timestamp, where it is a part of the signature header's value.
    pub inner_timestamp: fn(&str) -> Option<&str>,
    pub several_signatures: bool,
    /// What is signed before the body, from the event id and the timestamp.
    pub prefix: fn(&str, &str) -> String,
    pub encode: fn(&[u8]) -> String,
    /// The header's value, from the timestamp and the encoded signatures.
    pub join: fn(&str, &[String]) -> String,
    /// Every well-formed signature in the header's value.
    pub decode: fn(&str) -> Vec<Vec<u8>>,
    pub key: fn(&str) -> Result<Vec<u8>, SecretError>,
    pub secret: fn(&[u8; 32]) -> String,
    pub handshake: Handshake,
    pub encrypts: bool,
    pub event_id_pointers: &'static [&'static str],
    pub event_type_pointers: &'static [&'static str],
}

impl Rules {
    /// What a scheme states its differences from: one HMAC of the body alone, in hex, with the
    /// secret's text as the key.
    pub const PLAIN: Self = Self {
        name: "",
        spellings: &[],
        algorithm: Algorithm::HmacSha256,
        tick: None,
        judges_time: true,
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

    /// The first spelling whose signature header the request has.
    pub fn spelling_in(&self, headers: &HeaderMap) -> Option<&Spelling> {
        self.spellings.iter().find(|spelling| headers.contains_key(spelling.signed.signature))
    }
}

/// The hex after `label`, as a list of one signature or none.
pub(crate) fn labelled_hex(label: &str, value: &str) -> Vec<Vec<u8>> {
    value.strip_prefix(label).and_then(|text| hex::decode(text).ok()).into_iter().collect()
}
