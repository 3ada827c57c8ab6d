//! Creates new deliveries of stored events.
//!
//! Each step of a bulk replay commits its deliveries together with its progress. The replay
//! therefore continues after a restart, and sends nothing twice. A step reads and decides outside
//! its transaction. It takes the app's lock last, and commits only if what it read is still true.

use super::events::Event;
use super::replay_step::{Period, PeriodSize, Progress};
use crate::backend::{Connections, LogIndex, QueueBackend, Transaction};
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{DeliveryRow, joined_groups};
use crate::catalog::apps::{self, App};
use crate::catalog::endpoint_rows::EndpointReader;
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::sql::{Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::throttle::BulkThrottle;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::endpoint::{Endpoint, TypePattern};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointId, LaneId, ReplayId, ReplayKey, TenantKey};
use hookpost_core::queue::PendingDelivery;
use hookpost_core::replay::{Decision, ReplayCount, ReplaySelection, ReplayStatus};
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

const RUNNING: &str = "FROM replays WHERE status = 'RUNNING'";
/// Keeps a statement within the databases' limits on the number of parameters.
const ENDPOINTS_PER_STATEMENT: usize = 1000;

/// A bulk replay.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replay {
    /// Its key in the store.
    pub key: ReplayKey,
    /// The id that users see.
    pub id: ReplayId,
    /// The tenant of its app.
    pub tenant: TenantKey,
    /// The app whose events it replays.
    pub app: AppKey,
    /// Whether it is running, or how it ended.
    pub status: ReplayStatus,
    /// What it replays.
    pub selection: ReplaySelection,
    /// When it was started.
    pub created_at: Timestamp,
    /// The number of events in its period when it was started.
    pub event_count: u64,
    /// How many of those events it has handled.
    pub scanned_count: u64,
    /// The number of deliveries that it has created.
    pub replayed_count: u64,
    progress: Progress,
}

/// Whose turn it is among one tenant's running replays. Its apps take turns, and so do the replays
/// of each app.
#[derive(Debug, Default)]
pub struct ReplayTurns {
    last_app: Option<AppKey>,
    last_replays: HashMap<AppKey, ReplayKey>,
}

/// The deliveries that a replay has created and that are still in the log, by their status.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReplayResults {
    /// How many have not ended yet.
    pub pending: u64,
    /// How many succeeded.
    pub succeeded: u64,
    /// How many failed.
    pub failed: u64,
    /// How many were dropped.
    pub dropped: u64,
}

writable_row! {
    impl ReplaySelection {
        since: Timestamp = "since_at",
        until: Option<Timestamp> = "until_at",
        endpoint_id: Option<EndpointId>,
        event_types: Vec<TypePattern>,
        include_succeeded: bool,
        backfill: bool,
        hides_internal: bool,
        as_of: Timestamp,
    }
}

writable_row! {
    struct ReplayRow {
        id: ReplayId,
        tenant: TenantKey = "tenant_key",
        app: AppKey = "app_key",
        status: ReplayStatus,
        selection: ReplaySelection,
        created_at: Timestamp,
        event_count: u64,
        progress: Progress,
    }
}

row! {
    struct StoredReplay {
        key: ReplayKey,
        row: ReplayRow,
        scanned_count: u64,
        replayed_count: u64,
    }
}

impl From<StoredReplay> for Replay {
    fn from(StoredReplay { key, row, scanned_count, replayed_count }: StoredReplay) -> Self {
        let ReplayRow { id, tenant, app, status, selection, created_at, event_count, progress } =
            row;
        Self {
            key,
            id,
            tenant,
            progress,
            app,
            status,
            selection,
            created_at,
            event_count,
            scanned_count,
            replayed_count,
        }
    }
}

row! {
    struct StatusCount {
        status: DeliveryStatus,
        count: u64 = "count(*)",
    }
}

/// Replays one event, and starts, advances and stops bulk replays.
#[derive(Clone)]
pub struct ReplayStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) log_index: Arc<dyn LogIndex>,
    pub(crate) queue: Arc<dyn QueueBackend>,
    pub(crate) endpoints: EndpointReader,
    pub(crate) throttle: BulkThrottle,
}

