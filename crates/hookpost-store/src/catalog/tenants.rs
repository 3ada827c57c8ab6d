//! Tenants.

use super::apps::{self, AppRow, AppSettings};
use super::changes::CatalogWriter;
use crate::backend::Connections;
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::sql::WritableRow;
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use hookpost_core::audit::{AuditAction, Author, changed_fields};
use hookpost_core::ids::{AppId, AppKey, Label, TenantId, TenantKey};
use hookpost_core::portal::PortalSettings;
use hookpost_core::quota::Quotas;
use hookpost_core::retention::RetentionPolicy;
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
    /// What users can change.
    pub settings: TenantSettings,
    /// The id of its alert app, unless that has been deleted.
    pub alert_app_id: Option<AppId>,
    /// When it was created.
    pub created_at: Timestamp,
}

writable_row! {
    /// The settings of a tenant that users can change.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct TenantSettings {
        /// Its display name, if it has one.
        pub name: Option<Label>,
        /// The app that receives alerts about its other apps, if it has one.
        pub alert_app: Option<AppKey> = "alert_app_key",
        /// The limits on its publishing.
        pub quotas: Quotas,
        /// How long its apps keep their events, unless they have their own policy.
        pub retention: RetentionPolicy,
        /// How its portal looks, and what that offers.
        pub portal: PortalSettings,
    }
}

impl TenantSettings {
    /// Returns the JSON names of the settings, apart from the portal's, that differ in `other`.
    fn differences(&self, other: &Self) -> Vec<&'static str> {
        let (own, new) = (self.quotas, other.quotas);
        changed_fields([
            ("name", self.name != other.name),
            ("alertAppId", self.alert_app != other.alert_app),
            ("publishRatePerSecond", own.publish_rate_per_second != new.publish_rate_per_second),
            ("maxPendingDeliveries", own.max_pending_deliveries != new.max_pending_deliveries),
            ("retention", self.retention.events != other.retention.events),
            ("bodyRetention", self.retention.bodies != other.retention.bodies),
        ])
    }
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
        settings: TenantSettings,
        created_at: Timestamp,
    }
}

row! {
    impl Tenant {
        key: TenantKey,
        id: TenantId,
        settings: TenantSettings,
        alert_app_id: Option<AppId> =
            "(SELECT id FROM apps WHERE key = alert_app_key AND deleted_at IS NULL)",
        created_at: Timestamp,
    }
}

fn record(action: AuditAction, tenant: TenantKey) -> AuditRecord {
    AuditRecord::new(action, Place::Tenant(tenant))
        .about_selected(sql!("SELECT id FROM tenants WHERE key = ?", tenant))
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
        settings: TenantSettings,
        alert_app_id: Option<AppId>,
        by: &Author,
    ) -> Result<Tenant> {
        let row = TenantRow { id, settings, created_at: by.at };
        let mut tx = self.writer.begin().await?;
        let key = tx.value(row.insert_into("tenants").then(sql!("RETURNING key"))).await?;
        tx.execute(record(AuditAction::TenantCreated, key).insert(by)).await?;
        if let Some(id) = alert_app_id {
            let app = AppRow::new(key, id, AppSettings::default(), by.at);
            let app: AppKey = tx.value(app.insert_into("apps").then(sql!("RETURNING key"))).await?;
            tx.execute(sql!("UPDATE tenants SET alert_app_key = ? WHERE key = ?", app, key))
                .await?;
            tx.execute(apps::record(AuditAction::AppCreated, app).insert(by)).await?;
        }
        let created = tx.one(select!(Tenant, "FROM tenants WHERE key = ?", key)).await?;
        tx.commit().await.map(|()| created)
    }

    /// Returns the tenant with this id.
    pub async fn get(&self, id: &TenantId) -> Result<Option<Tenant>> {
        self.db.read().await?.first(select!(Tenant, "FROM tenants WHERE id = ?", id)).await
    }

    /// Returns those of the tenants that exist, to fill a cache.
    pub async fn look_up(&self, ids: &[TenantId]) -> Result<HashMap<TenantId, Tenant>> {
        let select = select!(Tenant, "FROM tenants WHERE id IN").list(ids);
        let rows: Vec<Tenant> = self.db.read_for_cache().await?.all(select).await?;
        Ok(rows.into_iter().map(|tenant| (tenant.id.clone(), tenant)).collect())
    }

    /// Returns a page of all tenants.
    pub async fn list(&self, page: PageRequest) -> Result<Page<Tenant>> {
        let select = page.restrict(select!(Tenant, "FROM tenants WHERE TRUE"));
        let tenants: Vec<Tenant> = self.db.read().await?.all(select).await?;
        Ok(page.page(tenants, |tenant| tenant.key.0))
    }

    /// Reads the tenant, lets `edit` change its settings, and saves them, all in one transaction.
    /// Nothing changes if `edit` fails. Returns `None` if the tenant has been deleted.
    pub async fn edit<E: From<StoreError>>(
        &self,
        tenant: TenantKey,
        by: &Author,
        edit: impl FnOnce(&mut TenantSettings) -> Result<(), E>,
    ) -> Result<Option<Tenant>, E> {
        let select = select!(Tenant, "FROM tenants WHERE key = ?", tenant);
        let mut tx = self.writer.begin().await?;
        let Some(Tenant { settings: old, .. }) = tx.first(select.clone()).await? else {
            return Ok(None);
        };
        let mut new = old.clone();
        edit(&mut new)?;
        tx.execute(
            sql!("UPDATE tenants SET").then(new.assignment()).then(sql!("WHERE key = ?", tenant)),
        )
        .await?;
        for (action, fields) in [
            (AuditAction::TenantUpdated, old.differences(&new)),
            (AuditAction::PortalUpdated, old.portal.differences(&new.portal)),
        ] {
            if !fields.is_empty() {
                tx.execute(record(action, tenant).with_fields(&fields).insert(by)).await?;
            }
        }
        tx.execute(change_log::record(Change::Tenant(tenant))).await?;
        let edited = tx.first(select).await?;
        tx.commit().await?;
        Ok(edited)
    }

    /// Deletes the tenant with its apps, event types and tokens. Tokens that can access all tenants
    /// are kept. A large tenant is deleted in steps, and its own row goes last, so repeating a call
    /// that failed does the rest.
    pub async fn delete(&self, tenant: TenantKey, by: &Author) -> Result<()> {
        let now = by.at;
        let live_apps = sql!("tenant_key = ? AND deleted_at IS NULL", tenant);
        let deleted = || Change::TenantDeleted(tenant);
        self.writer.reduce("apps", live_apps, apps::mark_deleted(now), deleted()).await?;
        for (table, only) in [("tokens", ""), ("event_types", "AND shared = 0")] {
            self.writer
                .delete_most(table, sql!(format!("tenant_key = ? {only}"), tenant), deleted())
                .await?;
        }
        let mut tx = self.writer.begin().await?;
        tx.execute(apps::mark_deleted(now).then(sql!("AND tenant_key = ?", tenant))).await?;
        tx.execute(record(AuditAction::TenantDeleted, tenant).insert(by)).await?;
        if tx
            .execute(sql!("DELETE FROM event_types WHERE tenant_key = ? AND shared = 1", tenant))
            .await?
            > 0
        {
            tx.execute(change_log::record(Change::SharedEventTypes)).await?;
        }
        tx.execute(sql!("DELETE FROM tenants WHERE key = ?", tenant)).await?;
        tx.execute(change_log::record(deleted())).await?;
        tx.commit().await
    }
}
