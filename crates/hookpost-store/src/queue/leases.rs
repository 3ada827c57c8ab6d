//! Leases a pull endpoint's deliveries to its consumers.
//!
//! A lease is stored in the delivery's row of `pending`, so it outlives the node that granted it,
//! and any node can end it. Recording the lease's result clears it.

use crate::backend::{Connections, Dialect, Session, Transaction};
use crate::batch::loaded::PendingRow;
use crate::error::Result;
use crate::sql::{Sql, read_column};
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{
    AppKey, DeliveryKey, EndpointKey, LaneId, ProfileName, TenantKey, UrlKey,
};
use hookpost_core::lease::{Lease, LeasingEndpoint, Receipt, RecentLeases};
use hookpost_core::queue::PendingDelivery;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::EncodedRequest;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// PostgreSQL's statistics of `pending` are usually out of date, so it could choose to read and
/// sort a whole backlog.
const USE_INDEXES: &str = "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_sort = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_hashjoin = off;
    SET LOCAL jit = off";
const STORE_RECENT: &str = "UPDATE endpoints SET recent_leases = ? WHERE key = ?";
const OF_LIVE_ENDPOINTS: &str = "EXISTS (SELECT 1 FROM endpoints e CROSS JOIN apps a
    WHERE e.key = p.endpoint_key AND e.deleted_at IS NULL AND a.key = e.app_key AND a.deleted_at IS NULL)";

/// About how much a delivery's receipt, ids and headers add to a reply.
const BYTES_BESIDE_BODY: usize = 512;

/// What a consumer asks for.
#[derive(Debug, Clone, Copy)]
pub struct LeaseRequest {
    /// The most deliveries to lease.
    pub max: usize,
    /// No further delivery is leased once the bodies have this many bytes.
    pub max_bytes: usize,
    /// Returns how many bytes the reply can have at this moment.
    pub room: fn() -> usize,
    /// How long the leases last.
    pub duration: Duration,
}

/// The answer to a [`LeaseRequest`].
pub enum Granted {
    /// The new leases, oldest delivery first, and without their payloads. There is at least one.
    /// They hold only once they are committed, so their requests can be prepared meanwhile.
    Leases(Vec<Lease>, UncommittedLeases),
    /// The rate limit allows none until this time.
    NoneUntil(Timestamp),
    /// The first delivery that is due needs more than the request's room.
    NoRoom,
    /// None can be leased now.
    None,
}

/// It keeps other consumers waiting until it is committed or dropped.
pub struct UncommittedLeases {
    tx: Transaction,
    statements: Vec<Sql>,
}

impl UncommittedLeases {
    /// Returns once the leases are on disk.
    pub async fn commit(self) -> Result<()> {
        self.tx.commit_locked([], self.statements).await
    }
}

row! {
    /// When a pull endpoint next needs attention.
    #[derive(Debug, Default)]
    pub struct Outlook {
        /// When its first delivery that could be leased is due.
        pub next_due: Option<Timestamp>,
        /// When its first lease runs out.
        pub first_lease_end: Option<Timestamp>,
        /// When it is deleted for having no consumer.
        pub deletes_at: Option<Timestamp>,
    }
}

row! {
    struct StoredLease {
        endpoint: EndpointKey = "p.endpoint_key",
        pending: PendingRow,
        leased_at: Timestamp = "p.leased_at",
        request: Option<EncodedRequest> = "p.lease_request",
    }
}

row! {
    struct StoredLeasingEndpoint {
        key: EndpointKey = "e.key",
        app: AppKey = "e.app_key",
        tenant: TenantKey = "a.tenant_key",
        profile: ProfileName,
        controls: Result<Controls>,
        revision: i64,
        url_key: UrlKey,
        internal: bool,
        failing_since: Option<Timestamp>,
    }
}

/// Grants and finds leases.
#[derive(Clone)]
pub struct LeaseStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) dialect: Dialect,
}

/// Selects the endpoint's deliveries that are neither leased, expired nor behind a head.
fn from_available(endpoint: &Endpoint, now: Timestamp) -> Sql {
    sql!(
        "FROM pending p WHERE endpoint_key = ? AND waiting = 0 AND leased_at IS NULL",
        endpoint.key
    )
    .and("pending_since > ?", endpoint.settings.controls.expiry_cutoff(now))
}

