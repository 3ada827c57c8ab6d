//! Walks the log from its oldest key, up to where it is still young.

use super::RetentionCutoffs;
use crate::Result;
use crate::sql::{Row, Sql};
use hookpost_core::ids::EventKey;
use hookpost_core::time::Timestamp;
use std::time::{Duration, Instant};

/// In events. A step holds up commits, so it is only as long as it must be to outrun them.
const SHORTEST_STEP: usize = 256;
const LONGEST_STEP: usize = 8192;
/// An event counts as one more for this many bytes of its body, and for this many deliveries.
const BYTES_AN_EVENT: usize = 8 << 10;
const DELIVERIES_AN_EVENT: usize = 4;
/// A row from further ahead was written by a wrong clock, and says nothing of those behind it.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(60);

/// One pass through the log, and how far it has come.
#[derive(Debug)]
pub struct RetentionPass {
    pub(super) expiry: RetentionCutoffs,
    /// Every old event up to here has been removed, or must stay.
    pub(super) reached: EventKey,
    /// Absent once the inbox is done.
    reached_in_inbox: Option<EventKey>,
    /// The log's newest key at the last step.
    newest: Option<EventKey>,
    step: usize,
    pub removed_events: u64,
    /// The time that went into steps which found only events that must stay.
    pub unproductive_time: Duration,
}

impl RetentionPass {
    pub fn new(expiry: RetentionCutoffs) -> Self {
        Self {
            expiry,
            reached: EventKey(0),
            reached_in_inbox: Some(EventKey(0)),
            newest: None,
            step: SHORTEST_STEP,
            removed_events: 0,
            unproductive_time: Duration::ZERO,
        }
    }

    fn is_young(&self, created_at: Timestamp, limit: Timestamp) -> bool {
        (limit..=self.expiry.now + CLOCK_TOLERANCE).contains(&created_at)
    }

    /// Each event and each delivery takes a key, so this is about twice what has arrived.
    fn keep_pace_with(&mut self, newest: EventKey) {
        let arrived = self.newest.replace(newest).map_or(0, |before| newest.0 - before.0);
        self.step = (arrived.max(0) as usize).clamp(SHORTEST_STEP, LONGEST_STEP);
    }
}

struct Candidate {
    key: EventKey,
    created_at: Timestamp,
    body_len: usize,
    deliveries: usize,
    has_expired: bool,
}

impl Candidate {
    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            created_at: row.take()?,
            body_len: row.take()?,
            deliveries: row.take()?,
            has_expired: row.take()?,
        })
    }

    fn weight(&self) -> usize {
        1 + self.body_len / BYTES_AN_EVENT + self.deliveries / DELIVERIES_AN_EVENT
    }
}

/// Neighbours in the log. A range of keys is much cheaper to delete than a list of them.
#[derive(Default)]
struct Stretch {
    /// The first and the last that have expired.
    ends: Option<(EventKey, EventKey)>,
    spared: Vec<EventKey>,
    events: u64,
    deliveries: u64,
    weight: usize,
}

impl Stretch {
    fn add(&mut self, event: &Candidate) {
        if !event.has_expired {
            return self.spared.extend(self.ends.map(|_| event.key));
        }
        self.ends = Some((self.ends.map_or(event.key, |(first, _)| first), event.key));
        self.events += 1;
        self.deliveries += event.deliveries as u64;
        self.weight += event.weight();
    }

    /// A replay or a late commit since it was read changes a count, and then nothing is removed.
    /// The events go first: a replay holds its event's row, so it is either counted or refused.
    fn deletions(&self) -> Option<Vec<(Sql, Option<u64>)>> {
        let (first, last) = self.ends?;
        let rows = |start: &str, column: &str| {
            let range = sql!(format!("{start} WHERE {column} BETWEEN ? AND ?"), first, last);
            if self.spared.is_empty() {
                return range;
            }
            range.then(sql!(format!("AND {column} NOT IN"))).list(&self.spared)
        };
        let attempts = sql!("DELETE FROM attempts WHERE delivery_key IN")
            .subquery(rows("SELECT key FROM deliveries", "event_key"));
        Some(vec![
            (rows("DELETE FROM events", "key"), Some(self.events)),
            (attempts, None),
            (rows("DELETE FROM deliveries", "event_key"), Some(self.deliveries)),
            (rows("DELETE FROM bodies", "event_key"), Some(self.events)),
        ])
    }
}

impl crate::Retention {
    /// Removes the next events that have expired, with all their deliveries. An event expires when
    /// it and the end of its last delivery are old. Says whether the pass goes on.
    pub async fn prune_events(&self, sweep: &mut RetentionPass) -> Result<bool> {
        let (began, limit) = (Instant::now(), sweep.expiry.log);
        let mut session = self.backend.read().await?;
        sweep
            .keep_pace_with(session.value(sql!("SELECT coalesce(max(key), 0) FROM events")).await?);
        let select = "
            SELECT key, created_at, body_len,
                (SELECT count(*) FROM deliveries WHERE event_key = e.key),
                created_at < ? AND NOT coalesce((SELECT TRUE FROM deliveries WHERE event_key = e.key
                    AND (status = 'PENDING' OR ended_at >= ?) LIMIT 1), FALSE)
            FROM events e WHERE key > ? ORDER BY key LIMIT ?";
        let select = sql!(select, limit, limit, sweep.reached, sweep.step);
        let found = session.all(select, Candidate::read).await?;
        drop(session);

        let (mut stretch, mut goes_on) = (Stretch::default(), found.len() == sweep.step);
        for event in &found {
            let is_young = sweep.is_young(event.created_at, limit);
            if is_young || stretch.weight >= sweep.step {
                goes_on = !is_young;
                break;
            }
            sweep.reached = event.key;
            stretch.add(event);
        }
        let Some(deletions) = stretch.deletions() else {
            sweep.unproductive_time += began.elapsed();
            return Ok(goes_on);
        };
        if self.backend.change_exactly(deletions).await? {
            sweep.removed_events += stretch.events;
        }
        Ok(goes_on)
    }

    /// Forgets the next of the ids that sources have seen. Says whether the pass goes on.
    pub async fn prune_inbox(&self, sweep: &mut RetentionPass) -> Result<bool> {
        let Some(reached) = sweep.reached_in_inbox else { return Ok(false) };
        let select = "SELECT event_key, created_at FROM inbox_keys WHERE event_key > ?
                      ORDER BY event_key LIMIT ?";
        // An event has up to three of them.
        let step = 3 * sweep.step;
        let read = |row: &mut Row| Ok((row.take::<EventKey>()?, row.take::<Timestamp>()?));
        let found = self.backend.read().await?.all(sql!(select, reached, step), read).await?;

        let limit = sweep.expiry.inbox;
        let old = found.iter().take_while(|(_, at)| !sweep.is_young(*at, limit)).count();
        let last = found[..old].last().map(|(key, _)| *key);
        if let Some(last) = last {
            let delete =
                "DELETE FROM inbox_keys WHERE event_key > ? AND event_key <= ? AND created_at < ?";
            self.backend.change_exactly(vec![(sql!(delete, reached, last, limit), None)]).await?;
        }
        sweep.reached_in_inbox = last.filter(|_| old == step);
        Ok(sweep.reached_in_inbox.is_some())
    }
}
