//! Removes the data of deleted apps: first the events, then what the sources have seen, and finally
//! everything else together with the app's own row.

use crate::backend::{Connections, LogIndex, Transaction};
use crate::error::Result;
use crate::scan::{LogScope, Scan};
use crate::sql::Column;
use hookpost_core::ids::{AppKey, DeliveryKey, EventKey, SourceKey, TenantKey};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::time::Duration;

const EVENTS_PER_STEP: usize = 256;
const INBOUND_ROWS_PER_STEP: usize = 1024;
const VALUES_PER_STATEMENT: usize = 8192;
/// A publish or an attempt that was in progress at the deletion can still write rows. The app's own
/// row is kept for this long, so that those rows are found too.
const GRACE_PERIOD: Duration = Duration::from_secs(60);
const TABLES_WITH_APP_KEY: [&str; 8] =
    ["circuits", "history", "replays", "totals", "tokens", "endpoints", "endpoint_urls", "sources"];

row! {
    struct DeletedApp {
        app: AppKey = "key",
        tenant: TenantKey = "tenant_key",
        deleted_at: Timestamp,
    }
}

/// Runs one step, and returns whether it removed anything.
pub async fn purge_step(
    db: &dyn Connections,
    log_index: &dyn LogIndex,
    owned: ShardSet,
    now: Timestamp,
) -> Result<bool> {
    let select = select!(DeletedApp, "FROM apps WHERE deleted_at IS NOT NULL");
    let mut deleted: Vec<DeletedApp> = db.read().await?.all(select).await?;
    deleted.retain(|deleted| owned.has_app(deleted.app));
    for DeletedApp { app, tenant, deleted_at } in deleted {
        let scan = Scan::new("events", LogScope::of_app(tenant, app), EVENTS_PER_STEP);
        let events: Vec<EventKey> = db.read().await?.values(log_index.select_keys(&scan)).await?;
        if events.is_empty() && now < deleted_at + GRACE_PERIOD {
            continue;
        }
        if events.is_empty() && purge_inbound_state(db, app).await? {
            return Ok(true);
        }
        let mut tx = db.begin().await?;
        if events.is_empty() {
            delete_app(&mut tx, app).await?;
        } else {
            delete_events(&mut tx, &events).await?;
        }
        tx.disk().release_space().await?;
        tx.commit().await?;
        return Ok(true);
    }
    Ok(false)
}

/// Removes some of what the app's sources have seen, which can outlive the events. Returns whether
/// there was any.
async fn purge_inbound_state(db: &dyn Connections, app: AppKey) -> Result<bool> {
    let mut session = db.read().await?;
    let sources: Vec<SourceKey> =
        session.values(sql!("SELECT key FROM sources WHERE app_key = ?", app)).await?;
    if sources.is_empty() {
        return Ok(false);
    }
    let of_sources = |select: &str| {
        let limit = sql!("LIMIT ?", INBOUND_ROWS_PER_STEP);
        sql!(select).then(sql!("WHERE source_key IN")).list(&sources).then(limit)
    };
    // This search has no index, so it runs outside the transaction.
    let events: Vec<EventKey> =
        session.values(of_sources("SELECT event_key FROM inbox_keys")).await?;
    drop(session);

    let mut tx = db.begin().await?;
    let ages = sql!("DELETE FROM routed_ages WHERE (source_key, resource_id) IN")
        .subquery(of_sources("SELECT source_key, resource_id FROM routed_ages"));
    let removed =
        tx.execute(ages).await? + delete_in(&mut tx, "inbox_keys", "event_key", &events).await?;
    tx.commit().await.map(|()| removed > 0)
}

async fn delete_app(tx: &mut Transaction, app: AppKey) -> Result<()> {
    let requests = "DELETE FROM source_requests
                    WHERE source_key IN (SELECT key FROM sources WHERE app_key = ?)";
    tx.execute(sql!(requests, app)).await?;
    for table in TABLES_WITH_APP_KEY {
        tx.execute(sql!(format!("DELETE FROM {table} WHERE app_key = ?"), app)).await?;
    }
    tx.execute(sql!("DELETE FROM apps WHERE key = ?", app)).await.map(drop)
}

async fn delete_events(tx: &mut Transaction, events: &[EventKey]) -> Result<()> {
    delete_in(tx, "events", "key", events).await?;
    let select = sql!("SELECT key FROM deliveries WHERE event_key IN").list(events);
    let deliveries: Vec<DeliveryKey> = tx.values(select).await?;
    // A result writes these tables in the same order, so it can't add a row after its deletion.
    delete_in(tx, "deliveries", "key", &deliveries).await?;
    for table in ["pending", "attempts"] {
        delete_in(tx, table, "delivery_key", &deliveries).await?;
    }
    for table in ["inbox_keys", "bodies"] {
        delete_in(tx, table, "event_key", events).await?;
    }
    Ok(())
}

/// Deletes the rows whose `column` is one of `values`, and returns their number.
async fn delete_in(
    tx: &mut Transaction,
    table: &str,
    column: &str,
    values: &[impl Column],
) -> Result<u64> {
    let mut removed = 0;
    for values in values.chunks(VALUES_PER_STATEMENT) {
        let delete = sql!(format!("DELETE FROM {table} WHERE {column} IN")).list(values);
        removed += tx.execute(delete).await?;
    }
    Ok(removed)
}