impl ReplayStore {
    /// Creates a delivery of the event to each endpoint, and returns their keys in the same order.
    /// They are due now, or at the event's `deliver_at` if that is later. It is one transaction, so
    /// a call that has failed can be repeated.
    pub async fn replay_event(
        &self,
        app: &App,
        event: &Event,
        endpoints: &[&Endpoint],
        by: &Author,
    ) -> Result<Vec<DeliveryKey>> {
        let pairs: Vec<_> = endpoints.iter().map(|&endpoint| (event, endpoint)).collect();
        let step = async {
            let mut tx = self.db.begin().await?;
            let (keys, groups) = enqueue(&mut tx, app, &pairs, None, by.at).await?;
            let record = AuditRecord::new(AuditAction::EventReplayed, Place::App(app.key));
            tx.execute(record.about(&event.id).insert(by)).await?;
            for pairs in pairs.chunks(ENDPOINTS_PER_STATEMENT) {
                let check = sql!("SELECT 1 WHERE TRUE").then(and_same_ordering(pairs));
                if tx.run_locked([app.key], vec![check]).await?.is_empty() {
                    return Err(StoreError::RolledBack);
                }
            }
            tx.commit_advancing(Vec::new(), groups).await.map(|()| keys)
        };
        self.throttle.request_step(app.tenant, step).await
    }

    /// Returns the number of the app's running replays.
    pub async fn count_running(&self, app: &App) -> Result<usize> {
        self.db.read().await?.value(count_running(app)).await
    }

    /// Stores a running bulk replay, whose work [`Self::advance`] does. Returns false, and stores
    /// nothing, if the app has `max_running` running replays or more.
    pub async fn create(
        &self,
        app: &App,
        id: &ReplayId,
        selection: &ReplaySelection,
        max_running: usize,
        by: &Author,
    ) -> Result<bool> {
        let size = self.measure(&self.period(app, selection)).await?;
        let row = ReplayRow {
            id: id.clone(),
            tenant: app.tenant,
            app: app.key,
            status: ReplayStatus::Running,
            selection: selection.clone(),
            created_at: by.at,
            event_count: size.event_count,
            progress: size.start(),
        };
        let insert = (row.insert_where("replays").then(sql!("AND ? >", max_running)))
            .subquery(count_running(app))
            .then(sql!("RETURNING key"));
        let step = async {
            let mut tx = self.db.begin().await?;
            if tx.run_locked([app.key], vec![insert]).await?.is_empty() {
                return Ok(false);
            }
            let record = AuditRecord::new(AuditAction::ReplayStarted, Place::App(app.key));
            tx.commit_locked([], vec![record.about(id).insert(by)]).await.map(|()| true)
        };
        self.throttle.request_step(app.tenant, step).await
    }

    /// Counts the deliveries that a bulk replay would create and skip. It writes nothing.
    pub async fn dry_run(&self, app: &App, selection: &ReplaySelection) -> Result<ReplayCount> {
        let period = self.period(app, selection);
        let mut progress = self.measure(&period).await?.start();
        let mut count = ReplayCount::default();
        loop {
            let step =
                async { period.next_step(&mut self.db.read_by_index().await?, progress).await };
            let step = self.throttle.request_read(app.tenant, step).await?;
            step.decisions.iter().for_each(|&(.., decision)| count.add(decision));
            if step.is_last {
                return Ok(count);
            }
            progress = step.next;
        }
    }

    /// Returns the replay with this id, if it belongs to the scope's app.
    pub async fn get(&self, scope: LogScope, id: &ReplayId) -> Result<Option<Replay>> {
        Ok(self.find(in_scope(scope).then(sql!("AND id = ?", id))).await?.pop())
    }

    /// Returns a page of the replays of the scope's app.
    pub async fn list(&self, scope: LogScope, page: PageRequest) -> Result<Page<Replay>> {
        let replays = self.find(page.restrict(in_scope(scope))).await?;
        Ok(page.page(replays, |replay| replay.key.0))
    }

    /// Returns the tenants that have a running replay.
    pub async fn tenants(&self) -> Result<Vec<TenantKey>> {
        self.db.read().await?.values(Sql::select_distinct("tenant_key", RUNNING)).await
    }

