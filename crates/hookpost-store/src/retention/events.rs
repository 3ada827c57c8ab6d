//! Removes expired events and de-duplication keys, in the order of the events' keys.

use super::pass::RetentionPass;
use crate::backend::{CheckedStatement, Connections};
use crate::error::Result;
use hookpost_core::ids::EventKey;
use hookpost_core::time::Timestamp;
use std::time::Instant;

/// This many bytes of bodies cost about as much to delete as one event.
const BYTES_PER_UNIT_OF_COST: usize = 8 << 10;
/// This many deliveries cost about as much to delete as one event.
const DELIVERIES_PER_UNIT_OF_COST: usize = 4;
const MAX_DEDUP_KEYS_PER_EVENT: usize = 3;

row! {
    struct Candidate {
        key: EventKey,
        created_at: Timestamp,
        body_len: usize,
        deliveries: usize = "(SELECT count(*) FROM deliveries WHERE event_key = e.key)",
        /// Both of its parameters are the cutoff.
        has_expired: bool = "created_at < ? AND NOT coalesce((SELECT TRUE FROM deliveries
            WHERE event_key = e.key AND (status = 'PENDING' OR ended_at >= ?) LIMIT 1), FALSE)",
    }
}

impl Candidate {
    fn cost(&self) -> usize {
        1 + self.body_len / BYTES_PER_UNIT_OF_COST + self.deliveries / DELIVERIES_PER_UNIT_OF_COST
    }
}

/// A range of events to delete, with exceptions. A range is much cheaper to delete than a list.
#[derive(Default)]
struct ExpiredRange {
    /// The first and the last event that have expired.
    ends: Option<(EventKey, EventKey)>,
    kept: Vec<EventKey>,
    events: u64,
    deliveries: u64,
    cost: usize,
}

impl ExpiredRange {
    fn add(&mut self, event: &Candidate) {
        if event.has_expired {
            self.ends = Some((self.ends.map_or(event.key, |(first, _)| first), event.key));
            self.events += 1;
            self.deliveries += event.deliveries as u64;
            self.cost += event.cost();
        } else if self.ends.is_some() {
            self.kept.push(event.key);
        }
    }

    /// Returns the statements that delete the range, or `None` if it is empty.
    ///
    /// If a replay or a late commit has added a row since the range was read, a count differs and
    /// nothing is deleted. The events are deleted first because a replay locks its event's row. It
    /// has then either committed, and is counted, or it fails.
    fn deletions(&self) -> Option<Vec<CheckedStatement>> {
        let (first, last) = self.ends?;
        let in_range = |start: &str, column: &str| {
            let range = sql!(format!("{start} WHERE {column} BETWEEN ? AND ?"), first, last);
            if self.kept.is_empty() {
                return range;
            }
            range.then(sql!(format!("AND {column} NOT IN"))).list(&self.kept)
        };
        let attempts = sql!("DELETE FROM attempts WHERE delivery_key IN")
            .subquery(in_range("SELECT key FROM deliveries", "event_key"));
        let deletions = [
            (in_range("DELETE FROM events", "key"), Some(self.events)),
            (attempts, None),
            (in_range("DELETE FROM deliveries", "event_key"), Some(self.deliveries)),
            (in_range("DELETE FROM bodies", "event_key"), Some(self.events)),
        ];
        Some(deletions.map(|(sql, expected_rows)| CheckedStatement { sql, expected_rows }).into())
    }
}

/// Runs one step, and returns whether there may be more.
pub async fn prune_events(db: &dyn Connections, pass: &mut RetentionPass) -> Result<bool> {
    let (began, cutoff) = (Instant::now(), pass.cutoffs.log);
    let mut session = db.read().await?;
    pass.adapt_step(session.value(sql!("SELECT coalesce(max(key), 0) FROM events")).await?);
    let step = pass.events_per_step;
    let from = "FROM events e WHERE key > ? ORDER BY key LIMIT ?";
    let found: Vec<Candidate> =
        session.all(select!(Candidate, from, cutoff, cutoff, pass.last_event, step)).await?;
    drop(session);

    let (mut range, mut has_more) = (ExpiredRange::default(), found.len() == step);
    for event in &found {
        let is_recent = pass.is_recent(event.created_at, cutoff);
        if is_recent || range.cost >= step {
            has_more = !is_recent;
            break;
        }
        pass.last_event = event.key;
        range.add(event);
    }
    let Some(deletions) = range.deletions() else {
        pass.unproductive_time += began.elapsed();
        return Ok(has_more);
    };
    if db.execute_checked(deletions).await? {
        pass.removed_events += range.events;
    }
    Ok(has_more)
}

row! {
    struct DedupKey {
        event: EventKey = "event_key",
        created_at: Timestamp,
    }
}

/// Runs one step, and returns whether there may be more.
pub async fn prune_dedup_keys(db: &dyn Connections, pass: &mut RetentionPass) -> Result<bool> {
    let Some(after) = pass.last_dedup_event else { return Ok(false) };
    let (cutoff, step) = (pass.cutoffs.inbound, MAX_DEDUP_KEYS_PER_EVENT * pass.events_per_step);
    let from = "FROM inbox_keys WHERE event_key > ? ORDER BY event_key LIMIT ?";
    let found: Vec<DedupKey> = db.read().await?.all(select!(DedupKey, from, after, step)).await?;

    let old = found.iter().take_while(|key| !pass.is_recent(key.created_at, cutoff)).count();
    let last = found[..old].last().map(|key| key.event);
    if let Some(last) = last {
        let delete =
            "DELETE FROM inbox_keys WHERE event_key > ? AND event_key <= ? AND created_at < ?";
        let sql = sql!(delete, after, last, cutoff);
        db.execute_checked(vec![CheckedStatement { sql, expected_rows: None }]).await?;
    }
    pass.last_dedup_event = last.filter(|_| old == step);
    Ok(pass.last_dedup_event.is_some())
}
