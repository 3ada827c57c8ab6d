//! Removes the data of deleted apps, a little at a time, so that publishing is never held up.

use super::scan::Scan;
use crate::sql::{Column, Row, Session};
use crate::{LogScope, Result};
use hookpost_core::ids::{AppKey, DeliveryKey, EventKey, SourceKey};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::time::Duration;

const EVENTS_A_STEP: usize = 256;
const INBOX_ROWS_A_STEP: usize = 1024;
const VALUES_A_STATEMENT: usize = 8192;
/// A publish or an attempt that was under way at the deletion can still write rows. The app's own
/// row stays this long, so that those are found too.
const GRACE: Duration = Duration::from_secs(60);
const TABLES_BY_APP: [&str; 8] =
    ["circuits", "history", "replays", "totals", "tokens", "endpoints", "endpoint_urls", "sources"];

impl crate::Retention {
    /// Says whether there may be more to remove right away.
    pub async fn purge_deleted_apps(&self, owned: ShardSet, now: Timestamp) -> Result<bool> {
        let select =
            sql!("SELECT key, tenant_key, deleted_at FROM apps WHERE deleted_at IS NOT NULL");
        let read =
            |row: &mut Row| Ok((row.take::<AppKey>()?, row.take()?, row.take::<Timestamp>()?));
        let deleted = self.backend.read().await?.all(select, read).await?;
        for (app, tenant, deleted_at) in deleted.into_iter().filter(|(app, ..)| owned.has_app(*app))
        {
            let scope = LogScope::of_app(tenant, app);
            let keys = self.scanned_keys(&Scan::new("events", scope, EVENTS_A_STEP), None);
            let events: Vec<EventKey> = self.backend.read().await?.all(keys, Row::take).await?;
            if events.is_empty() && now < deleted_at + GRACE {
                continue;
            }
            if events.is_empty() && self.purge_inbox(app).await? {
                return Ok(true);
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

impl crate::Shared {
    /// What a source has seen outlasts its events. Says whether there was any of it.
    async fn purge_inbox(&self, app: AppKey) -> Result<bool> {
        let mut session = self.backend.read().await?;
        let select = sql!("SELECT key FROM sources WHERE app_key = ?", app);
        let sources: Vec<SourceKey> = session.all(select, Row::take).await?;
        if sources.is_empty() {
            return Ok(false);
        }
        let some = |select: &str| {
            sql!(select)
                .then(sql!("WHERE source_key IN"))
                .list(&sources)
                .then(sql!("LIMIT ?", INBOX_ROWS_A_STEP))
        };
        // No index serves this, so it is kept out of the transaction.
        let events: Vec<EventKey> =
            session.all(some("SELECT event_key FROM inbox_keys"), Row::take).await?;
        drop(session);

        let mut tx = self.backend.begin().await?;
        let ages = sql!("DELETE FROM routed_ages WHERE (source_key, resource_id) IN")
            .subquery(some("SELECT source_key, resource_id FROM routed_ages"));
        let removed = tx.execute(ages).await?
            + delete_listed(&mut tx, "inbox_keys", "event_key", &events).await?;
        tx.commit().await.map(|()| removed > 0)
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
    delete_listed(tx, "events", "key", events).await?;
    let select = sql!("SELECT key FROM deliveries WHERE event_key IN").list(events);
    let deliveries: Vec<DeliveryKey> = tx.all(select, Row::take).await?;
    // In the order in which a result writes them, so that it can add none behind this.
    delete_listed(tx, "deliveries", "key", &deliveries).await?;
    for table in ["pending", "attempts"] {
        delete_listed(tx, table, "delivery_key", &deliveries).await?;
    }
    for table in ["inbox_keys", "bodies"] {
        delete_listed(tx, table, "event_key", events).await?;
    }
    Ok(())
}

async fn delete_listed(
    tx: &mut Session,
    table: &str,
    column: &str,
    values: &[impl Column],
) -> Result<u64> {
    let mut removed = 0;
    for values in values.chunks(VALUES_A_STATEMENT) {
        let delete = sql!(format!("DELETE FROM {table} WHERE {column} IN")).list(values);
        removed += tx.execute(delete).await?;
    }
    Ok(removed)
}