    /// Returns the tenant's running replay whose turn it is, if it has any. The cost doesn't depend
    /// on their number.
    pub async fn next(&self, tenant: TenantKey, turns: &mut ReplayTurns) -> Result<Option<Replay>> {
        let next_of = |column: &str, app: Option<AppKey>, after: Option<i64>| {
            let first = sql!(format!("SELECT min({column}) {RUNNING} AND tenant_key = ?"), tenant)
                .and("app_key = ?", app);
            let next = first.clone().and(&format!("{column} > ?"), after);
            sql!("SELECT coalesce(").subquery(next).then(sql!(",")).subquery(first).then(sql!(")"))
        };
        loop {
            let select = next_of("app_key", None, turns.last_app.map(|app| app.0));
            turns.last_app = self.db.read().await?.value(select).await?;
            let Some(app) = turns.last_app else { return Ok(None) };
            let select = next_of("key", Some(app), turns.last_replays.get(&app).map(|key| key.0));
            if let Some(replay) = self.find(sql!("AND key =").subquery(select)).await?.pop() {
                turns.last_replays.insert(app, replay.key);
                return Ok(Some(replay));
            }
        }
    }

    /// Counts the replay's deliveries by their current status.
    pub async fn results(&self, replay: &Replay) -> Result<ReplayResults> {
        let from = "FROM deliveries WHERE replay_key = ? GROUP BY status";
        let count =
            async { self.db.read().await?.all(select!(StatusCount, from, replay.key)).await };
        let counts = self.throttle.request_read(replay.tenant, count).await?;
        let mut results = ReplayResults::default();
        for StatusCount { status, count } in counts {
            match status {
                DeliveryStatus::Pending => results.pending = count,
                DeliveryStatus::Succeeded => results.succeeded = count,
                DeliveryStatus::Failed => results.failed = count,
                DeliveryStatus::Dropped => results.dropped = count,
            }
        }
        Ok(results)
    }

    /// Stops a replay if it is running. The deliveries that it has created are still sent.
    pub async fn stop(&self, replay: &Replay, by: &Author) -> Result<()> {
        let stop = "UPDATE replays SET status = 'STOPPED' WHERE key = ? AND status = 'RUNNING'";
        let mut tx = self.db.begin().await?;
        if tx.execute(sql!(stop, replay.key)).await? > 0 {
            let record = AuditRecord::new(AuditAction::ReplayStopped, Place::App(replay.app));
            tx.execute(record.about(&replay.id).insert(by)).await?;
        }
        tx.commit().await
    }

    /// Runs the next step of a replay, and returns the lanes that have new deliveries. It does
    /// nothing if the replay has moved on or ended since it was read, or if another replay gets to
    /// the same events first. It stops the replay if its app has been deleted.
    pub async fn advance(&self, replay: &Replay, now: Timestamp) -> Result<BTreeSet<LaneId>> {
        let Replay { key, progress, selection, .. } = replay;
        let mut session = self.db.read_by_index().await?;
        let Some(app) = apps::find(&mut session, sql!("AND key = ?", replay.app)).await?.pop()
        else {
            drop(session);
            return self.stop(replay, &Author::hookpost(now)).await.map(|()| BTreeSet::new());
        };
        let step = self.period(&app, selection).next_step(&mut session, *progress).await?;
        drop(session);
        let pairs: Vec<_> = (step.decisions.iter())
            .filter(|(.., decision)| *decision == Decision::Send)
            .map(|&(event, endpoint, _)| (&step.events[event], &step.endpoints[endpoint]))
            .collect();

        let status = if step.is_last { ReplayStatus::Completed } else { ReplayStatus::Running };
        let counts = "UPDATE replays SET status = ?, scanned_count = scanned_count + ?,
                          replayed_count = replayed_count + ?,";
        let unmoved =
            "WHERE key = ? AND status = 'RUNNING' AND done_key = ? AND done_endpoint_key = ?";
        let advance = sql!(counts, status, step.scanned, pairs.len())
            .then(step.next.assignment())
            .then(sql!(unmoved, key, progress.done, progress.done_endpoint));
        let mut tx = self.db.begin().await?;
        if pairs.is_empty() {
            return tx.commit_locked([], vec![advance]).await.map(|()| BTreeSet::new());
        }
        let (_, groups) = enqueue(&mut tx, &app, &pairs, Some(*key), now).await?;
        let advance = advance
            .then(sql!("AND ? =", step.seen_deliveries + pairs.len()))
            .subquery(step.count_deliveries())
            .then(and_same_ordering(&pairs))
            .then(sql!("RETURNING key"));
        if tx.run_locked([app.key], vec![advance]).await?.is_empty() {
            return Ok(BTreeSet::new());
        }
        tx.commit_advancing(Vec::new(), groups).await?;
        Ok(pairs.iter().map(|(_, endpoint)| endpoint.lane()).collect())
    }

