//! Lets a browser prove that it has signed in before, so that its wrong passwords are counted apart
//! from those of its address. The proof grants nothing else.
//!
//! It is an id with a MAC under the user's password hash. So it needs no storage, works on every
//! node, and ends when the password changes.

use hmac::{Hmac, KeyInit, Mac};
use hookpost_core::secret::Secret;
use sha2::Sha256;

fn mac(password_hash: &Secret, id: &[u8; 16]) -> Hmac<Sha256> {
    let keyed = Hmac::<Sha256>::new_from_slice(password_hash.expose().as_bytes());
    keyed.expect("HMAC takes a key of any length").chain_update("hookpost device").chain_update(id)
}

pub fn new_proof(password_hash: &Secret) -> Secret {
    let id = rand::random();
    let tag = mac(password_hash, &id).finalize().into_bytes();
    Secret::new(hex::encode(id) + &hex::encode(tag))
}

/// The device's id, if the proof was made for this password hash.
pub fn verify(proof: &Secret, password_hash: &Secret) -> Option<[u8; 16]> {
    let bytes = hex::decode(proof.expose()).ok()?;
    let (id, tag) = bytes.split_first_chunk()?;
    mac(password_hash, id).verify_slice(tag).is_ok().then_some(*id)
}
