//! The statements that run for every inbound event.

use crate::WriteBatch;
use crate::queue::arrival::{Inbox, Routed};
use crate::queue::rows::Plan;
use hookpost_core::ids::EndpointKey;
use hookpost_core::inbound::Recency;
use rusqlite::{Connection, Result};

pub fn look_up(connection: &Connection, round: &WriteBatch) -> Result<Inbox> {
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
        let mut find_ages = connection.prepare_cached(
            "SELECT endpoint_key, while_disabled, version, occurred_at FROM routed_ages
             WHERE source_key = ? AND resource_id = ?",
        )?;
        let mut rows = find_ages.query((resource.0.0, &*resource.1))?;
        while let Some(row) = rows.next()? {
            let (endpoint, while_disabled) = (EndpointKey(row.get(0)?), row.get(1)?);
            let version = row.get::<_, Option<String>>(2)?.and_then(|digits| digits.parse().ok());
            inbox.newest.insert(
                Routed { resource: resource.clone(), endpoint, while_disabled },
                Recency { version, occurred_at: row.get(3)? },
            );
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
        "INSERT OR REPLACE INTO routed_ages (source_key, resource_id, endpoint_key, while_disabled,
             version, occurred_at, seen_at)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?;
    let seen_at = plan.events.last().map(|row| row.event.created_at.0);
    for (Routed { resource: (source, resource), endpoint, while_disabled }, age) in &plan.ages {
        let version = age.version.map(|version| version.to_string());
        write_age.execute((
            source.0,
            &**resource,
            endpoint.0,
            while_disabled,
            version,
            age.occurred_at,
            seen_at,
        ))?;
    }
    Ok(())
}
