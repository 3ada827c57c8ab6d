//! Computes signature digests.

use crate::rules::{Algorithm, Rules};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

/// A signing key. The HMAC state is initialized once, and cloned for each request.
#[derive(Clone)]
pub(crate) enum Key {
    Hmac(Hmac<Sha256>),
    Keyed(Vec<u8>),
}

impl Key {
    pub fn new(rules: &Rules, key: &[u8]) -> Self {
        match rules.algorithm {
            Algorithm::HmacSha256 => {
                Self::Hmac(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
            }
            Algorithm::KeyedSha256 => Self::Keyed(key.to_vec()),
        }
    }

    pub fn digest(&self, prefix: &str, body: &[u8]) -> [u8; 32] {
        match self {
            Self::Hmac(mac) => {
                mac.clone().chain_update(prefix).chain_update(body).finalize().into_bytes().into()
            }
            Self::Keyed(key) => Sha256::new_with_prefix(prefix)
                .chain_update(key)
                .chain_update(body)
                .finalize()
                .into(),
        }
    }
}
