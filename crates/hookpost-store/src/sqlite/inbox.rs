//! The statements that run for every inbound event.

use crate::Round;
use crate::queue::arrival::Inbox;
use crate::queue::rows::Plan;
use hookpost_core::inbox::Age;
use rusqlite::{Connection, OptionalExtension, Result};

pub fn look_up(connection: &Connection, round: &Round) -> Result<Inbox> {
    let mut inbox = Inbox::default();
    for arrival in round.arrivals() {
        let mut find_key = connection
            .prepare_cached("SELECT 1 FROM inbox_keys WHERE name = ? AND source_key = ?")?;
        for key in arrival.keys.all() {
            if find_key.exists((key, arrival.source.0))? {
                inbox.seen.insert((arrival.source, key.clone()));
            }
        }
        let Some(resource) = arrival.resource() else { continue };
        let mut find_age = connection
            .prepare_cached("SELECT version, occurred_at FROM resource_ages WHERE source_key = ? AND resource_id = ?")?;
        let found = find_age.query_row((resource.0.0, &*resource.1), |row| {
            <(Option<String>, Option<i64>)>::try_from(row)
        });
        if let Some((version, time)) = found.optional()? {
            let age =
                Age { version: version.and_then(|digits| digits.parse().ok()), occurred_at: time };
            inbox.newest.insert(resource, age);
        }
    }
    Ok(inbox)
}

pub fn write(connection: &Connection, plan: &Plan) -> Result<()> {
    let mut insert_key = connection
        .prepare_cached("INSERT OR FAIL INTO inbox_keys (name, source_key, event_key, created_at) VALUES (?, ?, ?, ?)")?;
    for (name, source, row) in plan.inbox_keys() {
        insert_key.execute((name, source.0, row.key.0, row.event.created_at.0))?;
    }
    let mut write_age = connection.prepare_cached(
        "INSERT OR REPLACE INTO resource_ages (source_key, resource_id, version, occurred_at, seen_at)
         VALUES (?, ?, ?, ?, ?)",
    )?;
    let seen_at = plan.events.last().map(|row| row.event.created_at.0);
    for ((source, resource), age) in &plan.ages {
        let version = age.version.map(|version| version.to_string());
        write_age.execute((source.0, &**resource, version, age.occurred_at, seen_at))?;
    }
    Ok(())
}
