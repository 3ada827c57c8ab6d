//! Bulk replays. Each step commits its deliveries together with its progress, so a replay goes on
//! after a restart, and does nothing twice.

use super::scan::Scan;
use crate::queue::control::enqueue;
use crate::sql::{Row, Session, Sql};
use crate::{App, Event, LogScope, Page, PageRequest, Result, Store};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppKey, EndpointKey, EventKey, ReplayId, ReplayKey};
use hookpost_core::queue::LaneId;
use hookpost_core::replay::{Latest, ReplaySelection, ReplayStatus};
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};

/// Bounds a step's events times the app's endpoints.
const PAIRS_A_STEP: usize = 128;
/// Bounds the bodies that a step reads for filters.
const FILTERED_BYTES_A_STEP: usize = 4 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replay {
    pub key: ReplayKey,
    pub id: ReplayId,
    pub app: AppKey,
    pub status: ReplayStatus,
    pub selection: ReplaySelection,
    /// The events of its period, and how many of them it has looked at.
    pub event_count: u64,
    pub scanned_count: u64,
    /// The deliveries that it has made.
    pub replayed_count: u64,
    progress: Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Progress {
    done: EventKey,
    last: EventKey,
}

/// The next events of a replay, and which endpoints each goes to.
struct Step {
    events: Vec<Event>,
    /// Places in `events`, and among the endpoints.
    chosen: Vec<(usize, usize)>,
    is_last: bool,
}

const COLUMNS: &str = "key, id, app_key, status, since_at, until_at, endpoint_id, event_types,
    include_succeeded, created_at, event_count, scanned_count, replayed_count, done_key, last_key";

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
            asked_at: row.take()?,
        },
        event_count: row.take()?,
        scanned_count: row.take()?,
        replayed_count: row.take()?,
        progress: Progress { done: row.take()?, last: row.take()? },
    })
}

fn period(app: &App, selection: &ReplaySelection, limit: usize) -> Scan {
    let (since, until) = (Some(selection.since), selection.until);
    Scan::new("events", LogScope { tenant: app.tenant, app: Some(app.key), since, until }, limit)
}

