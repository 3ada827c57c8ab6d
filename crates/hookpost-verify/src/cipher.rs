//! Feishu's encryption: `{"encrypt":BASE64}` holds an IV and AES-256-CBC, keyed with the secret's
//! SHA-256. It has no integrity of its own.

use aes::Aes256;
use aes::cipher::block_padding::{NoPadding, Padding, Pkcs7};
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use std::borrow::Cow;

pub(crate) const BLOCK_LEN: usize = 16;

#[derive(Clone)]
pub(crate) struct Cipher {
    key: [u8; 32],
}

#[derive(Deserialize)]
struct Envelope {
    encrypt: Option<String>,
}

impl Cipher {
    pub fn new(secret: &str) -> Self {
        Self { key: Sha256::digest(secret).into() }
    }

    pub fn seal(&self, iv: &[u8; BLOCK_LEN], plaintext: &[u8]) -> Vec<u8> {
        let blocks = cbc::Encryptor::<Aes256>::new(&self.key.into(), iv.into())
            .encrypt_padded_vec::<Pkcs7>(plaintext);
        let encoded = BASE64_STANDARD.encode([&iv[..], &blocks].concat());
        format!(r#"{{"encrypt":"{encoded}"}}"#).into_bytes()
    }

    /// The plaintext of a body that is known to be genuine; on any other, failing would be a
    /// padding oracle. JSON with no `encrypt` is its own plaintext. What is not JSON is refused,
    /// and with it every length extension of the signature's hash.
    pub fn open<'a>(&self, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        match serde_json::from_slice::<Envelope>(body).ok()?.encrypt {
            Some(encoded) => self.decrypt::<Pkcs7>(&encoded).map(Cow::Owned),
            None => Some(Cow::Borrowed(body)),
        }
    }

    /// The plaintext with its padding still on. Whether this fails doesn't depend on the key.
    pub fn open_padded(&self, body: &[u8]) -> Option<Vec<u8>> {
        self.decrypt::<NoPadding>(&serde_json::from_slice::<Envelope>(body).ok()?.encrypt?)
    }

    fn decrypt<P: Padding>(&self, encoded: &str) -> Option<Vec<u8>> {
        let sealed = BASE64_STANDARD.decode(encoded).ok()?;
        let (iv, blocks) = sealed.split_first_chunk::<BLOCK_LEN>()?;
        let decryptor = cbc::Decryptor::<Aes256>::new(&self.key.into(), iv.into());
        decryptor.decrypt_padded_vec::<P>(blocks).ok()
    }
}
