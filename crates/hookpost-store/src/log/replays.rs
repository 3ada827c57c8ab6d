//! Bulk replays. Each step commits its deliveries together with its progress, so a replay goes on
//! after a restart, and does nothing twice.

use super::replay_step::Progress;
use crate::queue::control::enqueue;
use crate::sql::{Row, Sql};
use crate::{App, LogScope, Page, PageRequest, Result};
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{AppKey, ReplayId, ReplayKey};
use hookpost_core::replay::{Decision, ReplayCount, ReplaySelection, ReplayStatus};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replay {
    pub key: ReplayKey,
    pub id: ReplayId,
    pub app: AppKey,
    pub status: ReplayStatus,
    pub selection: ReplaySelection,
    pub created_at: Timestamp,
    /// The events of its period, and how many of them it has looked at.
    pub event_count: u64,
    pub scanned_count: u64,
    /// The deliveries that it has made.
    pub replayed_count: u64,
    progress: Progress,
}

/// What has become of a replay's own deliveries, as far as the log still has them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReplayResults {
    pub pending: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub dropped: u64,
}

const COLUMNS: &str = "key, id, app_key, status, since_at, until_at, endpoint_id, event_types,
    include_succeeded, backfill, hides_internal, as_of, created_at, event_count, scanned_count,
    replayed_count, done_key, last_key";

fn select() -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM replays WHERE TRUE"))
}

fn read(row: &mut Row) -> Result<Replay> {
    Ok(Replay {
        key: row.take()?,
        id: row.take()?,
        app: row.take()?,
        status: row.take()?,
        selection: ReplaySelection {
            since: row.take()?,
            until: row.take()?,
            endpoint_id: row.take()?,
            event_types: row.take()?,
            include_succeeded: row.take()?,
            backfill: row.take()?,
            hides_internal: row.take()?,
            as_of: row.take()?,
        },
        created_at: row.take()?,
        event_count: row.take()?,
        scanned_count: row.take()?,
        replayed_count: row.take()?,
        progress: Progress { done: row.take()?, last: row.take()? },
    })
}

/// Those of the scope's app.
fn select_in(scope: LogScope) -> Sql {
    select().and("app_key = ?", scope.app).then(scope.shows("endpoint_id", "id"))
}

impl crate::ReplayStore {
    pub async fn create(
        &self,
        app: &App,
        id: &ReplayId,
        selection: &ReplaySelection,
        now: Timestamp,
    ) -> Result<()> {
        let (event_count, progress) = self.measure_period(app, selection).await?;
        let insert = sql!(
            "INSERT INTO replays (id, app_key, status, since_at, until_at, endpoint_id, event_types,
                 include_succeeded, backfill, hides_internal, as_of, created_at, event_count, last_key)
             VALUES (?, ?, 'RUNNING', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            id,
            app.key,
            selection.since,
            selection.until,
            selection.endpoint_id,
            selection.event_types,
            selection.include_succeeded,
            selection.backfill, selection.hides_internal, selection.as_of, now, event_count, progress.last,
        );
        let mut tx = self.backend.begin().await?;
        tx.execute(insert).await?;
        tx.commit().await
    }

    /// How many deliveries a replay would make, and how many it would skip.
    pub async fn dry_run(&self, app: &App, selection: &ReplaySelection) -> Result<ReplayCount> {
        let endpoints = crate::EndpointStore(self.0.clone()).list_all(app.key).await?;
        let (_, mut progress) = self.measure_period(app, selection).await?;
        let mut count = ReplayCount::default();
        loop {
            let mut session = self.backend.read().await?;
            let step = self.next_step(&mut session, app, &endpoints, selection, progress).await?;
            step.decisions.iter().for_each(|&(.., decision)| count.add(decision));
            match step.events.last() {
                Some(event) if !step.is_last => progress.done = event.key,
                _ => return Ok(count),
            }
        }
    }