impl Store {
    pub async fn create_replay(
        &self,
        app: &App,
        id: &ReplayId,
        selection: &ReplaySelection,
    ) -> Result<()> {
        let (event_count, last) = self.measure_period(app, selection).await?;
        let insert = sql!(
            "INSERT INTO replays (id, app_key, status, since_at, until_at, endpoint_id, event_types,
                 include_succeeded, created_at, event_count, last_key)
             VALUES (?, ?, 'RUNNING', ?, ?, ?, ?, ?, ?, ?, ?)",
            id,
            app.key,
            selection.since,
            selection.until,
            selection.endpoint_id,
            selection.event_types,
            selection.include_succeeded,
            selection.asked_at,
            event_count,
            last,
        );
        let mut tx = self.backend.begin().await?;
        tx.execute(insert).await?;
        tx.commit().await
    }

    /// How many deliveries a replay would make.
    pub async fn count_replay(&self, app: &App, selection: &ReplaySelection) -> Result<u64> {
        let endpoints = self.all_endpoints(app.key).await?;
        let mut progress =
            Progress { done: EventKey(0), last: self.measure_period(app, selection).await?.1 };
        let mut count = 0;
        loop {
            let mut session = self.backend.read().await?;
            let step = self.next_step(&mut session, app, &endpoints, selection, progress).await?;
            count += step.chosen.len() as u64;
            match step.events.last() {
                Some(event) if !step.is_last => progress.done = event.key,
                _ => return Ok(count),
            }
        }
    }

    pub async fn replay(&self, app: AppKey, id: &ReplayId) -> Result<Option<Replay>> {
        let select = select().then(sql!("AND app_key = ? AND id = ?", app, id));
        self.backend.read().await?.first(select, read).await
    }

    pub async fn replays(&self, app: AppKey, page: PageRequest) -> Result<Page<Replay>> {
        let select = page.cut(select().and("app_key = ?", Some(app)), "key");
        let replays = self.backend.read().await?.all(select, read).await?;
        Ok(page.page(replays, |replay| replay.key.0))
    }

    pub async fn running_replays(&self) -> Result<Vec<Replay>> {
        let select = select().then(sql!("AND status = 'RUNNING' ORDER BY key"));
        self.backend.read().await?.all(select, read).await
    }

    pub async fn stop_replay(&self, replay: ReplayKey) -> Result<()> {
        let mut tx = self.backend.begin().await?;
        tx.execute(end(replay, ReplayStatus::Stopped)).await?;
        tx.commit().await
    }

    /// Takes a running replay one step on, and gives the lanes that have new deliveries.
    pub async fn advance_replay(
        &self,
        replay: &Replay,
        now: Timestamp,
    ) -> Result<BTreeSet<LaneId>> {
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
        let pairs: Vec<_> = step
            .chosen
            .iter()
            .map(|&(event, endpoint)| (&step.events[event], &endpoints[endpoint]))
            .collect();
        enqueue(&mut tx, &app, &pairs, now).await?;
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

    /// How many events the period has now, and the last of them.
    async fn measure_period(
        &self,
        app: &App,
        selection: &ReplaySelection,
    ) -> Result<(u64, EventKey)> {
        let keys = self.scanned_keys(&period(app, selection, i64::MAX as usize), None);
        let select = sql!("SELECT count(*), coalesce(max(key), 0) FROM")
            .subquery(keys)
            .then(sql!("AS found"));
        let mut session = self.backend.read().await?;
        let found = session.first(select, |row| Ok((row.take()?, row.take()?))).await?;
        Ok(found.unwrap_or((0, EventKey(0))))
    }

    async fn next_step(
        &self,
        session: &mut Session,
        app: &App,
        endpoints: &[Endpoint],
        selection: &ReplaySelection,
        progress: Progress,
    ) -> Result<Step> {
        let limit = PAIRS_A_STEP.div_ceil(endpoints.len().max(1));
        let (above, below) = (Some(progress.done.0), Some(progress.last.0 + 1));
        let keys = self.scanned_keys(&Scan { above, below, ..period(app, selection, limit) }, None);
        let select =
            Event::select().then(sql!("e.key IN")).subquery(keys).then(sql!("ORDER BY e.key"));
        let mut events = session.all(select, Event::read).await?;
        let mut is_last = events.len() < limit;
        let has_filters =
            endpoints.iter().any(|endpoint| endpoint.settings.controls.filter.is_some());
        if has_filters {
            let (found, mut bytes) = (events.len(), 0);
            events.retain(|event| {
                bytes += event.body_len;
                bytes - event.body_len < FILTERED_BYTES_A_STEP
            });
            is_last &= events.len() == found;
        }

        let select =
            sql!("SELECT event_key, endpoint_key, status, reason, ended_at FROM deliveries")
                .then(sql!("WHERE event_key IN"))
                .list(events.iter().map(|event| event.key))
                // The last of each pair is kept: one that is pending, or else the newest.
                .then(sql!("ORDER BY status = 'PENDING', key"));
        let deliveries = session.all(select, |row| {
            let pair: (EventKey, EndpointKey) = (row.take()?, row.take()?);
            Ok((pair, Latest { status: row.take()?, reason: row.take()?, ended_at: row.take()? }))
        });
        let latest: HashMap<_, _> = deliveries.await?.into_iter().collect();

        let mut chosen = Vec::new();
        for (place, event) in events.iter().enumerate() {
            for (number, endpoint) in
                endpoints.iter().enumerate().filter(|(_, e)| selection.covers(&event.event_type, e))
            {
                if selection
                    .replays(event.drop_reason, latest.get(&(event.key, endpoint.key)).copied())
                {
                    chosen.push((place, number));
                }
            }
        }
        if has_filters {
            let keys: Vec<EventKey> = chosen.iter().map(|&(place, _)| events[place].key).collect();
            let payloads = Self::payloads_in(session, &keys).await?;
            chosen.retain(|&(place, number)| {
                let controls = &endpoints[number].settings.controls;
                payloads
                    .get(&events[place].key)
                    .is_some_and(|payload| controls.admits(&payload.body))
            });
        }
        Ok(Step { is_last, events, chosen })
    }
}

fn end(replay: ReplayKey, status: ReplayStatus) -> Sql {
    sql!("UPDATE replays SET status = ? WHERE key = ? AND status = 'RUNNING'", status, replay)
}
