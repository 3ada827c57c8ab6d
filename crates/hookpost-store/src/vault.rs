//! Encryption of what must not be readable from the database alone.

use crate::{Result, StoreError};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use hookpost_core::Invalid;
use hookpost_core::secret::Secret;
use sha2::{Digest, Sha256};

const KEY_ID_LEN: usize = 8;
const NONCE_LEN: usize = 24;

pub struct MasterKey {
    id: [u8; KEY_ID_LEN],
    cipher: XChaCha20Poly1305,
}

impl MasterKey {
    /// A new key, in the form that [`MasterKey::parse`] takes.
    pub fn generate() -> Secret {
        Secret::new(BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
    }

    pub fn parse(text: &Secret) -> Result<Self, Invalid> {
        let decoded = BASE64_STANDARD.decode(text.expose().trim()).unwrap_or_default();
        let key: [u8; 32] = decoded.try_into().map_err(|_| {
            Invalid::new("must be 32 bytes in Base64, as `openssl rand -base64 32` prints them")
        })?;
        let digest =
            Sha256::new().chain_update("hookpost master key id").chain_update(key).finalize();
        let id = digest[..KEY_ID_LEN].try_into().expect("SHA-256 has 32 bytes");
        Ok(Self { id, cipher: XChaCha20Poly1305::new(&key.into()) })
    }

    pub(crate) fn id(&self) -> Bytes {
        Bytes::copy_from_slice(&self.id)
    }

    /// Gives the key's id, a nonce and the ciphertext. It opens only for the same `owner`, so it
    /// can't be moved to another row.
    pub(crate) fn seal(&self, owner: &str, plain: &[u8]) -> Bytes {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let payload = Payload { msg: plain, aad: owner.as_bytes() };
        let ciphertext = self.cipher.encrypt(&nonce.into(), payload).expect("far below 256 GiB");
        [&self.id[..], &nonce, &ciphertext].concat().into()
    }

    pub(crate) fn unseal(&self, owner: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let open = || {
            let (nonce, ciphertext) =
                sealed.strip_prefix(&self.id)?.split_first_chunk::<NONCE_LEN>()?;
            let payload = Payload { msg: ciphertext, aad: owner.as_bytes() };
            self.cipher.decrypt(nonce.into(), payload).ok()
        };
        open().ok_or(StoreError::unreadable("an encrypted secret"))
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
