//! Apps. Deleting an app only marks its row, and retention then removes its data in steps.

use super::changes::CatalogWriter;
use crate::backend::{Connections, Session};
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use crate::statements::installation::MARK_CHANGED;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::audit::{AuditAction, Author, changed_fields};
use hookpost_core::ids::{AppId, AppKey, Label, ProfileName, TenantKey, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::retention::RetentionPolicy;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// An app, which owns endpoints, sources and events.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct App {
    /// Its key in the store.
    pub key: AppKey,
    /// The tenant that it belongs to.
    pub tenant: TenantKey,
    /// The id that users see. It is unique within the tenant.
    pub id: AppId,
    /// What users can change.
    pub settings: AppSettings,
    /// How many times its circuits have been reset.
    pub circuit_resets: i64,
    /// When it was created.
    pub created_at: Timestamp,
    /// When its settings were last saved.
    pub updated_at: Timestamp,
}

writable_row! {
    /// The settings of an app that users can change.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct AppSettings {
        /// Its display name.
        pub name: Option<Label>,
        /// Another name by which it is found. No other app of the tenant has it, or has it as its id.
        pub uid: Option<Uid>,
        /// The operator's own keys and values.
        pub metadata: Metadata,
        /// The profile of a new endpoint that names none.
        pub default_profile: Option<ProfileName>,
        /// Svix's API stores and returns it. It limits nothing.
        pub throttle_rate: Option<u16>,
        /// The types that its customers may subscribe to, read and replay. `None` allows all.
        pub allowed_event_types: Option<AllowedTypes>,
        /// How long it keeps its events.
        pub retention: RetentionPolicy,
    }
}

impl AppSettings {
    /// Returns the JSON names of the settings that are different in `other`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        changed_fields([
            ("name", self.name != other.name),
            ("uid", self.uid != other.uid),
            ("metadata", self.metadata != other.metadata),
            ("defaultProfile", self.default_profile != other.default_profile),
            ("throttleRate", self.throttle_rate != other.throttle_rate),
            ("allowedEventTypes", self.allowed_event_types != other.allowed_event_types),
            ("retention", self.retention.events != other.retention.events),
            ("bodyRetention", self.retention.bodies != other.retention.bodies),
        ])
    }
}

/// Returns the record of something that happened to the app itself.
pub(super) fn record(action: AuditAction, app: AppKey) -> AuditRecord {
    AuditRecord::new(action, Place::App(app))
        .about_selected(sql!("SELECT id FROM apps WHERE key = ?", app))
}

writable_row! {
    pub struct AppRow {
        tenant: TenantKey = "tenant_key",
        id: AppId,
        settings: AppSettings,
        created_at: Timestamp,
        updated_at: Timestamp,
    }
}

impl AppRow {
    pub fn new(tenant: TenantKey, id: AppId, settings: AppSettings, now: Timestamp) -> Self {
        Self { tenant, id, settings, created_at: now, updated_at: now }
    }
}

row! {
    struct StoredApp {
        key: AppKey,
        row: AppRow,
        circuit_resets: i64,
    }
}

row! {
    struct CountedApp {
        app: StoredApp,
        endpoint_count: usize,
    }
}

impl From<StoredApp> for App {
    fn from(StoredApp { key, row, circuit_resets }: StoredApp) -> Self {
        let AppRow { tenant, id, settings, created_at, updated_at } = row;
        Self { key, tenant, id, settings, circuit_resets, created_at, updated_at }
    }
}

/// Returns the apps that are not deleted and that match `conditions`, which start with `AND`.
pub async fn find(session: &mut Session, conditions: Sql) -> Result<Vec<App>> {
    let select = select!(StoredApp, "FROM apps WHERE deleted_at IS NULL").then(conditions);
    Ok(session.all::<StoredApp>(select).await?.into_iter().map(App::from).collect())
}

/// Returns an update that marks apps as deleted. The caller adds the conditions that select them.
pub(super) fn mark_deleted(now: Timestamp) -> Sql {
    sql!(format!("UPDATE apps SET deleted_at = ?, {MARK_CHANGED} WHERE deleted_at IS NULL"), now)
}

/// Fails with [`Exists`](StoreError::Exists) if the app's id is the uid of another, or the reverse.
/// The unique indexes find the other clashes.
async fn check_names(session: &mut Session, app: &App) -> Result<()> {
    let clash = |column: &str, name: Option<Uid>| {
        let select = format!(
            "EXISTS (SELECT 1 FROM apps
                WHERE tenant_key = ? AND {column} = ? AND key <> ? AND deleted_at IS NULL)"
        );
        sql!(select, app.tenant, name, app.key)
    };
    let select = (sql!("SELECT").then(clash("uid", Some((&app.id).into()))))
        .then(sql!("OR").then(clash("id", app.settings.uid.clone())));
    if session.value(select).await? { Err(StoreError::Exists) } else { Ok(()) }
}

/// Creates, reads, changes and deletes apps.
#[derive(Clone)]
pub struct AppStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl AppStore {
    /// Creates an app. Returns `None` if the tenant has been deleted, and fails with
    /// [`Exists`](crate::StoreError::Exists) if its id or its uid is taken.
    pub async fn create(
        &self,
        tenant: TenantKey,
        id: &AppId,
        settings: AppSettings,
        by: &Author,
    ) -> Result<Option<App>> {
        let insert = AppRow::new(tenant, id.clone(), settings, by.at)
            .insert_where("apps")
            .then(sql!("AND EXISTS (SELECT 1 FROM tenants WHERE key = ?)", tenant))
            .then(StoredApp::returning());
        let mut tx = self.writer.begin().await?;
        let Some(created) = tx.first::<StoredApp>(insert).await?.map(App::from) else {
            return Ok(None);
        };
        check_names(&mut tx, &created).await?;
        tx.execute(record(AuditAction::AppCreated, created.key).insert(by)).await?;
        tx.commit().await.map(|()| Some(created))
    }

