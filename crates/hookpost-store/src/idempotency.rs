//! Remembers the responses to requests that had an idempotency key.
//!
//! A request claims its key before it does anything, and adds its response afterwards. If the
//! process stops in between, the claim stays, so the request is never carried out twice.

use crate::backend::Connections;
use crate::error::Result;
use crate::master_key::MasterKey;
use bytes::Bytes;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// What is known about an idempotency key.
pub enum KeyState {
    /// It was free, and now belongs to the caller.
    Claimed,
    /// Its request is in progress, or was interrupted.
    Unfinished,
    /// Its request has succeeded, and this was saved for it.
    Finished(Vec<u8>),
}

/// Claims idempotency keys, and keeps their responses encrypted. Each `id` is a hash.
#[derive(Clone)]
pub struct IdempotencyStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) master_key: Arc<MasterKey>,
}

impl IdempotencyStore {
    /// Claims a key until `expires_at`, unless it is in use.
    pub async fn claim(&self, id: &str, now: Timestamp, expires_at: Timestamp) -> Result<KeyState> {
        let select = "SELECT sealed FROM idempotency_keys WHERE id = ? AND expires_at > ?";
        let select = sql!(select, id.to_owned(), now);
        let found = self.db.read().await?.first_value::<Option<Bytes>>(select).await?;
        match found {
            Some(Some(sealed)) => {
                return self.master_key.unseal(id, &sealed).map(KeyState::Finished);
            }
            Some(None) => return Ok(KeyState::Unfinished),
            None => {}
        }
        let insert = "INSERT INTO idempotency_keys (id, expires_at) VALUES (?, ?)
            ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, sealed = NULL
            WHERE idempotency_keys.expires_at <= ?";
        let mut tx = self.db.begin().await?;
        let is_claimed = tx.execute(sql!(insert, id.to_owned(), expires_at, now)).await? > 0;
        tx.commit().await?;
        Ok(if is_claimed { KeyState::Claimed } else { KeyState::Unfinished })
    }

    /// Saves the response of the request that has claimed the key.
    pub async fn finish(&self, id: &str, response: &[u8]) -> Result<()> {
        let sealed = self.master_key.seal(id, response);
        let update =
            sql!("UPDATE idempotency_keys SET sealed = ? WHERE id = ?", sealed, id.to_owned());
        self.db.begin().await?.commit_locked([], vec![update]).await
    }

    /// Frees a key whose request has changed nothing.
    pub async fn release(&self, id: &str) -> Result<()> {
        let delete = sql!("DELETE FROM idempotency_keys WHERE id = ?", id.to_owned());
        self.db.begin().await?.commit_locked([], vec![delete]).await
    }
}
