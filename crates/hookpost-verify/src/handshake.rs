//! The URL verification handshake. The sender posts `{"type":"url_verification","challenge":…}`,
//! and the receiver responds with the same challenge.

use crate::cipher::{BLOCK_LEN, Cipher};
use ctutils::{Choice, CtEq, CtLt};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

/// A body that is longer than this is assumed not to be a handshake, and is not parsed.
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
        // The body must be an object, because serde would also fill the fields from an array.
        if body.len() > MAX_LEN || !body.trim_ascii_start().starts_with(b"{") {
            return None;
        }
        serde_json::from_slice::<Self>(body).ok().filter(|read| read.kind == "url_verification")
    }

    /// Reads an encrypted handshake that is not signed.
    ///
    /// An attacker may have chosen the ciphertext, and the results and timing of the padding check
    /// and the JSON parser leak information about the plaintext. So they run only after
    /// `looks_genuine` has found that the sender very probably has the key.
    pub fn decrypt(cipher: &Cipher, body: &[u8]) -> Option<Self> {
        if body.len() > MAX_LEN || !looks_genuine(&cipher.decrypt_padded(body)?) {
            return None;
        }
        Self::read(&cipher.decrypt(body)?)
    }

    /// Returns whether the handshake has the `expected` verification token. It compares hashes in
    /// constant time, so that the comparison does not reveal even the token's length.
    pub fn has_token(&self, expected: &str) -> bool {
        let sent = self.token.as_ref().and_then(|token| token.as_str()).unwrap_or_default();
        Sha256::digest(sent)[..].ct_eq(&Sha256::digest(expected)[..]).to_bool()
    }

    pub fn reply(&self) -> String {
        format!(r#"{{"challenge":{}}}"#, self.challenge)
    }
}

/// Checks in constant time that the plaintext is ASCII text and contains `"url_verification"`.
///
/// In CBC mode, an attacker can control a plaintext block only by turning the previous block into
/// random bytes, and a random block is text about once in five million tries. The first block can
/// be controlled freely through the IV, but it is too short to contain the type.
fn looks_genuine(padded: &[u8]) -> bool {
    let last_block = padded.len().saturating_sub(BLOCK_LEN);
    let is_text = padded.iter().enumerate().fold(Choice::TRUE, |so_far, (index, &byte)| {
        let is_printable = byte.wrapping_sub(b' ').ct_lt(&95);
        let is_space = byte.ct_eq(&b'\t') | byte.ct_eq(&b'\n') | byte.ct_eq(&b'\r');
        let longest_padding = if index < last_block { 0 } else { BLOCK_LEN as u8 };
        so_far & (is_printable | is_space | byte.wrapping_sub(1).ct_lt(&longest_padding))
    });
    let has_type = padded
        .windows(QUOTED_TYPE.len())
        .fold(Choice::FALSE, |found, window| found | window.ct_eq(QUOTED_TYPE));
    (is_text & has_type).to_bool()
}
