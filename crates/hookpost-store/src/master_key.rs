//! Encrypts the values that must not be readable from the database alone, with XChaCha20-Poly1305.
//!
//! A sealed value is the key's id, a random nonce and the ciphertext. This is a storage format.

use crate::error::{Result, StoreError};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hookpost_core::Invalid;
use hookpost_core::secret::Secret;
use sha2::{Digest, Sha256};

const KEY_ID_LEN: usize = 8;
const NONCE_LEN: usize = 24;

/// The key that encrypts the secrets in the database. It is never stored there.
pub struct MasterKey {
    id: MasterKeyId,
    cipher: XChaCha20Poly1305,
}

/// A short hash that identifies a master key. It is not a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MasterKeyId([u8; KEY_ID_LEN]);

byte_array_column!(MasterKeyId);

#[derive(Debug, thiserror::Error)]
enum UnsealError {
    #[error("it was encrypted with a different master key")]
    OtherKey,
    #[error("it is damaged")]
    Damaged,
}

impl MasterKey {
    /// Returns a new random key, in the form that [`MasterKey::parse`] accepts.
    pub fn generate() -> Secret {
        Secret::new(BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    /// Parses 32 bytes in standard Base64. Surrounding white space is ignored.
    pub fn parse(text: &Secret) -> Result<Self, Invalid> {
        let decoded = BASE64_STANDARD.decode(text.expose().trim()).unwrap_or_default();
        let key: [u8; 32] = decoded.try_into().map_err(|_| {
            Invalid::new("must be 32 bytes in Base64, as `openssl rand -base64 32` prints them")
        })?;
        let digest =
            Sha256::new().chain_update("hookpost master key id").chain_update(key).finalize();
        let id = MasterKeyId(digest[..KEY_ID_LEN].try_into().expect("SHA-256 has 32 bytes"));
        Ok(Self { id, cipher: XChaCha20Poly1305::new(&key.into()) })
    }

    pub(crate) fn id(&self) -> MasterKeyId {
        self.id
    }

    /// Encrypts a value of the row whose id is `owner`. Decrypting needs the same `owner`, so the
    /// value can't be moved to another row.
    pub(crate) fn seal(&self, owner: &str, plain: &[u8]) -> Bytes {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let payload = Payload { msg: plain, aad: owner.as_bytes() };
        let ciphertext = self.cipher.encrypt(&nonce.into(), payload).expect("far below 256 GiB");
        [&self.id.0[..], &nonce, &ciphertext].concat().into()
    }

    pub(crate) fn unseal(&self, owner: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let decrypt = || {
            let rest = sealed.strip_prefix(&self.id.0).ok_or(UnsealError::OtherKey)?;
            let (nonce, ciphertext) =
                rest.split_first_chunk::<NONCE_LEN>().ok_or(UnsealError::Damaged)?;
            let payload = Payload { msg: ciphertext, aad: owner.as_bytes() };
            // The cipher's error deliberately carries no information.
            self.cipher.decrypt(nonce.into(), payload).map_err(|_| UnsealError::Damaged)
        };
        decrypt().map_err(|cause| StoreError::unreadable("an encrypted secret", Some(cause.into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ciphertext_opens_only_with_its_key_and_owner() {
        let [key, other] = [(); 2].map(|()| MasterKey::parse(&MasterKey::generate()).unwrap());
        let sealed = key.seal("ep_1", b"hush");
        assert_eq!(key.unseal("ep_1", &sealed).unwrap(), b"hush");
        assert!(key.unseal("ep_2", &sealed).is_err());
        assert!(other.unseal("ep_1", &sealed).is_err());
        assert_ne!(key.seal("ep_1", b"hush"), sealed);
    }
}
