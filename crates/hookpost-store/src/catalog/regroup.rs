//! Moves an endpoint's pending deliveries into other ordering groups, in short steps, after its
//! `ordering` has changed or it has been deleted.
//!
//! The change only marks the endpoint, and nothing is sent to an endpoint that is marked. Each step
//! commits with its progress, so any node can take the next one. The steps go from the newest
//! delivery to the oldest, so they end however fast events arrive. After each of them, every group
//! has its oldest delivery as its head. Marking the endpoint again starts over.

use super::changes::CatalogWriter;
use crate::backend::Connections;
use crate::batch::ordering::{OrderingGroup, Waiting};
use crate::error::Result;
use crate::sql::Sql;
use crate::statements::change_log::{self, Change};
use hookpost_core::endpoint::Ordering;
use hookpost_core::ids::{DeliveryKey, EndpointKey, LaneId, TenantKey};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;

const DELIVERIES_PER_STEP: usize = 400;
const NOT_BEGUN: DeliveryKey = DeliveryKey(0);
const BEGUN: DeliveryKey = DeliveryKey(i64::MAX);
/// On SQLite, `CROSS JOIN` makes the planner start with the partial index of `endpoints`.
const MARKED: &str = "FROM endpoints e CROSS JOIN apps a
    WHERE e.regroup_below IS NOT NULL AND a.key = e.app_key AND a.deleted_at IS NULL";

/// Marks the endpoint. The catalog's version must have been incremented first.
pub(super) fn mark(endpoint: EndpointKey) -> Sql {
    let mark = "UPDATE endpoints SET regroup_below = ?,
        regroup_version = (SELECT catalog_revision FROM installation) WHERE key = ?";
    sql!(mark, NOT_BEGUN, endpoint)
}

/// Marks an endpoint that is being deleted, if it has ordering groups. Its deliveries then leave
/// them, so that the scheduler can drop them all, including the scheduled ones.
pub(super) fn mark_if_grouped(endpoint: EndpointKey) -> Sql {
    let if_grouped = "AND (regroup_below IS NOT NULL
        OR (SELECT min(line) FROM pending WHERE endpoint_key = ? AND line IS NOT NULL) IS NOT NULL)";
    mark(endpoint).then(sql!(if_grouped, endpoint))
}

row! {
    /// The state of one endpoint's regrouping when it was read.
    #[derive(Debug, Clone, Copy)]
    pub struct Regrouping {
        /// The endpoint and its app.
        pub lane: LaneId,
        version: i64 = "regroup_version",
        below: DeliveryKey = "regroup_below",
        ordering: Ordering,
        is_deleted: bool = "endpoint_is_deleted",
    }
}

impl Regrouping {
    /// Returns whether [`RegroupStore::begin`] has been called for it.
    pub fn has_begun(&self) -> bool {
        self.below != NOT_BEGUN
    }

    /// Stores its progress, or its end. It returns no row if its state has changed meanwhile.
    fn advance_to(&self, below: Option<DeliveryKey>) -> Sql {
        let update = "UPDATE endpoints SET regroup_below = ?
            WHERE key = ? AND regroup_version = ? AND regroup_below = ? RETURNING key";
        sql!(update, below, self.lane.endpoint, self.version, self.below)
    }

    fn group_for(&self, delivery: &GroupedDelivery) -> Option<Arc<str>> {
        let group = self.ordering.group(delivery.resource_id.as_ref(), delivery.always_ordered);
        group.filter(|_| !self.is_deleted)
    }
}

row! {
    struct GroupedDelivery {
        key: DeliveryKey = "delivery_key",
        group: Option<Arc<str>> = "line",
        resource_id: Option<Arc<str>>,
        always_ordered: bool,
        /// Both of its parameters are the current time.
        is_scheduled: bool =
            "waiting = 2 OR (attempt_count = 0 AND due_at > ? AND coalesce(deliver_at, 0) > ?)",
    }
}

/// Moves pending deliveries into the ordering groups that their endpoints' settings ask for.
#[derive(Clone)]
pub struct RegroupStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl RegroupStore {
    /// Returns the tenants that have an endpoint to regroup.
    pub async fn tenants(&self) -> Result<Vec<TenantKey>> {
        self.db.read().await?.values(sql!(format!("SELECT DISTINCT a.tenant_key {MARKED}"))).await
    }

    /// Returns the endpoint's regrouping, unless it has finished.
    pub async fn get(&self, endpoint: EndpointKey) -> Result<Option<Regrouping>> {
        self.find(sql!("AND e.key = ?", endpoint)).await
    }

    /// Returns the regrouping of the tenant's first endpoint after `after`, or else of its first.
    pub async fn next(&self, tenant: TenantKey, after: EndpointKey) -> Result<Option<Regrouping>> {
        self.find(sql!("AND a.tenant_key = ? ORDER BY e.key <= ?, e.key LIMIT 1", tenant, after))
            .await
    }

    /// Makes sure that a regrouping will see every delivery that the lane has now. Call it after
    /// committing a delivery that was routed under an earlier `ordering`. Returns whether it had to
    /// change the catalog.
    pub async fn restart(&self, lane: LaneId) -> Result<bool> {
        if self.get(lane.endpoint).await?.is_some_and(|regrouping| !regrouping.has_begun()) {
            return Ok(false);
        }
        let statements = vec![mark(lane.endpoint), change_log::record(Change::Endpoint(lane))];
        self.writer.begin().await?.commit_locked([], statements).await.map(|()| true)
    }