impl LeaseStore {
    /// Looks at an endpoint's queue without writing, so that waiting costs no commit.
    pub async fn outlook(&self, endpoint: &Endpoint, now: Timestamp) -> Result<Outlook> {
        let next_due = sql!("SELECT due_at")
            .then(from_available(endpoint, now))
            .then(sql!("ORDER BY due_at LIMIT 1"));
        let others = "AS next_due, deletes_at, (SELECT min(due_at) FROM pending
                WHERE endpoint_key = e.key AND leased_at IS NOT NULL) AS first_lease_end
            FROM endpoints e WHERE key = ?";
        let found = sql!("SELECT").subquery(next_due).then(sql!(others, endpoint.key));
        let select = select!(Outlook, "FROM").subquery(found).then(sql!("AS found"));
        Ok(self.db.read_by_index().await?.first(select).await?.unwrap_or_default())
    }

    /// Puts off the deletion of an idle endpoint until `until`.
    pub async fn keep(&self, endpoint: EndpointKey, until: Timestamp) -> Result<()> {
        let update = "UPDATE endpoints SET deletes_at = ? WHERE key = ? AND deletes_at < ?";
        self.db.begin().await?.commit_locked([], vec![sql!(update, until, endpoint, until)]).await
    }

    /// Leases the earliest deliveries that are due, as far as the endpoint's limits on its rate and
    /// its concurrency allow. It leases none if the endpoint has changed or is being regrouped.
    pub async fn lease(
        &self,
        endpoint: &Endpoint,
        request: LeaseRequest,
        clock: fn() -> Timestamp,
    ) -> Result<Granted> {
        let mut tx = self.db.begin().await?;
        // The endpoint's row makes its consumers take turns. Rows of `pending` are skipped if they
        // are locked, so this waits for nothing once it holds a lock, and needs none on the app.
        let lock_deliveries = match self.dialect {
            Dialect::Sqlite => "",
            Dialect::Postgres => {
                tx.run_script(USE_INDEXES).await?;
                "FOR UPDATE SKIP LOCKED"
            }
        };
        let current = "SELECT recent_leases FROM endpoints
                       WHERE key = ? AND revision = ? AND regroup_below IS NULL";
        let current = sql!(current, endpoint.key, endpoint.revision).then(self.lock_endpoint());
        let Some(mut recent) = tx.first_value::<RecentLeases>(current).await? else {
            return Ok(Granted::None);
        };
        let (controls, now) = (&endpoint.settings.controls, clock());
        let by_rate = controls.rate_limit_per_second.map(|limit| recent.room(limit, now));
        if by_rate == Some(0) {
            return Ok(recent.frees_at().map_or(Granted::None, Granted::NoneUntil));
        }
        let count = "SELECT count(*) FROM pending WHERE endpoint_key = ? AND leased_at IS NOT NULL";
        let held: usize = tx.value(sql!(count, endpoint.key)).await?;
        let most_held = controls.max_concurrency.unwrap_or(Controls::DEFAULT_LEASES) as usize;
        let max =
            most_held.saturating_sub(held).min(by_rate.unwrap_or(usize::MAX)).min(request.max);

        let select = select!(PendingRow, "")
            .then(from_available(endpoint, now))
            .then(sql!("AND due_at <= ? ORDER BY due_at, delivery_key LIMIT ?", now, max))
            .then(sql!(lock_deliveries));
        let mut due: Vec<PendingDelivery> =
            tx.all::<PendingRow>(select).await?.into_iter().map(Into::into).collect();
        if due.is_empty() {
            return Ok(Granted::None);
        }
        let (mut bytes, mut room) = (0, Some((request.room)()));
        due.retain(|pending| {
            bytes += pending.body_len;
            room = room.and_then(|room| room.checked_sub(pending.body_len + BYTES_BESIDE_BODY));
            bytes - pending.body_len < request.max_bytes && room.is_some()
        });
        if due.is_empty() {
            return Ok(Granted::NoRoom);
        }

        let mark = "UPDATE pending SET leased_at = ?, due_at = ? WHERE delivery_key IN";
        let keys = due.iter().map(|pending| pending.delivery);
        let mut statements = vec![sql!(mark, now, now + request.duration).list(keys)];
        if by_rate.is_some() {
            recent.add(due.len(), now);
            statements.push(sql!(STORE_RECENT, recent, endpoint.key));
        }
        let lease = |pending| Lease { pending, leased_at: now, request: None };
        Ok(Granted::Leases(
            due.into_iter().map(lease).collect(),
            UncommittedLeases { tx, statements },
        ))
    }

    /// Stops counting leases against the rate limit, because they have not become attempts.
    pub async fn refund(
        &self,
        endpoint: EndpointKey,
        count: usize,
        leased_at: Timestamp,
    ) -> Result<()> {
        let mut tx = self.db.begin().await?;
        let select = sql!("SELECT recent_leases FROM endpoints WHERE key = ?", endpoint);
        let recent = tx.first_value::<RecentLeases>(select.then(self.lock_endpoint())).await?;
        let mut recent = recent.unwrap_or_default();
        recent.remove(count, leased_at);
        tx.commit_locked([], vec![sql!(STORE_RECENT, recent, endpoint)]).await
    }

    fn lock_endpoint(&self) -> Sql {
        match self.dialect {
            Dialect::Sqlite => Sql::default(),
            Dialect::Postgres => sql!("FOR NO KEY UPDATE"),
        }
    }

    /// Stores the transformed requests of the `kept` leases, and makes them last until `until`. It
    /// gives the `released` ones up as if they had never been granted. Returns the deliveries whose
    /// leases had not ended meanwhile.
    pub async fn amend(
        &self,
        lane: LaneId,
        kept: &[&Lease],
        released: &[Lease],
        until: Timestamp,
    ) -> Result<HashSet<DeliveryKey>> {
        let row = |lease: &Lease, leased_at: Option<Timestamp>, due_at: Timestamp| {
            let key = lease.pending.delivery;
            sql!("?, ?, ?, ?, ?", key, lease.leased_at, leased_at, due_at, lease.request)
        };
        let rows: Vec<_> = (kept.iter().map(|lease| row(lease, Some(lease.leased_at), until)))
            .chain(released.iter().map(|lease| row(lease, None, lease.pending.due_at)))
            .collect();
        if rows.is_empty() {
            return Ok(HashSet::new());
        }
        let update = sql!(
            "UPDATE pending SET leased_at = column3, due_at = column4, lease_request = column5 FROM"
        )
        .values_table(rows)
        .then(sql!(
            "WHERE delivery_key = column1 AND leased_at + 0 = column2 RETURNING delivery_key"
        ));
        let mut tx = self.db.begin().await?;
        let amended = tx.run_locked([lane.app], vec![update]).await?;
        tx.commit().await?;
        read_column(amended).collect()
    }

    /// Returns the endpoint's leases of these deliveries, even those that have run out.
    pub async fn of_deliveries(
        &self,
        endpoint: EndpointKey,
        deliveries: impl IntoIterator<Item = DeliveryKey>,
    ) -> Result<Option<(LeasingEndpoint, Vec<Lease>)>> {
        // `+ 0` makes the planner find the rows by their keys.
        let from = sql!(
            "FROM pending p WHERE leased_at + 0 IS NOT NULL AND endpoint_key + 0 = ?",
            endpoint
        )
        .then(sql!("AND delivery_key IN").list(deliveries));
        Ok(find(&mut self.db.read_by_index().await?, from).await?.pop())
    }

    /// Returns the endpoint's leases that have these receipts, and whose deliveries were cancelled
    /// while they were held. Cancelling has removed their rows, so the log stands in for those.
    pub async fn cancelled(
        &self,
        endpoint: EndpointKey,
        receipts: &[Receipt],
    ) -> Result<Option<(LeasingEndpoint, Vec<Lease>)>> {
        let logged = "SELECT key AS delivery_key, event_key, endpoint_key, attempt_count,
                created_at AS pending_since, created_at AS leased_at, ended_at AS due_at,
                CAST(0 AS BIGINT) AS body_len, CAST(NULL AS TEXT) AS line,
                CAST(NULL AS TEXT) AS lease_request
            FROM deliveries WHERE reason = 'CANCELLED' AND endpoint_key + 0 = ? AND key IN";
        let logged = sql!(logged, endpoint).list(receipts.iter().map(|it| it.delivery));
        let from = sql!("FROM").subquery(logged).then(sql!("p"));
        let mut found = find(&mut self.db.read_by_index().await?, from).await?.pop();
        if let Some((_, leases)) = &mut found {
            leases.retain_mut(|lease| receipts.iter().any(|receipt| lease.adopt(receipt)));
        }
        Ok(found)
    }

    /// Returns up to `limit` leases that have run out by `now`, grouped by their endpoints.
    pub async fn run_out(
        &self,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<(LeasingEndpoint, Vec<Lease>)>> {
        let from = sql!("FROM pending p WHERE leased_at IS NOT NULL AND due_at <= ? AND", now)
            .then(sql!(OF_LIVE_ENDPOINTS))
            .then(sql!("LIMIT ?", limit));
        find(&mut self.db.read_by_index().await?, from).await
    }

    /// Returns when the first lease of any endpoint runs out.
    pub async fn first_end(&self) -> Result<Option<Timestamp>> {
        let select = sql!("SELECT min(due_at + 0) FROM pending p WHERE leased_at IS NOT NULL AND");
        self.db.read_by_index().await?.value(select.then(sql!(OF_LIVE_ENDPOINTS))).await
    }
}

