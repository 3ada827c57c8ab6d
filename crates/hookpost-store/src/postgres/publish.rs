//! Stores a batch's events and their deliveries, with one statement for each kind of row.
//!
//! If another node stores the same event id after the lookup, the insert violates the unique
//! constraint, and the commit is tried again.

use super::client::Client;
use super::inbound;
use super::parameters::{Parameter, arrays, placeholder, placeholders};
use crate::batch::WriteBatch;
use crate::batch::plan::{BatchPlan, StoredState};
use crate::batch::rows::{DELIVERY, DeliveryRow, EVENT, EventRow, ExistingEvent};
use crate::error::Result;
use crate::sql::{Column, Row, read_column};
use futures_util::try_join;
use hookpost_core::breaker::CircuitId;
use hookpost_core::ids::{EventId, TenantKey};
use std::collections::{HashMap, HashSet};

/// Runs all steps, in two round trips of its own. It is for alerts, which are too rare to be worth
/// joining with other statements. The caller must then advance the ordering groups.
pub async fn publish(client: &Client, batch: &WriteBatch) -> Result<BatchPlan> {
    let (keys, stored) =
        try_join!(allocate_keys(client, batch.keys_needed()), look_up(client, batch))?;
    let plan = BatchPlan::new(batch, stored, keys);
    insert(client, &plan).await?;
    Ok(plan)
}

/// Returns new log keys, in ascending order.
pub async fn allocate_keys(client: &Client, count: usize) -> Result<Vec<i64>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let (select, count) =
        ("SELECT nextval('log_keys') FROM generate_series(1, $1)", count.to_value());
    read_column(client.query(select, vec![Parameter::of(&count)]).await?).collect()
}

pub async fn look_up(client: &Client, batch: &WriteBatch) -> Result<StoredState> {
    let (events, unclosed_circuits, inbound) = try_join!(
        find_events(client, batch),
        find_circuits(client, batch),
        inbound::look_up(client, batch)
    )?;
    Ok(StoredState { events, unclosed_circuits, inbound })
}

row! {
    struct FoundEvent {
        tenant: TenantKey = "tenant_key",
        id: EventId,
        event: ExistingEvent,
    }
}

async fn find_events(
    client: &Client,
    batch: &WriteBatch,
) -> Result<HashMap<(TenantKey, EventId), ExistingEvent>> {
    if batch.given_ids().next().is_none() {
        return Ok(HashMap::new());
    }
    let select = format_once!(
        "SELECT {found} FROM unnest($1, $2) AS given (tenant_key, id), LATERAL (
             SELECT {event} FROM events WHERE tenant_key = given.tenant_key AND id = given.id LIMIT 1
         ) AS found",
        found = FoundEvent::columns(),
        event = ExistingEvent::columns(),
    );
    let tenants = Parameter::integers(batch.given_ids().map(|(tenant, _)| tenant.0));
    let ids = Parameter::texts(batch.given_ids().map(|(_, id)| id.as_str()));
    let found = client.rows::<FoundEvent>(select, vec![tenants, ids]).await?;
    found.map(|row| row.map(|row| ((row.tenant, row.id), row.event))).collect()
}

/// Returns the circuits that are not closed, in the apps where one could delay a delivery.
pub async fn find_circuits(client: &Client, batch: &WriteBatch) -> Result<HashSet<CircuitId>> {
    let apps: Vec<i64> = batch.circuits().iter().map(|circuit| circuit.app.0).collect();
    if apps.is_empty() {
        return Ok(HashSet::new());
    }
    let select =
        format_once!("SELECT {} FROM circuits WHERE app_key = ANY ($1)", CircuitId::columns());
    client.rows(select, vec![Parameter::integers(apps)]).await?.collect()
}

pub async fn insert(client: &Client, plan: &BatchPlan) -> Result<()> {
    try_join!(
        insert_events(client, &plan.events),
        insert_deliveries(client, &plan.deliveries),
        inbound::write(client, plan)
    )
    .map(drop)
}

async fn insert_events(client: &Client, rows: &[EventRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    // The ids are inserted in sorted order, so that two nodes with the same ids can't deadlock.
    let insert = format_once!(
        r#"WITH new_bodies AS (INSERT INTO bodies ({bodies}) SELECT * FROM unnest({body_arrays}))
           INSERT INTO events ({events})
           SELECT * FROM unnest({event_arrays}) AS new ({events})
           ORDER BY id COLLATE "C", tenant_key"#,
        bodies = EVENT.names("bodies"),
        body_arrays = placeholders(EVENT, "bodies"),
        events = EVENT.names("events"),
        event_arrays = placeholders(EVENT, "events"),
    );
    let arrays = arrays(EVENT, rows.iter()).collect();
    client.query(insert, arrays).await.map(drop)
}

pub async fn insert_deliveries(client: &Client, rows: &[DeliveryRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let insert = format_once!(
        "WITH new_pending AS (
             INSERT INTO pending ({pending}, attempt_count)
             SELECT {pending}, 0 FROM unnest({pending_arrays}, {ended_at}) AS new ({pending}, ended_at)
             WHERE ended_at IS NULL
         )
         INSERT INTO deliveries ({deliveries}, attempt_count)
         SELECT *, 0 FROM unnest({delivery_arrays})",
        pending = DELIVERY.names("pending"),
        pending_arrays = placeholders(DELIVERY, "pending"),
        ended_at = placeholder(DELIVERY, "deliveries", "ended_at"),
        deliveries = DELIVERY.names("deliveries"),
        delivery_arrays = placeholders(DELIVERY, "deliveries"),
    );
    let arrays = arrays(DELIVERY, rows.iter()).collect();
    client.query(insert, arrays).await.map(drop)
}
