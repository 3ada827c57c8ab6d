//! Removes expired events and de-duplication keys, in the order of the events' keys.
//!
//! Every statement reads or deletes one range of an index. None joins tables or looks rows up one
//! by one, so it is cheap for each event, and its plan doesn't depend on the size of the log.

use super::pass::RetentionPass;
use super::policies::Stretch;
use crate::backend::{CheckedStatement, Connections, Dialect, Session};
use crate::error::Result;
use crate::sql::Sql;
use hookpost_core::ids::{DeliveryKey, EventKey};
use hookpost_core::time::Timestamp;
use std::time::Instant;

/// On PostgreSQL a step delays no commit, and a long one saves round trips.
const POSTGRES_EVENTS_PER_STEP: usize = 4096;
/// A step removes at most this many deliveries for each event that it may remove.
const DELIVERIES_PER_EVENT: usize = 2;
/// Deliveries whose keys are further apart than this on average are not treated as a range.
const MAX_KEYS_PER_DELIVERY: i64 = 8;
const MAX_DEDUP_KEYS_PER_EVENT: usize = 3;
/// The condition for a delivery that keeps its event in the log. Its parameter is the cutoff.
const IS_UNEXPIRED: &str = "(status = 'PENDING' OR ended_at >= ?)";

row! {
    /// The deliveries of a range of events.
    struct Deliveries {
        count: usize = "count(*)",
        unexpired: usize = "count(*) FILTER (WHERE is_unexpired)",
        last_event: Option<EventKey> = "max(event_key)",
        first: Option<DeliveryKey> = "min(key)",
        last: Option<DeliveryKey> = "max(key)",
    }
}

/// A range of events to delete, with exceptions. A range is much cheaper to delete than a list.
struct EventRange {
    first: EventKey,
    last: EventKey,
    kept: Vec<EventKey>,
}

impl EventRange {
    fn contains(&self, event: EventKey) -> bool {
        (self.first..=self.last).contains(&event) && self.kept.binary_search(&event).is_err()
    }

    /// Adds a `WHERE` clause that `column` is one of its events.
    fn restrict(&self, start: Sql, column: &str) -> Sql {
        let range =
            start.then(sql!(format!("WHERE {column} BETWEEN ? AND ?"), self.first, self.last));
        if self.kept.is_empty() {
            return range;
        }
        range.then(sql!(format!("AND {column} NOT IN"))).list(&self.kept)
    }

    /// Shortens the range until it has fewer than `limit` deliveries or only one event, and adds an
    /// exception for each event that a delivery keeps. Returns the deliveries of the rest.
    async fn narrow(
        &mut self,
        session: &mut Session,
        limit: usize,
        cutoff: Timestamp,
    ) -> Result<Deliveries> {
        loop {
            let limit = if self.first == self.last { i64::MAX as usize } else { limit };
            let rows =
                format!("SELECT key, event_key, {IS_UNEXPIRED} AS is_unexpired FROM deliveries");
            let rows = (self.restrict(sql!(rows, cutoff), "event_key"))
                .then(sql!("ORDER BY event_key LIMIT ?", limit));
            let select = select!(Deliveries, "FROM").subquery(rows).then(sql!("AS found"));
            let found: Deliveries = session.one(select).await?;
            if let Some(incomplete) = found.last_event.filter(|_| found.count == limit) {
                self.last = EventKey(incomplete.0 - 1).max(self.first);
            } else if found.unexpired > 0 {
                let select = self
                    .restrict(sql!("SELECT DISTINCT event_key FROM deliveries"), "event_key")
                    .then(sql!(format!("AND {IS_UNEXPIRED}"), cutoff));
                self.kept.extend(session.values::<EventKey>(select).await?);
                self.kept.sort_unstable();
            } else {
                return Ok(found);
            }
        }
    }

