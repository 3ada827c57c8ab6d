//! Lets a browser prove that it has signed in before, so that its failed logins are counted
//! separately from those of its IP address. The proof grants nothing else.
//!
//! A proof is a random id with a MAC whose key is the user's password hash. So it needs no storage,
//! works on every node, and stops being valid when the password changes.

use hmac::{Hmac, KeyInit, Mac};
use hookpost_core::secret::Secret;
use sha2::Sha256;

fn mac(password_hash: &Secret, id: &[u8; 16]) -> Hmac<Sha256> {
    let keyed = Hmac::<Sha256>::new_from_slice(password_hash.expose().as_bytes());
    keyed.expect("HMAC takes a key of any length").chain_update("hookpost device").chain_update(id)
}

/// Creates a proof for a new device.
pub fn new_proof(password_hash: &Secret) -> Secret {
    let id = rand::random();
    let tag = mac(password_hash, &id).finalize().into_bytes();
    Secret::new(hex::encode(id) + &hex::encode(tag))
}

/// Returns the device's id, if the proof was made for this password hash.
pub fn verify(proof: &Secret, password_hash: &Secret) -> Option<[u8; 16]> {
    let bytes = hex::decode(proof.expose()).ok()?;
    let (id, tag) = bytes.split_first_chunk()?;
    mac(password_hash, id).verify_slice(tag).is_ok().then_some(*id)
}
