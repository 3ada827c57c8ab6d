//! The statements that run for every event.

use super::connection::execute;
use super::{inbox, lines, spans};
use crate::WriteBatch;
use crate::queue::consequences;
use crate::queue::lines::Line;
use crate::queue::rows::{DeliveryRow, EventRow, Known, KnownEvent, Plan, lines_of};
use crate::queue::tally::Tally;
use hookpost_core::event::Fingerprint;
use hookpost_core::ids::{AppKey, DeliveryKey, EventKey};
use hookpost_core::queue::{DeliveryResult, PendingDelivery, WindowRequest};
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, OptionalExtension, Result, params};
use std::collections::{BTreeSet, HashSet};

pub fn commit(connection: &Connection, round: &WriteBatch) -> Result<Plan> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    // Results go first, so that these events see a circuit that has just opened.
    let mut effects = HashSet::new();
    for (statement, effect) in consequences::statements(&round.results) {
        if execute(connection, &statement)? > 0 {
            effects.extend(effect);
        }
    }
    let mut moved_lines = BTreeSet::new();
    let applied = settle(connection, &round.results, &mut moved_lines)?;
    let (history, alerts) = consequences::tell(round, &applied, effects);
    count(connection, &Tally::of(applied))?;

    let mut plan = publish(connection, round)?;
    for entry in history {
        execute(connection, &entry)?;
    }
    if let Some(alerts) = alerts {
        plan.absorb(publish(connection, &alerts)?);
    }
    moved_lines.extend(lines_of(&plan.deliveries));
    plan.heads = lines::advance(connection, &moved_lines)?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(plan)
}

pub fn publish(connection: &Connection, round: &WriteBatch) -> Result<Plan> {
    let times = || round.events().map(|event| event.created_at);
    let keys = match times().min().zip(times().max()) {
        Some((first, last)) => spans::take_keys(connection, round.keys_needed(), first, last)?,
        None => 0..0,
    };
    let plan = Plan::new(round, look_up(connection, round)?, keys);
    insert_events(connection, &plan.events)?;
    insert_deliveries(connection, &plan.deliveries)?;
    inbox::write(connection, &plan)?;
    Ok(plan)
}

fn look_up(connection: &Connection, round: &WriteBatch) -> Result<Known> {
    let mut known = Known { inbox: inbox::look_up(connection, round)?, ..Known::default() };
    let mut find_event = connection.prepare_cached(
        "SELECT app_key, fingerprint, delivery_count FROM events WHERE id = ? AND tenant_key = ?",
    )?;
    for (tenant, id) in round.given_ids() {
        let read = |row: &rusqlite::Row<'_>| {
            let (app, fingerprint) = (AppKey(row.get(0)?), Fingerprint(row.get(1)?));
            Ok(KnownEvent { app, fingerprint, delivery_count: row.get(2)? })
        };
        if let Some(event) = find_event.query_row((id.as_str(), tenant.0), read).optional()? {
            known.events.insert((tenant, id.clone()), event);
        }
    }
    let mut find_circuit =
        connection.prepare_cached("SELECT 1 FROM circuits WHERE app_key = ? AND name = ?")?;
    for circuit in round.circuits() {
        if find_circuit.exists((circuit.app.0, &*circuit.name))? {
            known.unclosed_circuits.insert(circuit.clone());
        }
    }
    Ok(known)
}

fn insert_events(connection: &Connection, rows: &[EventRow]) -> Result<()> {
    let mut insert_event = connection.prepare_cached(
        "INSERT OR FAIL INTO events (key, tenant_key, app_key, created_at, type, drop_reason, id,
             fingerprint, delivery_count, body_len, resource_id, only_endpoint_key, source_key,
             source_event_id, content_type, always_ordered, deliver_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let mut insert_body = connection
        .prepare_cached("INSERT OR FAIL INTO bodies (event_key, body, headers) VALUES (?, ?, ?)")?;
    for row @ EventRow { key, event, .. } in rows {
        insert_event.execute(params![
            key.0,
            event.tenant.0,
            event.app.0,
            event.created_at.0,
            event.payload.event_type.as_str(),
            row.drop_reason.map(|reason| reason.as_str()),
            event.payload.event_id.as_str(),
            event.fingerprint.0,
            row.delivery_count,
            event.payload.body.len() as i64,
            event.resource_id.as_deref(),
            event.only_endpoint.map(|endpoint| endpoint.0),
            row.source().map(|source| source.0),
            row.source_event_id(),
            row.content_type(),
            event.is_always_ordered(),
            event.deliver_at.map(|at| at.0),
        ])?;
        insert_body.execute((key.0, &event.payload.body[..], row.headers()))?;
    }
    let types = rows.iter().map(|row| (row.key.0, row.event.tenant, &row.event.payload.event_type));
    spans::note_types(connection, types)
}

pub fn insert_deliveries(connection: &Connection, rows: &[DeliveryRow]) -> Result<()> {
    let mut insert_delivery = connection.prepare_cached(
        "INSERT OR FAIL INTO deliveries (key, tenant_key, app_key, endpoint_key, event_key,
             created_at, event_type, status, reason, ended_at, replay_key, attempt_count)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
    )?;
    let mut insert_pending = connection.prepare_cached(
        "INSERT OR FAIL INTO pending (delivery_key, endpoint_key, due_at, attempt_count, event_key,
             body_len, line, waiting, place)
         VALUES (?1, ?2, ?3, 0, ?4, ?5, ?6, ?7, ?1)",
    )?;
    for row in rows {
        let (key, endpoint, event) =
            (row.pending.delivery.0, row.lane.endpoint.0, row.pending.event.0);
        let (tenant, app, event_type) = (row.tenant.0, row.lane.app.0, row.event_type.as_str());
        insert_delivery.execute((
            key,
            tenant,
            app,
            endpoint,
            event,
            row.created_at.0,
            event_type,
            row.status().as_str(),
            row.reason(),
            row.ended_at(),
            row.replay.map(|replay| replay.0),
        ))?;
        if row.drop_reason.is_some() {
            continue;
        }
        let (line, waiting) = (row.line.as_deref(), row.waiting() as i64);
        let (due_at, body_len) = (row.pending.due_at.0, row.pending.body_len as i64);
        insert_pending.execute((key, endpoint, due_at, event, body_len, line, waiting))?;
    }
    spans::note_types(
        connection,
        rows.iter().map(|row| (row.pending.delivery.0, row.tenant, &row.event_type)),
    )
}

