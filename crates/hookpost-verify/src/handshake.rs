//! URL verification: `{"type":"url_verification","challenge":…}`, answered with its challenge.

use crate::cipher::{BLOCK_LEN, Cipher};
use ctutils::{Choice, CtEq, CtLt};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// A longer body is no handshake, and is not parsed to find out.
const MAX_LEN: usize = 4096;
const QUOTED_TYPE: &[u8] = br#""url_verification""#;

#[derive(Deserialize)]
pub(crate) struct Challenge {
    #[serde(rename = "type")]
    kind: String,
    challenge: Box<RawValue>,
    token: Option<serde_json::Value>,
}

impl Challenge {
    pub fn read(body: &[u8]) -> Option<Self> {
        // Serde would also fill the fields from an array.
        if body.len() > MAX_LEN || !body.trim_ascii_start().starts_with(b"{") {
            return None;
        }
        serde_json::from_slice::<Self>(body).ok().filter(|read| read.kind == "url_verification")
    }

    /// Reads an encrypted handshake that no signature vouches for. A stranger chose the
    /// ciphertext, so it gets to the padding check and the parser, whose results and timing tell
    /// about the plaintext, only once it looks like the work of someone with the key.
    pub fn decrypt(cipher: &Cipher, body: &[u8]) -> Option<Self> {
        if body.len() > MAX_LEN || !looks_genuine(&cipher.open_padded(body)?) {
            return None;
        }
        Self::read(&cipher.open(body)?)
    }

    /// Compares hashes, so that not even the token's length shows in the time taken.
    pub fn has_token(&self, expected: &str) -> bool {
        let sent = self.token.as_ref().and_then(|token| token.as_str()).unwrap_or_default();
        Sha256::digest(sent)[..].ct_eq(&Sha256::digest(expected)[..]).to_bool()
    }

    pub fn reply(&self) -> String {
        format!(r#"{{"challenge":{}}}"#, self.challenge)
    }
}

/// Whether the plaintext is ASCII text that has the handshake's type, in constant time. In CBC a
/// forger can steer a block only by garbling the one before it, and a garbled block is text about
/// once in five million tries. The first block is free to steer, but too short for the type.
fn looks_genuine(padded: &[u8]) -> bool {
    let last_block = padded.len().saturating_sub(BLOCK_LEN);
    let is_text = padded.iter().enumerate().fold(Choice::TRUE, |so_far, (place, &byte)| {
        let is_printable = byte.wrapping_sub(b' ').ct_lt(&95);
        let is_space = byte.ct_eq(&b'\t') | byte.ct_eq(&b'\n') | byte.ct_eq(&b'\r');
        let longest_padding = if place < last_block { 0 } else { BLOCK_LEN as u8 };
        so_far & (is_printable | is_space | byte.wrapping_sub(1).ct_lt(&longest_padding))
    });
    let has_type = padded
        .windows(QUOTED_TYPE.len())
        .fold(Choice::FALSE, |found, window| found | window.ct_eq(QUOTED_TYPE));
    (is_text & has_type).to_bool()
}
