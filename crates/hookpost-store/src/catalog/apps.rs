use super::changes::CHANGED_NOW;
use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result};
use hookpost_core::ids::{AppId, AppKey, Label, TenantKey};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct App {
    pub key: AppKey,
    pub tenant: TenantKey,
    pub id: AppId,
    pub name: Option<Label>,
    /// How often a person has reset its circuits.
    pub circuit_resets: i64,
    pub created_at: Timestamp,
}

const COLUMNS: &str = "key, tenant_key, id, name, circuit_resets, created_at";

impl App {
    pub(crate) fn select() -> Sql {
        sql!(format!("SELECT {COLUMNS} FROM apps WHERE deleted_at IS NULL"))
    }

    pub(crate) fn read(row: &mut Row) -> Result<Self> {
        Ok(Self {
            key: row.take()?,
            tenant: row.take()?,
            id: row.take()?,
            name: row.take()?,
            circuit_resets: row.take()?,
            created_at: row.take()?,
        })
    }
}

/// Only marks them. [`Store::purge_step`] removes their data.
pub(super) fn delete_apps(now: Timestamp) -> Sql {
    sql!(format!("UPDATE apps SET deleted_at = ?, {CHANGED_NOW} WHERE deleted_at IS NULL"), now)
}

impl crate::AppStore {
    /// Gives nothing if the tenant is gone.
    pub async fn create(
        &self,
        tenant: TenantKey,
        id: &AppId,
        name: Option<&Label>,
        now: Timestamp,
    ) -> Result<Option<App>> {
        let insert = format!(
            "INSERT INTO apps (tenant_key, id, name, created_at)
             SELECT key, ?, ?, ? FROM tenants WHERE key = ? RETURNING {COLUMNS}"
        );
        let mut tx = self.begin_change().await?;
        let app = tx.first(sql!(insert, id, name, now, tenant), App::read).await?;
        tx.commit().await?;
        Ok(app)
    }

    pub async fn get(&self, tenant: TenantKey, id: &AppId) -> Result<Option<App>> {
        let select = App::select().then(sql!("AND tenant_key = ? AND id = ?", tenant, id));
        self.backend.read_urgently().await?.first(select, App::read).await
    }

    pub async fn list(&self, tenant: TenantKey, page: PageRequest) -> Result<Page<App>> {
        let select = page.cut(App::select().and("tenant_key = ?", Some(tenant)), "key");
        let apps = self.backend.read().await?.all(select, App::read).await?;
        Ok(page.page(apps, |app| app.key.0))
    }

    pub async fn rename(&self, app: AppKey, name: Option<&Label>) -> Result<bool> {
        let update = format!("UPDATE apps SET name = ?, {CHANGED_NOW} WHERE key = ?");
        self.change(sql!(update, name, app)).await
    }

    pub async fn delete(&self, app: AppKey, now: Timestamp) -> Result<()> {
        let mut tx = self.begin_change().await?;
        tx.execute(delete_apps(now).and("key = ?", Some(app))).await?;
        tx.execute(sql!("DELETE FROM tokens WHERE app_key = ?", app)).await?;
        tx.commit().await
    }
}