    fn period<'a>(&'a self, app: &'a App, selection: &'a ReplaySelection) -> Period<'a> {
        Period { log_index: &*self.log_index, endpoints: &self.endpoints, app, selection }
    }

    async fn measure(&self, period: &Period<'_>) -> Result<PeriodSize> {
        let mut size = PeriodSize::default();
        loop {
            let step =
                async { period.measure(&mut self.db.read_by_index().await?, &mut size).await };
            if !self.throttle.request_read(period.app.tenant, step).await? {
                // An event whose deliveries are still being written would look as if it had none.
                return self.queue.wait_for_deliveries().await.map(|()| size);
            }
        }
    }

    async fn find(&self, conditions: Sql) -> Result<Vec<Replay>> {
        let select = select!(StoredReplay, "FROM replays WHERE TRUE").then(conditions);
        let rows: Vec<StoredReplay> = self.db.read().await?.all(select).await?;
        Ok(rows.into_iter().map(Replay::from).collect())
    }
}

fn in_scope(scope: LogScope) -> Sql {
    scope.and_visible("endpoint_id", "id").and("app_key = ?", scope.app)
}

fn count_running(app: &App) -> Sql {
    sql!(
        format!("SELECT count(*) {RUNNING} AND tenant_key = ? AND app_key = ?"),
        app.tenant,
        app.key
    )
}

/// Returns an `AND` condition that the endpoints still have the `ordering` that they were read with.
fn and_same_ordering(pairs: &[(&Event, &Endpoint)]) -> Sql {
    let read: HashMap<_, _> = pairs.iter().map(|(_, it)| (it.key, it.settings.ordering)).collect();
    sql!("AND NOT EXISTS (SELECT 1 FROM (VALUES")
        .then(Sql::tuples(read.into_iter().map(|(key, ordering)| sql!("?, ?", key, ordering))))
        .then(sql!(
            ") AS seen WHERE column2 <> (SELECT ordering FROM endpoints WHERE key = column1))"
        ))
}

/// Inserts a pending delivery for each pair. Returns their keys, and the ordering groups that the
/// caller must advance.
async fn enqueue(
    tx: &mut Transaction,
    app: &App,
    pairs: &[(&Event, &Endpoint)],
    replay: Option<ReplayKey>,
    now: Timestamp,
) -> Result<(Vec<DeliveryKey>, BTreeSet<OrderingGroup>)> {
    let keys = tx.queue().allocate_log_keys(pairs.len(), now).await?;
    let keys: Vec<DeliveryKey> = keys.into_iter().map(DeliveryKey).collect();
    let rows = pairs.iter().zip(&keys).map(|(&(event, endpoint), &delivery)| DeliveryRow {
        tenant: app.tenant,
        lane: endpoint.lane(),
        pending: PendingDelivery {
            delivery,
            event: event.key,
            due_at: event.deliver_at.map_or(now, |at| at.max(now)),
            pending_since: event.deliver_at.map_or(now, |at| at.max(now)),
            attempt_count: 0,
            body_len: event.body_len,
            is_ordered: false,
            payload: None,
        },
        event_type: event.event_type.clone(),
        group: endpoint.settings.ordering.group(event.resource_id.as_ref(), event.always_ordered),
        is_scheduled: event.deliver_at.is_some_and(|at| at > now),
        drop_reason: None,
        replay,
        created_at: now,
    });
    let rows: Vec<DeliveryRow> = rows.collect();
    let groups = joined_groups(&rows);
    tx.queue().insert_deliveries(rows).await?;
    Ok((keys, groups))
}