    /// Returns the tenant's app with this id.
    pub async fn get(&self, tenant: TenantKey, id: &AppId) -> Result<Option<App>> {
        let conditions = sql!("AND tenant_key = ? AND id = ?", tenant, id);
        Ok(find(&mut self.db.read().await?, conditions).await?.pop())
    }

    /// Returns those of the apps that exist, each with its number of endpoints, to fill a cache.
    /// Each name is an id or a uid. `names` must not be empty.
    pub async fn look_up(
        &self,
        names: &[(TenantKey, Uid)],
    ) -> Result<HashMap<(TenantKey, Uid), (App, usize)>> {
        let by = |column: &str| {
            select!(CountedApp, "FROM")
                .values_table(names.iter().map(|(tenant, name)| sql!("?, ?", tenant, name)))
                .then(sql!(format!(
                    "CROSS JOIN apps WHERE tenant_key = column1 AND {column} = column2"
                )))
                .then(sql!("AND deleted_at IS NULL"))
        };
        let select = by("id").then(sql!("UNION ALL")).then(by("uid"));
        let rows: Vec<CountedApp> = self.db.read_for_cache().await?.all(select).await?;
        let mut found = HashMap::new();
        for CountedApp { app, endpoint_count } in rows {
            let app = App::from(app);
            for name in app.settings.uid.clone().into_iter().chain([(&app.id).into()]) {
                found.insert((app.tenant, name), (app.clone(), endpoint_count));
            }
        }
        Ok(found)
    }

    /// Returns those of the apps that have not been deleted.
    pub async fn by_key(&self, keys: &[AppKey]) -> Result<Vec<App>> {
        find(&mut self.db.read().await?, sql!("AND key IN").list(keys)).await
    }

    /// Returns a page of the tenant's apps, or of `only` these.
    pub async fn list(
        &self,
        tenant: TenantKey,
        only: Option<Vec<AppKey>>,
        page: PageRequest,
    ) -> Result<Page<App>> {
        let only = only.map(|keys| sql!("AND key IN").list(keys)).unwrap_or_default();
        let conditions = page.restrict(sql!("AND tenant_key = ?", tenant).then(only));
        let apps = find(&mut self.db.read().await?, conditions).await?;
        Ok(page.page(apps, |app| app.key.0))
    }

    /// Reads the app, lets `edit` change its settings, and saves them, all in one transaction.
    /// Returns `None` if the app has been deleted, and fails with
    /// [`Exists`](crate::StoreError::Exists) if its uid is taken.
    pub async fn edit<E: From<StoreError>>(
        &self,
        app: AppKey,
        by: &Author,
        edit: impl FnOnce(&mut AppSettings) -> Result<(), E>,
    ) -> Result<Option<App>, E> {
        let mut tx = self.writer.begin().await?;
        let Some(mut app) = find(&mut tx, sql!("AND key = ?", app)).await?.pop() else {
            return Ok(None);
        };
        let before = app.settings.clone();
        edit(&mut app.settings)?;
        app.updated_at = by.at;
        check_names(&mut tx, &app).await?;
        let update = sql!(format!("UPDATE apps SET {MARK_CHANGED}, updated_at = ?,"), by.at)
            .then(app.settings.assignment())
            .then(sql!("WHERE key = ?", app.key));
        tx.execute(update).await?;
        let fields = before.differences(&app.settings);
        tx.execute(record(AuditAction::AppUpdated, app.key).with_fields(&fields).insert(by))
            .await?;
        tx.commit().await?;
        Ok(Some(app))
    }

    /// Hides the app and revokes its tokens, in steps if there are many. Its data is removed
    /// later, by [`Retention::purge_deleted_apps`](crate::Retention::purge_deleted_apps).
    pub async fn delete(&self, app: AppKey, by: &Author) -> Result<()> {
        self.writer
            .delete_most("tokens", sql!("app_key = ?", app), Change::AppDeleted(app))
            .await?;
        let mut tx = self.writer.begin().await?;
        tx.execute(record(AuditAction::AppDeleted, app).insert(by)).await?;
        tx.execute(leave_tenant_totals(app)).await?;
        tx.execute(mark_deleted(by.at).then(sql!("AND key = ?", app))).await?;
        tx.execute(sql!("DELETE FROM tokens WHERE app_key = ?", app)).await?;
        tx.execute(change_log::record(Change::AppDeleted(app))).await?;
        tx.commit().await
    }
}

/// Takes an app's attempts out of its tenant's totals, because its log is no longer shown.
fn leave_tenant_totals(app: AppKey) -> Sql {
    let update = "UPDATE tenant_totals AS s SET succeeded = s.succeeded - t.succeeded,
            failed = s.failed - t.failed, duration_ms = s.duration_ms - t.duration_ms
        FROM totals t WHERE s.quarter = t.quarter AND t.app_key = ?
            AND s.succeeded >= t.succeeded AND s.failed >= t.failed
            AND s.tenant_key = (SELECT tenant_key FROM apps WHERE key = ? AND deleted_at IS NULL)
            AND t.quarter IN";
    // The indexes of both tables begin with the quarter.
    sql!(update, app, app)
        .subquery(Sql::select_distinct("quarter", "FROM tenant_totals WHERE TRUE"))
}