    /// Returns the statements that delete the range.
    ///
    /// If a replay or a late commit has added a row since the range was read, a count differs and
    /// nothing is deleted. The events are deleted first because a replay locks its event's row. It
    /// has then either committed, and is counted, or it fails.
    fn deletions(&self, events: u64, deliveries: &Deliveries) -> Vec<CheckedStatement> {
        let delete = |table: &str, column, expected_rows| CheckedStatement {
            sql: self.restrict(sql!(format!("DELETE FROM {table}")), column),
            expected_rows: Some(expected_rows),
        };
        let mut deletions = vec![delete("events", "key", events)];
        for table in ["attempts", "attempt_requests"] {
            deletions.extend(self.delete_attempts(table, deliveries));
        }
        deletions.push(delete("deliveries", "event_key", deliveries.count as u64));
        deletions.push(delete("bodies", "event_key", events));
        deletions
    }

    fn delete_attempts(&self, table: &str, deliveries: &Deliveries) -> Option<CheckedStatement> {
        let (first, last) = deliveries.first.zip(deliveries.last)?;
        // The keys are close together unless an event has been replayed.
        let sql = if last.0 - first.0 <= MAX_KEYS_PER_DELIVERY * deliveries.count as i64 {
            let others = "SELECT key FROM deliveries WHERE key BETWEEN ? AND ?
                AND (event_key + 0 NOT BETWEEN ? AND ? OR event_key + 0 IN";
            let others = sql!(others, first, last, self.first, self.last).list(&self.kept);
            let delete = format!(
                "DELETE FROM {table} WHERE delivery_key BETWEEN ? AND ? AND delivery_key NOT IN"
            );
            sql!(delete, first, last).subquery(others.then(sql!(")")))
        } else {
            sql!(format!("DELETE FROM {table} WHERE delivery_key IN"))
                .subquery(self.restrict(sql!("SELECT key FROM deliveries"), "event_key"))
        };
        Some(CheckedStatement { sql, expected_rows: None })
    }
}

/// Runs one step, and returns whether there may be more.
pub async fn prune_events(
    db: &dyn Connections,
    dialect: Dialect,
    pass: &mut RetentionPass,
) -> Result<bool> {
    let (began, cutoff) = (Instant::now(), pass.cutoffs.log);
    let mut session = db.read().await?;
    match dialect {
        Dialect::Postgres => pass.events_per_step = POSTGRES_EVENTS_PER_STEP,
        Dialect::Sqlite => {
            pass.adapt_step(session.value(sql!("SELECT coalesce(max(key), 0) FROM events")).await?);
        }
    }
    let step = pass.events_per_step;
    let Some(stretch) = Stretch::next(&mut session, pass, step).await? else { return Ok(false) };
    let Some((&first, &last)) = stretch.expired.first().zip(stretch.expired.last()) else {
        pass.unproductive_time += began.elapsed();
        pass.advance(stretch.last, stretch.first_early);
        return Ok(stretch.has_more);
    };
    let kept = stretch.others.into_iter().filter(|key| (first..last).contains(key)).collect();
    let mut range = EventRange { first, last, kept };
    let deliveries = range.narrow(&mut session, DELIVERIES_PER_EVENT * step, cutoff).await?;
    drop(session);

    let events = stretch.expired.iter().filter(|&&event| range.contains(event)).count() as u64;
    let mut first_kept =
        stretch.expired.into_iter().find(|&event| event <= range.last && !range.contains(event));
    if events == 0 {
        pass.unproductive_time += began.elapsed();
    } else if db.execute_checked(range.deletions(events, &deliveries)).await? {
        pass.removed_events += events;
    } else {
        first_kept = Some(first);
    }
    let reached = if range.last < last { range.last } else { stretch.last };
    pass.advance(reached, first_kept.into_iter().chain(stretch.first_early).min());
    Ok(stretch.has_more || range.last < last)
}

row! {
    struct DedupKey {
        event: EventKey = "event_key",
        created_at: Timestamp,
    }
}

/// Runs one step, and returns whether there may be more.
pub async fn prune_dedup_keys(db: &dyn Connections, pass: &mut RetentionPass) -> Result<bool> {
    if !pass.has_more_dedup_keys {
        return Ok(false);
    }
    let after = pass.last_dedup_event;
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
    pass.last_dedup_event = last.unwrap_or(after);
    pass.has_more_dedup_keys = old == step;
    Ok(pass.has_more_dedup_keys)
}
