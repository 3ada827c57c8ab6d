//! Removes the data of a tenant's deleted apps, a page of apps at a time: first each app's
//! deliveries and events, and then everything else together with the apps' own rows. Every step is
//! limited by its rows, however many endpoints an event had.

use super::other_tables::{self, ExpiryRule};
use crate::backend::{Connections, LogIndex};
use crate::error::Result;
use crate::scan::{LogScope, Scan};
use crate::sql::Sql;
use hookpost_core::ids::{AppKey, TenantKey};
use hookpost_core::time::Timestamp;
use std::collections::VecDeque;
use std::time::Duration;

const APPS_PER_PAGE: usize = 128;
const ROWS_PER_STEP: usize = 256;
const BODY_BYTES_PER_STEP: usize = 2 << 20;
/// A publish or an attempt that was in progress at the deletion can still write rows. The app's own
/// row is kept for this long, so that those rows are found too.
const GRACE_PERIOD: Duration = Duration::from_secs(60);
const DELETED: &str = "FROM apps WHERE deleted_at IS NOT NULL";

row! {
    struct DeletedApp {
        key: AppKey,
        deleted_at: Timestamp,
    }
}

row! {
    struct StoredEvent {
        key: i64,
        body_len: usize,
    }
}

/// Something that is left to remove. The number is the last key that has been removed.
enum Task {
    Deliveries(AppKey, i64),
    Events(AppKey, i64),
    Rows(ExpiryRule),
}

/// The progress of one pass through a tenant's deleted apps. Starting a new pass loses no work.
pub struct PurgePass {
    tenant: TenantKey,
    /// The last app of the current page.
    last_app: AppKey,
    tasks: VecDeque<Task>,
    has_space_to_release: bool,
}

impl PurgePass {
    /// Starts a pass at the tenant's first deleted app.
    pub fn new(tenant: TenantKey) -> Self {
        Self { tenant, last_app: AppKey(0), tasks: VecDeque::new(), has_space_to_release: false }
    }
}

pub async fn tenants(db: &dyn Connections) -> Result<Vec<TenantKey>> {
    db.read().await?.values(Sql::select_distinct("tenant_key", DELETED)).await
}

/// Runs one step, and returns whether the pass has more.
pub async fn purge_step(
    db: &dyn Connections,
    log_index: &dyn LogIndex,
    pass: &mut PurgePass,
    now: Timestamp,
) -> Result<bool> {
    // It is cleared first, so that a failure on a full disk doesn't keep rows from being removed.
    if std::mem::take(&mut pass.has_space_to_release) {
        let mut tx = db.begin().await?;
        let has_more = tx.disk().release_space().await?;
        tx.commit().await?;
        pass.has_space_to_release = has_more;
        return Ok(true);
    }
    let tenant = pass.tenant;
    let next_keys = |table, app, after| {
        let scan = Scan::new(table, LogScope::of_app(tenant, app), ROWS_PER_STEP);
        log_index.select_keys(&Scan { above: Some(after), ..scan })
    };
    let (app, removed, after, tables) = match pass.tasks.front_mut() {
        None => return plan_next_page(db, pass, now).await,
        Some(Task::Rows(rule)) => {
            if !other_tables::prune_step(db, rule).await? {
                pass.tasks.pop_front();
            }
            return Ok(true);
        }
        Some(Task::Deliveries(app, after)) => {
            let keys =
                db.read_by_index().await?.values(next_keys("deliveries", *app, *after)).await?;
            let tables = vec![
                ("deliveries", "key"),
                ("pending", "delivery_key"),
                ("attempts", "delivery_key"),
                ("attempt_requests", "delivery_key"),
            ];
            (Some(*app), keys, after, tables)
        }
        Some(Task::Events(app, after)) => {
            let keys = first_events(db, next_keys("events", *app, *after)).await?;
            // A replay locks events before their app, so the app is not locked here.
            (
                None,
                keys,
                after,
                vec![("events", "key"), ("bodies", "event_key"), ("inbox_keys", "event_key")],
            )
        }
    };
    let Some(&last) = removed.last() else {
        pass.tasks.pop_front();
        return Ok(true);
    };
    let delete = |(table, key)| sql!(format!("DELETE FROM {table} WHERE {key} IN")).list(&removed);
    let mut tx = db.begin().await?;
    tx.run_locked(app, tables.into_iter().map(delete).collect()).await?;
    let has_space_to_release = tx.disk().release_space().await?;
    tx.commit().await?;
    (*after, pass.has_space_to_release) = (last, has_space_to_release);
    Ok(true)
}