/// Gives the results that still applied.
fn settle<'a>(
    connection: &Connection,
    results: &'a [DeliveryResult],
    moved_lines: &mut BTreeSet<Line>,
) -> Result<Vec<&'a DeliveryResult>> {
    // A delivery that was cancelled in flight stays so, unless the attempt got through.
    let mut update = connection.prepare_cached(
        "UPDATE OR FAIL deliveries SET attempt_count = attempt_count + ?3,
             reason = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?5, reason),
             ended_at = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?6, ended_at),
             status = iif(status = 'PENDING' OR ?4 = 'SUCCEEDED', ?4, status)
         WHERE key = ?1 AND attempt_count = ?2",
    )?;
    let mut postpone = connection.prepare_cached(
        "UPDATE OR FAIL pending SET due_at = ?, attempt_count = attempt_count + 1
         WHERE delivery_key = ?",
    )?;
    let mut remove =
        connection.prepare_cached("DELETE FROM pending WHERE delivery_key = ? AND line IS NULL")?;
    // RETURNING costs a temporary table, so it is kept from the usual case.
    let mut remove_from_line =
        connection.prepare_cached("DELETE FROM pending WHERE delivery_key = ? RETURNING line")?;
    let mut insert_attempt = connection.prepare_cached(
        "INSERT OR FAIL INTO attempts (delivery_key, number, started_at, duration_ms, url_key,
             internal, response_status, error_kind, error_message, response_body)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    let mut applied = Vec::with_capacity(results.len());
    for settlement in results {
        let (key, next) = (settlement.delivery.0, settlement.next);
        let changed = update.execute((
            key,
            settlement.attempt_count,
            settlement.attempt.is_some(),
            next.status().as_str(),
            next.reason().map(|reason| reason.as_str()),
            next.retry_at().is_none().then_some(settlement.at.0),
        ))?;
        if changed == 0 {
            continue;
        }
        if let Some(due_at) = next.retry_at() {
            postpone.execute((due_at.0, key))?;
        } else if remove.execute([key])? == 0 {
            let name = remove_from_line.query_row([key], |row| row.get(0)).optional()?;
            moved_lines.extend(name.map(|name| Line { lane: settlement.lane, name }));
        }
        if let Some(attempt) = &settlement.attempt {
            insert_attempt.execute(params![
                key,
                attempt.number,
                attempt.started_at.0,
                attempt.duration_ms,
                attempt.url_key.0,
                attempt.internal,
                attempt.response_status,
                attempt.error.as_ref().map(|error| error.kind.as_str()),
                attempt.error.as_ref().map(|error| &error.message),
                attempt.response_body.as_deref(),
            ])?;
        }
        applied.push(settlement);
    }
    Ok(applied)
}

fn count(connection: &Connection, tally: &Tally) -> Result<()> {
    let mut update_streak = connection.prepare_cached(
        "UPDATE OR FAIL endpoints SET failure_count = iif(?2, 0, failure_count) + ?3,
             failing_since = iif(?2, ?4, coalesce(failing_since, ?4)),
             has_recovered = has_recovered OR (?2 AND reported_outage IS NOT NULL)
         WHERE key = ?1 AND (failure_count > 0 OR ?3 > 0 OR reported_outage IS NOT NULL)",
    )?;
    for (endpoint, streak) in &tally.streaks {
        let first_failure = streak.first_failure.map(|at| at.0);
        update_streak.execute((endpoint.0, streak.restarted, streak.failures, first_failure))?;
    }
    let mut add_totals = connection.prepare_cached(
        "INSERT INTO totals (hour, app_key, succeeded, failed, duration_ms) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE
         SET succeeded = succeeded + ?3, failed = failed + ?4, duration_ms = duration_ms + ?5",
    )?;
    for ((hour, app), totals) in &tally.totals {
        add_totals.execute((hour.0, app.0, totals.succeeded, totals.failed, totals.duration_ms))?;
    }
    Ok(())
}

pub fn head(connection: &Connection, mut request: WindowRequest) -> Result<Vec<PendingDelivery>> {
    request.skip.sort_unstable();
    let mut select = connection.prepare_cached(
        "SELECT delivery_key, event_key, due_at, attempt_count, body_len FROM pending
         WHERE endpoint_key = ? AND waiting = 0 ORDER BY due_at, delivery_key",
    )?;
    let mut rows = select.query([request.lane.endpoint.0])?;
    let mut head = Vec::new();
    while head.len() <= request.limit
        && let Some(row) = rows.next()?
    {
        let delivery = DeliveryKey(row.get(0)?);
        if request.skip.binary_search(&delivery).is_err() {
            head.push(PendingDelivery {
                delivery,
                event: EventKey(row.get(1)?),
                due_at: Timestamp(row.get(2)?),
                attempt_count: row.get(3)?,
                body_len: row.get::<_, u32>(4)? as usize,
                payload: None,
            });
        }
    }
    Ok(head)
}
