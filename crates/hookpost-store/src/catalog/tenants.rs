use super::apps::delete_apps;
use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result, Store};
use hookpost_core::ids::{Label, TenantId, TenantKey};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tenant {
    pub key: TenantKey,
    pub id: TenantId,
    pub name: Option<Label>,
    pub created_at: Timestamp,
}

impl Tenant {
    fn select() -> Sql {
        sql!("SELECT key, id, name, created_at FROM tenants WHERE TRUE")
    }

    fn read(row: &mut Row) -> Result<Self> {
        Ok(Self { key: row.take()?, id: row.take()?, name: row.take()?, created_at: row.take()? })
    }
}

impl Store {
    pub async fn create_tenant(
        &self,
        id: TenantId,
        name: Option<Label>,
        now: Timestamp,
    ) -> Result<Tenant> {
        let insert = "INSERT INTO tenants (id, name, created_at) VALUES (?, ?, ?) RETURNING key";
        let mut tx = self.begin_change().await?;
        let key = tx.value(sql!(insert, id, name, now)).await?;
        tx.commit().await?;
        Ok(Tenant { key, id, name, created_at: now })
    }

    pub async fn tenant(&self, id: &TenantId) -> Result<Option<Tenant>> {
        let select = Tenant::select().and("id = ?", Some(id));
        self.backend.read_urgently().await?.first(select, Tenant::read).await
    }

    pub async fn tenants(&self, page: PageRequest) -> Result<Page<Tenant>> {
        let select = page.cut(Tenant::select(), "key");
        let tenants = self.backend.read().await?.all(select, Tenant::read).await?;
        Ok(page.page(tenants, |tenant| tenant.key.0))
    }

    pub async fn rename_tenant(&self, tenant: TenantKey, name: Option<&Label>) -> Result<bool> {
        self.change(sql!("UPDATE tenants SET name = ? WHERE key = ?", name, tenant)).await
    }

    /// Its tokens go with it, and its apps are deleted as if one by one.
    pub async fn delete_tenant(&self, tenant: TenantKey, now: Timestamp) -> Result<()> {
        let mut tx = self.begin_change().await?;
        tx.execute(delete_apps(now).and("tenant_key = ?", Some(tenant))).await?;
        tx.execute(sql!("DELETE FROM tenants WHERE key = ?", tenant)).await?;
        tx.commit().await
    }
}
