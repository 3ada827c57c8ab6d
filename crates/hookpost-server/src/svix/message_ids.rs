//! Derives a message's id from its `eventId` or its idempotency key. The log's unique index on event
//! ids then finds a repeat of either, and nothing more is written.

use super::ids;
use super::ordered_ids::OrderedIds;
use crate::web::state::AppState;
use hookpost_core::audit::Actor;
use hookpost_core::event::Fingerprint;
use hookpost_core::ids::{EventId, Uid};
use hookpost_service::access::AppScope;
use hookpost_service::error::Error;
use hookpost_service::idempotency::{IdempotencyKey, digest};
use hookpost_service::now;
use std::sync::Arc;
use std::time::Duration;

/// How long an idempotency key is remembered.
pub const KEY_LIFETIME: Duration = Duration::from_hours(12);
pub const PREFIX: &str = "msg_";
/// The SDKs make up a key with this prefix and a UUID for each call, and never use it again.
const GENERATED_KEY_PREFIX: &[u8] = b"auto_";
const GENERATED_KEY_LEN: usize = 41;

/// The id of a new message, and how a repeat of its request is recognised.
pub struct Identity {
    pub id: EventId,
    /// It is the same for a repeat, whatever its body is.
    pub fingerprint: Fingerprint,
    /// The id that the same key had in the previous period, if it may have been used then.
    pub earlier_id: Option<EventId>,
}

fn hash(parts: &[&[u8]]) -> [u8; 16] {
    *digest(parts).first_chunk().expect("a digest has 32 bytes")
}

fn id_from(hash: [u8; 16]) -> EventId {
    ids::from_number(PREFIX, u128::from_be_bytes(hash))
}

/// Returns the id of the app's message that has this `eventId`.
pub fn of_uid<N>(scope: &AppScope<N>, uid: &Uid) -> EventId {
    let app = scope.app();
    id_from(hash(&[&app.key.0.to_be_bytes(), app.id.as_str().as_bytes(), uid.as_str().as_bytes()]))
}

/// Returns whether a name could be taken for a message's id.
pub fn is_id(name: &str) -> bool {
    name.starts_with(PREFIX)
}

impl Identity {
    pub async fn new<N>(
        services: &AppState,
        ordered_ids: &Arc<OrderedIds>,
        scope: &AppScope<N>,
        uid: Option<&Uid>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Self, Error> {
        let Some(key) = key.map(IdempotencyKey::as_bytes) else {
            let id = uid.map_or_else(|| ids::generate(PREFIX), |uid| of_uid(scope, uid));
            return Ok(Self {
                id,
                fingerprint: Fingerprint(uuid::Uuid::new_v4().into_bytes()),
                earlier_id: None,
            });
        };
        let caller = match &scope.caller().actor {
            Actor::Token(id, _) => id.as_str(),
            Actor::User(name) => name.as_str(),
            Actor::AdminToken | Actor::Hookpost | Actor::Anonymous => "",
        };
        let scoped = hash(&[&scope.app().key.0.to_be_bytes(), caller.as_bytes(), b"key", key]);
        // A key that a user chose may be used again once it has expired, and must then get a new id.
        let period = now().0 / KEY_LIFETIME.as_millis() as i64;
        let in_period = |period: i64| id_from(hash(&[&scoped, &period.to_be_bytes()]));
        let is_generated = key.len() == GENERATED_KEY_LEN && key.starts_with(GENERATED_KEY_PREFIX);
        let (id, earlier_id) = match uid {
            Some(uid) => (of_uid(scope, uid), None),
            None if is_generated => {
                (ordered_ids.id(services, u128::from_be_bytes(scoped)).await?, None)
            }
            None => (in_period(period), Some(in_period(period - 1))),
        };
        Ok(Self { id, fingerprint: Fingerprint(scoped), earlier_id })
    }
}