    /// Lets the steps begin. Call it once no node routes by the earlier `ordering`. It does nothing
    /// if the endpoint has been marked again since `regrouping` was read.
    pub async fn begin(&self, regrouping: &Regrouping) -> Result<()> {
        // The lock waits for a replay that checked the `ordering` just before it was changed.
        let statements = vec![regrouping.advance_to(Some(BEGUN))];
        self.db.begin().await?.commit_locked([regrouping.lane.app], statements).await
    }

    /// Runs the next step of a regrouping that has begun, and returns whether that finished it. The
    /// last step changes the catalog. It does nothing if `regrouping` is out of date.
    pub async fn step(&self, regrouping: &Regrouping, now: Timestamp) -> Result<bool> {
        let lane = regrouping.lane;
        let found = self.next_deliveries(regrouping, now).await?;
        let below = found.get(DELIVERIES_PER_STEP - 1).map(|oldest| oldest.key);
        let (mut moves, mut names) = (Vec::new(), BTreeSet::new());
        for delivery in found {
            let group = regrouping.group_for(&delivery);
            let waiting = match group {
                _ if group == delivery.group => continue,
                None => Waiting::No,
                Some(_) if delivery.is_scheduled => Waiting::Scheduled,
                Some(_) => Waiting::BehindHead,
            };
            moves.push(sql!("?, ?, ?", delivery.key, group, waiting as i64));
            names.extend([delivery.group, group].into_iter().flatten());
        }
        let mut statements = Vec::new();
        if !moves.is_empty() {
            statements.extend([move_deliveries(moves), demote_heads(lane.endpoint, &names)]);
        }

        let mut tx = if below.is_some() {
            self.db.begin().await?
        } else {
            statements.push(change_log::record(Change::Endpoint(lane)));
            self.writer.begin().await?
        };
        if tx.run_locked([lane.app], vec![regrouping.advance_to(below)]).await?.is_empty() {
            return Ok(false);
        }
        let groups = names.into_iter().map(|name| OrderingGroup { lane, name }).collect();
        tx.commit_advancing(statements, groups).await.map(|()| below.is_none())
    }

    /// Returns the deliveries of the next step, newest first.
    async fn next_deliveries(
        &self,
        regrouping: &Regrouping,
        now: Timestamp,
    ) -> Result<Vec<GroupedDelivery>> {
        let (endpoint, limit) = (regrouping.lane.endpoint, DELIVERIES_PER_STEP);
        let mut session = self.db.read_by_index().await?;
        // No index has an endpoint's deliveries in the order of their keys, so the steps together
        // read the whole queue once. A small backlog is found by the lanes' indexes instead.
        let mut keys: Vec<DeliveryKey> = Vec::new();
        if regrouping.below == BEGUN {
            let select = "SELECT * FROM (SELECT delivery_key FROM pending
                    WHERE endpoint_key = ? AND waiting = 0 ORDER BY due_at LIMIT ?) AS ready
                UNION SELECT * FROM (SELECT delivery_key FROM pending
                    WHERE endpoint_key = ? AND line IS NOT NULL ORDER BY line LIMIT ?) AS grouped";
            keys = session.values(sql!(select, endpoint, limit, endpoint, limit)).await?;
        }
        let condition = if regrouping.below == BEGUN && keys.len() < limit {
            sql!("delivery_key IN").list(keys)
        } else {
            sql!("endpoint_key + 0 = ? AND delivery_key < ?", endpoint, regrouping.below)
        };
        let select = select!(GroupedDelivery, "FROM (SELECT * FROM pending WHERE", now, now)
            .then(condition)
            .then(sql!("ORDER BY delivery_key DESC LIMIT ?) AS found", limit))
            .then(sql!("CROSS JOIN events e WHERE e.key = event_key ORDER BY delivery_key DESC"));
        session.all(select).await
    }

    async fn find(&self, conditions: Sql) -> Result<Option<Regrouping>> {
        let marked = format!(
            "SELECT e.app_key, e.key AS endpoint_key, regroup_version, regroup_below, ordering,
                 e.deleted_at IS NOT NULL AS endpoint_is_deleted {MARKED}"
        );
        let select = select!(Regrouping, "FROM").subquery(sql!(marked).then(conditions));
        self.db.read().await?.first(select.then(sql!("AS marked"))).await
    }
}

/// Each move is a delivery's key, its new group and its new [`Waiting`].
fn move_deliveries(moves: Vec<Sql>) -> Sql {
    sql!("UPDATE pending SET line = moved.column2, waiting = moved.column3 FROM (VALUES")
        .then(Sql::tuples(moves))
        .then(sql!(") AS moved WHERE delivery_key = moved.column1"))
}

/// Leaves these groups without a head, so that advancing them chooses their oldest deliveries.
fn demote_heads(endpoint: EndpointKey, groups: &BTreeSet<Arc<str>>) -> Sql {
    let demote = "UPDATE pending SET waiting = 1 WHERE waiting + 0 = 0 AND delivery_key IN (
        SELECT (SELECT delivery_key FROM pending WHERE endpoint_key = ? AND line = given.column1
            ORDER BY waiting, place, due_at, delivery_key LIMIT 1)
        FROM (VALUES";
    sql!(demote, endpoint)
        .then(Sql::tuples(groups.iter().map(|name| sql!("?", name))))
        .then(sql!(") AS given)"))
}
