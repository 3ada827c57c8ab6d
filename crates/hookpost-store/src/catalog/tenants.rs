use super::apps::delete_apps;
use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result};
use hookpost_core::ids::{AppId, AppKey, Label, TenantId, TenantKey};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tenant {
    pub key: TenantKey,
    pub id: TenantId,
    pub name: Option<Label>,
    pub alert_app_id: Option<AppId>,
    pub created_at: Timestamp,
}

/// What is absent stays as it is.
#[derive(Debug, Clone, Default)]
pub struct TenantChange {
    pub name: Option<Option<Label>>,
    pub alert_app: Option<Option<AppKey>>,
}

impl Tenant {
    fn select() -> Sql {
        sql!(
            "SELECT key, id, name, (SELECT id FROM apps WHERE key = alert_app_key AND deleted_at IS NULL),
                 created_at
             FROM tenants WHERE TRUE"
        )
    }

    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            id: row.take()?,
            name: row.take()?,
            alert_app_id: row.take()?,
            created_at: row.take()?,
        })
    }
}

impl crate::TenantStore {
    /// A new tenant has no apps, so its alert app is made with it.
    pub async fn create(
        &self,
        id: TenantId,
        name: Option<Label>,
        alert_app_id: Option<AppId>,
        now: Timestamp,
    ) -> Result<Tenant> {
        let insert = "INSERT INTO tenants (id, name, created_at) VALUES (?, ?, ?) RETURNING key";
        let mut tx = self.begin_change().await?;
        let key = tx.value(sql!(insert, id, name, now)).await?;
        if let Some(app_id) = &alert_app_id {
            let insert =
                "INSERT INTO apps (tenant_key, id, created_at) VALUES (?, ?, ?) RETURNING key";
            let app: AppKey = tx.value(sql!(insert, key, app_id, now)).await?;
            tx.execute(sql!("UPDATE tenants SET alert_app_key = ? WHERE key = ?", app, key))
                .await?;
        }
        tx.commit().await?;
        Ok(Tenant { key, id, name, alert_app_id, created_at: now })
    }

    pub async fn get(&self, id: &TenantId) -> Result<Option<Tenant>> {
        let select = Tenant::select().and("id = ?", Some(id));
        self.backend.read_urgently().await?.first(select, Tenant::read).await
    }

    pub async fn list(&self, page: PageRequest) -> Result<Page<Tenant>> {
        let select = page.cut(Tenant::select(), "key");
        let tenants = self.backend.read().await?.all(select, Tenant::read).await?;
        Ok(page.page(tenants, |tenant| tenant.key.0))
    }

    pub async fn update(&self, tenant: TenantKey, change: TenantChange) -> Result<bool> {
        let mut update = sql!("UPDATE tenants SET created_at = created_at");
        if let Some(name) = change.name {
            update = update.then(sql!(", name = ?", name));
        }
        if let Some(app) = change.alert_app {
            update = update.then(sql!(", alert_app_key = ?", app));
        }
        self.change(update.then(sql!("WHERE key = ?", tenant))).await
    }

    /// Its apps are deleted as if one by one. Its own tokens go with it, and those that reach all
    /// tenants stay.
    pub async fn delete(&self, tenant: TenantKey, now: Timestamp) -> Result<()> {
        let mut tx = self.begin_change().await?;
        tx.execute(delete_apps(now).and("tenant_key = ?", Some(tenant))).await?;
        tx.execute(sql!("DELETE FROM tenants WHERE key = ?", tenant)).await?;
        tx.commit().await
    }
}
