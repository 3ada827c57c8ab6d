//! Removes the data of deleted apps, a little at a time, so that publishing is never held up.

use super::scan::Scan;
use crate::sql::{Row, Session};
use crate::{LogScope, Result, Store};
use hookpost_core::ids::{AppKey, EventKey};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::time::Duration;

const EVENTS_A_STEP: usize = 256;
/// A publish or an attempt that was under way at the deletion can still write rows. The app's own
/// row stays this long, so that those are found too.
const GRACE: Duration = Duration::from_secs(60);
const TABLES_BY_APP: [&str; 7] =
    ["circuits", "history", "replays", "totals", "tokens", "endpoints", "sources"];

impl Store {
    /// Says whether there may be more to remove right away.
    pub async fn purge_step(&self, owned: ShardSet, now: Timestamp) -> Result<bool> {
        let select =
            sql!("SELECT key, tenant_key, deleted_at FROM apps WHERE deleted_at IS NOT NULL");
        let read =
            |row: &mut Row| Ok((row.take::<AppKey>()?, row.take()?, row.take::<Timestamp>()?));
        let deleted = self.backend.read().await?.all(select, read).await?;
        for (app, tenant, deleted_at) in deleted.into_iter().filter(|(app, ..)| owned.has_app(*app))
        {
            let scope = LogScope { tenant, app: Some(app), since: None, until: None };
            let keys = self.scanned_keys(&Scan::new("events", scope, EVENTS_A_STEP), None);
            let events: Vec<EventKey> = self.backend.read().await?.all(keys, Row::take).await?;
            if events.is_empty() && now < deleted_at + GRACE {
                continue;
            }
            let mut tx = self.backend.begin().await?;
            if events.is_empty() {
                delete_app(&mut tx, app).await?;
            } else {
                delete_events(&mut tx, &events).await?;
            }
            tx.connection().release_space().await?;
            tx.commit().await?;
            return Ok(true);
        }
        Ok(false)
    }
}

async fn delete_app(tx: &mut Session, app: AppKey) -> Result<()> {
    let requests = "DELETE FROM source_requests WHERE source_key IN (SELECT key FROM sources WHERE app_key = ?)";
    tx.execute(sql!(requests, app)).await?;
    for table in TABLES_BY_APP {
        tx.execute(sql!(format!("DELETE FROM {table} WHERE app_key = ?"), app)).await?;
    }
    tx.execute(sql!("DELETE FROM apps WHERE key = ?", app)).await.map(drop)
}

async fn delete_events(tx: &mut Session, events: &[EventKey]) -> Result<()> {
    let deliveries = sql!("SELECT key FROM deliveries WHERE event_key IN").list(events);
    for table in ["attempts", "pending"] {
        let delete = sql!(format!("DELETE FROM {table} WHERE delivery_key IN"));
        tx.execute(delete.subquery(deliveries.clone())).await?;
    }
    let resources =
        sql!("SELECT source_key, resource_id FROM events WHERE always_ordered = 1 AND key IN")
            .list(events);
    tx.execute(
        sql!("DELETE FROM resource_ages WHERE (source_key, resource_id) IN").subquery(resources),
    )
    .await?;
    for (table, column) in [
        ("inbox_keys", "event_key"),
        ("deliveries", "event_key"),
        ("bodies", "event_key"),
        ("events", "key"),
    ] {
        tx.execute(sql!(format!("DELETE FROM {table} WHERE {column} IN")).list(events)).await?;
    }
    Ok(())
}
