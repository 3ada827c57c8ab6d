//! What is pending, and the state of the endpoints that it waits for.

use crate::{App, CircuitStates, LogScope, Result};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppId, EndpointKey};
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};

/// Keeps a statement within the databases' limits on values.
const KEYS_A_STATEMENT: usize = 1000;

/// Where a pending delivery stands in its lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct QueuePosition {
    /// It is in a line, behind another.
    pub is_behind_head: bool,
    pub attempted: bool,
    pub due_at: Timestamp,
}

/// Those of an endpoint's pending deliveries that stand alike: all are due, or none is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PendingGroup {
    pub endpoint: EndpointKey,
    /// Of the one that is due first.
    pub position: QueuePosition,
    pub count: u64,
    pub oldest_at: Timestamp,
}

pub struct LiveEndpoint {
    pub app_id: AppId,
    pub endpoint: Endpoint,
    pub circuits: CircuitStates,
}

impl crate::Backlog {
    /// The newest endpoint's groups come first. This reads every pending row of the scope.
    pub async fn groups(&self, scope: LogScope, now: Timestamp) -> Result<Vec<PendingGroup>> {
        // Each half has a partial index of its own.
        let half = |condition: &str| {
            let select = format!(
                "SELECT endpoint_key, waiting = 1 AS waiting, attempt_count > 0 AS attempted, due_at > ? AS later,
                     due_at, delivery_key
                 FROM pending WHERE {condition} AND endpoint_key IN"
            );
            let endpoints =
                sql!("SELECT key FROM endpoints WHERE deleted_at IS NULL AND app_key IN");
            sql!(select, now)
                .subquery(endpoints.subquery(scope.apps()).then(scope.shows("key", "key")))
        };
        let rows = half("waiting = 0")
            .then(sql!("UNION ALL"))
            .then(half("line IS NOT NULL AND waiting > 0"));
        let groups = sql!(
            "SELECT endpoint_key, waiting, attempted, min(due_at) AS due_at, count(*) AS size,
                 min(delivery_key) AS oldest FROM"
        )
        .subquery(rows)
        .then(sql!("AS found GROUP BY endpoint_key, waiting, attempted, later"));
        let select = sql!(
            "SELECT endpoint_key, waiting, attempted, due_at, size,
                 (SELECT created_at FROM deliveries WHERE key = oldest) FROM"
        )
        .subquery(groups)
        .then(sql!("AS grouped ORDER BY endpoint_key DESC"));
        let mut session = self.backend.read().await?;
        let groups = session.all(select, |row| {
            Ok(PendingGroup {
                endpoint: row.take()?,
                position: QueuePosition {
                    is_behind_head: row.take()?,
                    attempted: row.take()?,
                    due_at: row.take()?,
                },
                count: row.take()?,
                oldest_at: row.take()?,
            })
        });
        groups.await
    }
}

impl crate::EndpointStore {
    /// Leaves out those that are deleted.
    pub async fn get_live(
        &self,
        keys: BTreeSet<EndpointKey>,
    ) -> Result<HashMap<EndpointKey, LiveEndpoint>> {
        let mut live = HashMap::new();
        for keys in Vec::from_iter(keys).chunks(KEYS_A_STATEMENT) {
            let mut session = self.backend.read().await?;
            let endpoints = self.endpoints_by_key(&mut session, keys.iter().copied()).await?;
            let endpoints = endpoints.into_values().collect::<Result<Vec<_>>>()?;
            let app_keys: BTreeSet<_> = endpoints.iter().map(|endpoint| endpoint.app).collect();
            let select = App::select().then(sql!("AND key IN")).list(&app_keys);
            let apps = session.all(select, App::read).await?;
            let app_ids: HashMap<_, _> = apps.into_iter().map(|app| (app.key, app.id)).collect();
            let circuits = CircuitStates::of(&mut session, app_keys).await?;
            live.extend(endpoints.into_iter().filter_map(|endpoint| {
                let app_id = app_ids.get(&endpoint.app)?.clone();
                Some((endpoint.key, LiveEndpoint { app_id, endpoint, circuits: circuits.clone() }))
            }));
        }
        Ok(live)
    }
}