/// Returns the first of these events, up to a limit on the size of their bodies.
async fn first_events(db: &dyn Connections, keys: Sql) -> Result<Vec<i64>> {
    let select = select!(StoredEvent, "FROM events WHERE key IN").subquery(keys);
    let events: Vec<StoredEvent> =
        db.read_by_index().await?.all(select.then(sql!("ORDER BY key"))).await?;
    let mut bytes = 0;
    let fitting = events.into_iter().take_while(|event| {
        bytes += event.body_len;
        bytes - event.body_len < BODY_BYTES_PER_STEP
    });
    Ok(fitting.map(|event| event.key).collect())
}

/// Returns false if the tenant has no further deleted apps.
async fn plan_next_page(
    db: &dyn Connections,
    pass: &mut PurgePass,
    now: Timestamp,
) -> Result<bool> {
    let from = format!("{DELETED} AND tenant_key = ? AND key > ? ORDER BY key LIMIT ?");
    let select = select!(DeletedApp, from, pass.tenant, pass.last_app, APPS_PER_PAGE);
    let apps: Vec<DeletedApp> = db.read().await?.all(select).await?;
    let Some(last) = apps.last() else { return Ok(false) };
    pass.last_app = last.key;
    for app in &apps {
        pass.tasks.extend([Task::Deliveries(app.key, 0), Task::Events(app.key, 0)]);
    }
    let settled = apps.iter().filter(|app| now >= app.deleted_at + GRACE_PERIOD);
    let settled: Vec<_> = settled.map(|app| app.key).collect();
    if !settled.is_empty() {
        pass.tasks.extend(rules(&settled).into_iter().map(Task::Rows));
    }
    Ok(true)
}

/// Selects all that these apps have outside the log. A row comes before those that it is found by.
fn rules(apps: &[AppKey]) -> Vec<ExpiryRule> {
    let rule = |table, key, condition| ExpiryRule { table, key, condition, locks: apps.to_vec() };
    let of_apps = || sql!("app_key IN").list(apps);
    let of_sources =
        || sql!("source_key IN").subquery(sql!("SELECT key FROM sources WHERE").then(of_apps()));
    // The index of `totals` begins with the quarter.
    let totals = sql!("quarter IN")
        .subquery(Sql::select_distinct("quarter", "FROM totals WHERE TRUE"))
        .then(sql!("AND").then(of_apps()));
    // `inbox_keys` has no index by source, so it is searched only if there is one.
    let inbox_keys = sql!("event_key >= (SELECT 0 FROM sources WHERE")
        .then(of_apps())
        .then(sql!("LIMIT 1) AND").then(of_sources()));
    let mut rules = vec![
        rule("inbox_keys", "name, source_key", inbox_keys),
        rule("routed_ages", other_tables::AGE_KEY, of_sources()),
        rule("source_requests", "key", of_sources()),
        rule("totals", "quarter, app_key", totals),
        rule("circuits", "app_key, name", of_apps()),
        rule("memberships", "user_key, tenant_key, app_key", of_apps()),
    ];
    let tables = ["replays", "tokens", "endpoints", "endpoint_urls", "sources"];
    rules.extend(tables.map(|table| rule(table, "key", of_apps())));
    rules.push(rule("apps", "key", sql!("key IN").list(apps)));
    rules
}
