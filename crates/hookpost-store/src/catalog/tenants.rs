//! Tenants.

use super::apps::{self, AppRow, AppSettings};
use super::changes::CatalogWriter;
use crate::backend::Connections;
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::sql::WritableRow;
use crate::statements::change_log::{self, Change};
use hookpost_core::ids::{AppId, AppKey, Label, TenantId, TenantKey};
use hookpost_core::quota::Quotas;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// A tenant, which owns apps and event types.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tenant {
    /// Its key in the store.
    pub key: TenantKey,
    /// The id that users see.
    pub id: TenantId,
    /// Its display name, if it has one.
    pub name: Option<Label>,
    /// The app that receives alerts about its other apps, if it has one.
    pub alert_app_id: Option<AppId>,
    /// The limits on its publishing.
    pub quotas: Quotas,
    /// When it was created.
    pub created_at: Timestamp,
}

/// A change to a tenant. `None` leaves a setting as it is, and `Some(None)` removes it.
#[derive(Debug, Clone, Default)]
pub struct TenantChange {
    /// The new display name.
    pub name: Option<Option<Label>>,
    /// The new alert app.
    pub alert_app: Option<Option<AppKey>>,
    /// The new quota on its rate.
    pub publish_rate_per_second: Option<Option<u32>>,
    /// The new quota on its backlog.
    pub max_pending_deliveries: Option<Option<u32>>,
}

writable_row! {
    impl Quotas {
        publish_rate_per_second: Option<u32>,
        max_pending_deliveries: Option<u32>,
    }
}

writable_row! {
    struct TenantRow {
        id: TenantId,
        name: Option<Label>,
        quotas: Quotas,
        created_at: Timestamp,
    }
}

row! {
    struct StoredTenant {
        key: TenantKey,
        row: TenantRow,
        alert_app_id: Option<AppId> =
            "(SELECT id FROM apps WHERE key = alert_app_key AND deleted_at IS NULL)",
    }
}

impl From<StoredTenant> for Tenant {
    fn from(StoredTenant { key, row, alert_app_id }: StoredTenant) -> Self {
        let TenantRow { id, name, quotas, created_at } = row;
        Self { key, id, name, alert_app_id, quotas, created_at }
    }
}

/// Creates, reads, changes and deletes tenants.
#[derive(Clone)]
pub struct TenantStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl TenantStore {
    /// Creates a tenant, and also its alert app if `alert_app_id` is given. Fails with
    /// [`Exists`](crate::StoreError::Exists) if the id is taken.
    pub async fn create(
        &self,
        id: TenantId,
        name: Option<Label>,
        alert_app_id: Option<AppId>,
        quotas: Quotas,
        now: Timestamp,
    ) -> Result<Tenant> {
        let row = TenantRow { id, name, quotas, created_at: now };
        let mut tx = self.writer.begin().await?;
        let key = tx.value(row.insert_into("tenants").then(sql!("RETURNING key"))).await?;
        if let Some(id) = alert_app_id.clone() {
            let app = AppRow::new(key, id, AppSettings::default(), now);
            let app: AppKey = tx.value(app.insert_into("apps").then(sql!("RETURNING key"))).await?;
            tx.execute(sql!("UPDATE tenants SET alert_app_key = ? WHERE key = ?", app, key))
                .await?;
        }
        tx.commit().await?;
        Ok(StoredTenant { key, row, alert_app_id }.into())
    }

    /// Returns the tenant with this id.
    pub async fn get(&self, id: &TenantId) -> Result<Option<Tenant>> {
        let select = select!(StoredTenant, "FROM tenants WHERE id = ?", id);
        let found = self.db.read().await?.first::<StoredTenant>(select).await?;
        Ok(found.map(Tenant::from))
    }

    /// Returns those of the tenants that exist, to fill a cache.
    pub async fn look_up(&self, ids: &[TenantId]) -> Result<HashMap<TenantId, Tenant>> {
        let select = select!(StoredTenant, "FROM tenants WHERE id IN").list(ids);
        let rows: Vec<StoredTenant> = self.db.read_for_cache().await?.all(select).await?;
        Ok(rows.into_iter().map(|stored| (stored.row.id.clone(), stored.into())).collect())
    }

    /// Returns a page of all tenants.
    pub async fn list(&self, page: PageRequest) -> Result<Page<Tenant>> {
        let select = page.restrict(select!(StoredTenant, "FROM tenants WHERE TRUE"));
        let tenants: Vec<StoredTenant> = self.db.read().await?.all(select).await?;
        Ok(page.page(tenants, |tenant| tenant.key.0).map(Tenant::from))
    }

    /// Applies the change. Returns whether the tenant was found.
    pub async fn update(&self, tenant: TenantKey, change: TenantChange) -> Result<bool> {
        // The first assignment keeps the statement valid when the change is empty.
        let mut update = sql!("UPDATE tenants SET created_at = created_at");
        if let Some(name) = change.name {
            update = update.then(sql!(", name = ?", name));
        }
        if let Some(app) = change.alert_app {
            update = update.then(sql!(", alert_app_key = ?", app));
        }
        if let Some(rate) = change.publish_rate_per_second {
            update = update.then(sql!(", publish_rate_per_second = ?", rate));
        }
        if let Some(count) = change.max_pending_deliveries {
            update = update.then(sql!(", max_pending_deliveries = ?", count));
        }
        let update = update.then(sql!("WHERE key = ?", tenant));
        self.writer.execute(update, Some(Change::Tenant(tenant))).await
    }

    /// Deletes the tenant with its apps, event types and tokens. Tokens that can access all tenants
    /// are kept. A large tenant is deleted in steps, and its own row goes last, so repeating a call
    /// that failed does the rest.
    pub async fn delete(&self, tenant: TenantKey, now: Timestamp) -> Result<()> {
        let live_apps = sql!("tenant_key = ? AND deleted_at IS NULL", tenant);
        let deleted = || Change::TenantDeleted(tenant);
        self.writer.reduce("apps", live_apps, apps::mark_deleted(now), deleted()).await?;
        for table in ["tokens", "event_types"] {
            self.writer.delete_most(table, sql!("tenant_key = ?", tenant), deleted()).await?;
        }
        let mut tx = self.writer.begin().await?;
        tx.execute(apps::mark_deleted(now).then(sql!("AND tenant_key = ?", tenant))).await?;
        tx.execute(sql!("DELETE FROM tenants WHERE key = ?", tenant)).await?;
        tx.execute(change_log::record(deleted())).await?;
        tx.commit().await
    }
}