    pub async fn get(&self, scope: LogScope, id: &ReplayId) -> Result<Option<Replay>> {
        let select = select_in(scope).then(sql!("AND id = ?", id));
        self.backend.read().await?.first(select, read).await
    }

    pub async fn results(&self, replay: ReplayKey) -> Result<ReplayResults> {
        let select = "SELECT status, count(*) FROM deliveries WHERE replay_key = ? GROUP BY status";
        let read = |row: &mut Row| Ok((row.take()?, row.take()?));
        let mut results = ReplayResults::default();
        for (status, count) in self.backend.read().await?.all(sql!(select, replay), read).await? {
            *match status {
                DeliveryStatus::Pending => &mut results.pending,
                DeliveryStatus::Succeeded => &mut results.succeeded,
                DeliveryStatus::Failed => &mut results.failed,
                DeliveryStatus::Dropped => &mut results.dropped,
            } = count;
        }
        Ok(results)
    }

    pub async fn list(&self, scope: LogScope, page: PageRequest) -> Result<Page<Replay>> {
        let select = page.cut(select_in(scope), "key");
        let replays = self.backend.read().await?.all(select, read).await?;
        Ok(page.page(replays, |replay| replay.key.0))
    }

    pub async fn list_running(&self) -> Result<Vec<Replay>> {
        let select = select().then(sql!("AND status = 'RUNNING' ORDER BY key"));
        self.backend.read().await?.all(select, read).await
    }

    pub async fn stop(&self, replay: ReplayKey) -> Result<()> {
        let mut tx = self.backend.begin().await?;
        tx.execute(end(replay, ReplayStatus::Stopped)).await?;
        tx.commit().await
    }

    /// Takes a running replay one step on, and gives the lanes that have new deliveries.
    pub async fn advance(&self, replay: &Replay, now: Timestamp) -> Result<BTreeSet<LaneId>> {
        let mut tx = self.backend.begin().await?;
        // Locks all of the app's running replays, so that each sees what the others have made.
        let lock = format!(
            "UPDATE replays SET status = status WHERE app_key = ? AND status = 'RUNNING'
             RETURNING {COLUMNS}"
        );
        let running = tx.all(sql!(lock, replay.app), read).await?;
        let Some(replay) = running.into_iter().find(|running| running.key == replay.key) else {
            return Ok(BTreeSet::new());
        };
        let Some(app) = tx.first(App::select().and("key = ?", Some(replay.app)), App::read).await?
        else {
            tx.execute(end(replay.key, ReplayStatus::Stopped)).await?;
            return tx.commit().await.map(|()| BTreeSet::new());
        };

        let endpoints = self.endpoints_of(&mut tx, app.key).await?;
        let step =
            self.next_step(&mut tx, &app, &endpoints, &replay.selection, replay.progress).await?;
        let sent = step.decisions.iter().filter(|(.., decision)| *decision == Decision::Send);
        let pairs: Vec<_> =
            sent.map(|&(event, endpoint, _)| (&step.events[event], endpoint)).collect();
        enqueue(&mut tx, &app, &pairs, Some(replay.key), now).await?;
        let advance = "UPDATE replays SET done_key = ?, scanned_count = scanned_count + ?,
                           replayed_count = replayed_count + ? WHERE key = ?";
        let done = step.events.last().map_or(replay.progress.done, |event| event.key);
        tx.execute(sql!(advance, done, step.events.len(), pairs.len(), replay.key)).await?;
        if step.is_last {
            tx.execute(end(replay.key, ReplayStatus::Completed)).await?;
        }
        tx.commit().await?;
        Ok(pairs.iter().map(|(_, endpoint)| endpoint.lane()).collect())
    }
}

fn end(replay: ReplayKey, status: ReplayStatus) -> Sql {
    sql!("UPDATE replays SET status = ? WHERE key = ? AND status = 'RUNNING'", status, replay)
}
