//! Idempotency keys, which make it safe to repeat a request whose response was lost.
//!
//! An event needs no record of its key, because its id is derived from it. For other requests, the
//! response is saved. It can contain a secret, so only the same token gets it again.

use crate::access::Authenticator;
use crate::error::{Code, Error, Result};
use bytes::Bytes;
use hookpost_core::ids::{AppKey, EventId};
use hookpost_core::secret::Secret;
use hookpost_engine::clock;
use hookpost_store::{IdempotencyStore, KeyState};
use sha2::{Digest, Sha256};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// The name of the header.
pub const HEADER: &str = "Idempotency-Key";
const MAX_KEY_LEN: usize = 256;
/// A request waits this long for another one that has the same key.
const TWIN_WAIT: Duration = Duration::from_secs(5);
const TWIN_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Hashes a list of parts, such that no other list has the same hash.
pub fn digest(parts: &[&[u8]]) -> [u8; 32] {
    let add = |hash: Sha256, part: &&[u8]| {
        hash.chain_update((part.len() as u32).to_be_bytes()).chain_update(part)
    };
    parts.iter().fold(Sha256::new(), add).finalize().into()
}

/// The value of a request's `Idempotency-Key` header.
#[derive(Clone)]
pub struct IdempotencyKey(Box<[u8]>);

impl IdempotencyKey {
    /// Checks the header's value. An empty one counts as no key.
    pub fn parse(value: &[u8]) -> Result<Option<Self>> {
        if value.len() > MAX_KEY_LEN {
            return Err(Error::invalid(
                HEADER,
                format_args!("must be at most {MAX_KEY_LEN} bytes"),
            ));
        }
        Ok((!value.is_empty()).then(|| Self(value.into())))
    }

    /// Returns the value.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns the id for an event of the app that has none. `position` is its index in a batch.
    pub(crate) fn event_id(&self, app: AppKey, position: Option<usize>) -> EventId {
        let position = position.map(|index| index.to_string()).unwrap_or_default();
        let hash = digest(&[&app.0.to_be_bytes(), position.as_bytes(), &self.0]);
        format!("evt_{}", hex::encode(&hash[..16])).parse().expect("it has only valid characters")
    }
}

/// Returns the error for a key that was used with another body.
pub(crate) fn key_reused() -> Error {
    let message = format!(
        "this {HEADER} was used for a different request; use a new key, or repeat the same body"
    );
    Code::KeyReused.error(message).at(HEADER)
}

/// A request that has an idempotency key.
pub struct KeyedRequest<'a> {
    /// The key.
    pub key: &'a IdempotencyKey,
    /// The caller's token.
    pub token: &'a Secret,
    /// The tenant that it names, and its path and query. A key applies only to the same ones.
    pub target: [&'a [u8]; 2],
    /// The body that a repeat must have, unless any body counts as a repeat.
    pub body: Option<&'a [u8]>,
    /// How long the key is remembered.
    pub lifetime: Duration,
}

/// A successful response.
pub struct SavedResponse {
    /// Its HTTP status.
    pub status: u16,
    /// Its JSON.
    pub body: Bytes,
}

/// The right to carry a request out. If it is dropped, the key stays unusable until it expires.
pub struct Claim {
    id: String,
    body_hash: [u8; 32],
}

/// What to do with a request that has an idempotency key.
pub enum Start {
    /// Carry it out, and then finish or release the claim.
    Run(Claim),
    /// It was carried out before, with this response.
    Repeat(SavedResponse),
}

/// Saves the responses to requests that have an idempotency key.
pub struct Idempotency {
    pub(crate) keys: IdempotencyStore,
    pub(crate) auth: Authenticator,
}

impl Idempotency {
    /// Claims the request's key, or returns its earlier response. It fails unless the token is valid.
    pub async fn start(&self, request: KeyedRequest<'_>) -> Result<Start> {
        let KeyedRequest { key, token, target: [tenant, path], body, lifetime } = request;
        self.auth.identify(token).await?;
        let id = hex::encode(digest(&[token.expose().as_bytes(), tenant, path, &key.0]));
        let (body_hash, deadline) = (digest(body.as_slice()), Instant::now() + TWIN_WAIT);
        loop {
            match self.keys.claim(&id, clock::now(), clock::now() + lifetime).await? {
                KeyState::Claimed => return Ok(Start::Run(Claim { id, body_hash })),
                KeyState::Finished(saved) => {
                    let response =
                        saved.strip_prefix(&body_hash).and_then(<[u8]>::split_first_chunk);
                    let (status, body) = response.ok_or_else(key_reused)?;
                    let (status, body) = (u16::from_be_bytes(*status), body.to_vec().into());
                    return Ok(Start::Repeat(SavedResponse { status, body }));
                }
                KeyState::Unfinished if Instant::now() < deadline => {
                    sleep(TWIN_POLL_INTERVAL).await
                }
                KeyState::Unfinished => {
                    return Err(Code::KeyUnfinished.error(format!(
                        "a request with this {HEADER} is still in progress, or was interrupted and may have taken effect; try again, or check its result and use a new key"
                    )));
                }
            }
        }
    }

    /// Saves the response. The request has succeeded even if this fails, so that is only logged.
    pub async fn finish(&self, claim: Claim, response: &SavedResponse) {
        let saved = [&claim.body_hash[..], &response.status.to_be_bytes(), &response.body].concat();
        if let Err(error) = self.keys.finish(&claim.id, &saved).await {
            tracing::warn!(%error, "can't save the response for an idempotency key");
        }
    }

    /// Frees the key of a request that has changed nothing, so that it can be tried again.
    pub async fn release(&self, claim: Claim) {
        if let Err(error) = self.keys.release(&claim.id).await {
            tracing::warn!(%error, "can't release an idempotency key");
        }
    }
}