async fn find(session: &mut Session, from: Sql) -> Result<Vec<(LeasingEndpoint, Vec<Lease>)>> {
    let mut leases = HashMap::<EndpointKey, Vec<Lease>>::new();
    for row in session.all(select!(StoredLease, "").then(from)).await? {
        let StoredLease { endpoint, pending, leased_at, request } = row;
        leases.entry(endpoint).or_default().push(Lease {
            pending: pending.into(),
            leased_at,
            request,
        });
    }
    let from = "FROM endpoints e CROSS JOIN apps a WHERE a.key = e.app_key AND e.key IN";
    let select = select!(StoredLeasingEndpoint, from).list(leases.keys());
    let with_leases = |stored: StoredLeasingEndpoint| {
        let endpoint = LeasingEndpoint {
            tenant: stored.tenant,
            lane: LaneId { app: stored.app, endpoint: stored.key },
            profile: stored.profile,
            // One damaged endpoint must not keep the leases of the others from ending.
            controls: stored.controls.unwrap_or_default(),
            revision: stored.revision,
            url_key: stored.url_key,
            internal: stored.internal,
            failing_since: stored.failing_since,
        };
        (endpoint, leases.remove(&stored.key).unwrap_or_default())
    };
    Ok(session.all(select).await?.into_iter().map(with_leases).collect())
}
