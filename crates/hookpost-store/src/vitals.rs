//! The state of the whole installation in a few numbers, for monitoring.

use crate::Result;
use crate::sql::Row;
use hookpost_core::ids::EndpointKey;
use hookpost_core::time::Timestamp;
use std::collections::HashSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DatabaseStats {
    pub pending_deliveries: u64,
    /// The earliest due times. An endpoint that is failing, paused or limited holds up its own
    /// deliveries, so those are apart.
    pub earliest_due_healthy: Option<Timestamp>,
    pub earliest_due_delayed: Option<Timestamp>,
    /// Open or half open.
    pub open_circuits: u64,
    pub database_bytes: u64,
}

impl crate::DatabaseMonitor {
    /// It counts the backlog, and so takes longer the longer that is.
    pub async fn stats(&self, now: Timestamp) -> Result<DatabaseStats> {
        let lanes = crate::Queue(self.0.clone()).pending_lanes().await?;
        let database_bytes = self.backend.size().await?;
        let its_circuit = "c.app_key = e.app_key AND c.name IN (e.id, e.profile)";
        let held = format!(
            "SELECT key FROM endpoints e
             WHERE failure_count > 0 OR paused_until > ? OR rate_limit_per_second IS NOT NULL
                 OR max_concurrency IS NOT NULL OR ordering <> 'NONE'
                 OR EXISTS (SELECT 1 FROM circuits c WHERE {its_circuit})"
        );
        let open = format!(
            "SELECT count(*) FROM circuits c
             WHERE EXISTS (SELECT 1 FROM endpoints e WHERE {its_circuit} AND deleted_at IS NULL)"
        );
        let mut session = self.backend.read().await?;
        let held: HashSet<EndpointKey> =
            session.all(sql!(held, now), Row::take).await?.into_iter().collect();
        let first_due = |is_held| {
            let of_kind = lanes.iter().filter(|lane| held.contains(&lane.0.endpoint) == is_held);
            of_kind.map(|(_, due_at)| *due_at).min()
        };
        Ok(DatabaseStats {
            pending_deliveries: session.value(sql!("SELECT count(*) FROM pending")).await?,
            earliest_due_healthy: first_due(false),
            earliest_due_delayed: first_due(true),
            open_circuits: session.value(sql!(open)).await?,
            database_bytes,
        })
    }
}
