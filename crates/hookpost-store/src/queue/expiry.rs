//! Finds what has expired: deliveries that have been pending too long, and pull endpoints that have
//! had no consumer.
//!
//! No index orders deliveries by their age, because every publish would pay for it. So a search that
//! finds fewer than it wants has read the endpoint's whole backlog.

use super::summary::{HALVES, union};
use crate::backend::Connections;
use crate::batch::loaded::PendingRow;
use crate::error::Result;
use crate::sql::Sql;
use hookpost_core::ids::{EndpointKey, LaneId, TenantKey};
use hookpost_core::queue::PendingDelivery;
use hookpost_core::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;

row! {
    /// An endpoint that has `expireAfterSeconds` or `deleteAfterIdleSeconds`.
    #[derive(Debug, Clone)]
    pub struct ExpiringEndpoint {
        /// Its tenant.
        pub tenant: TenantKey = "tenant_key",
        /// Its lane.
        pub lane: LaneId,
        /// How long its deliveries may be pending.
        pub expire_after_seconds: Option<u32>,
        /// When it is deleted, unless a consumer comes first.
        pub deletes_at: Option<Timestamp>,
        /// When it was last saved.
        pub updated_at: Timestamp,
        /// Whether it has a delivery that could expire.
        pub has_pending: bool = "EXISTS (SELECT 1 FROM pending WHERE endpoint_key = e.endpoint_key AND waiting = 0)",
    }
}

/// Finds expired deliveries and idle endpoints. It changes nothing.
#[derive(Clone)]
pub struct ExpiryStore {
    pub(crate) db: Arc<dyn Connections>,
}

fn select_pending(endpoint: EndpointKey) -> Sql {
    let select = |half| format!("SELECT * FROM pending WHERE endpoint_key = ? AND {half}");
    union(HALVES.map(|half| sql!(select(half), endpoint)))
}

impl ExpiryStore {
    /// Returns every endpoint that has one of the two settings.
    pub async fn endpoints(&self) -> Result<Vec<ExpiringEndpoint>> {
        let from = "FROM (
            SELECT tenant_key, app_key, e.key AS endpoint_key, expire_after_seconds, deletes_at, e.updated_at
            FROM endpoints e CROSS JOIN apps a
            WHERE coalesce(expire_after_seconds, deletes_at) IS NOT NULL AND e.deleted_at IS NULL
                AND a.key = e.app_key AND a.deleted_at IS NULL) AS e";
        self.db.read().await?.all(select!(ExpiringEndpoint, from)).await
    }

    /// Returns up to `limit` of the endpoint's deliveries that have been pending for `seconds`, if
    /// that is still its limit. A leased one is left out, because its attempt is in progress.
    pub async fn expired(
        &self,
        endpoint: EndpointKey,
        seconds: u32,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<PendingDelivery>> {
        let cutoff = now - Duration::from_secs(seconds.into());
        let is_expired = "AS p WHERE leased_at IS NULL AND pending_since <= ?
            AND (SELECT expire_after_seconds FROM endpoints WHERE key = ?) = ? LIMIT ?";
        let select = select!(PendingRow, "FROM")
            .subquery(select_pending(endpoint))
            .then(sql!(is_expired, cutoff, endpoint, seconds, limit));
        let rows: Vec<PendingRow> = self.db.read_by_index().await?.all(select).await?;
        Ok(rows.into_iter().map(Into::into).collect())
    }

    /// Returns since when the endpoint's oldest delivery has been pending, even if it is leased.
    pub async fn oldest(&self, endpoint: EndpointKey) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT min(pending_since) FROM")
            .subquery(select_pending(endpoint))
            .then(sql!("AS found"));
        self.db.read_by_index().await?.value(select).await
    }
}
