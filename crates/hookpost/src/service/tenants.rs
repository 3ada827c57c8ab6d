use super::Service;
use super::access::AdminScope;
use super::input::{Input, List, Paging, present, unchanged};
use crate::clock;
use crate::error::{Code, OrExists, Result};
use hookpost_core::ids::{Label, TenantId};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewTenant {
    pub tenant_id: TenantId,
    pub name: Option<Label>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantPatch {
    /// Can't be changed.
    pub tenant_id: Option<TenantId>,
    #[serde(default, deserialize_with = "present")]
    pub name: Option<Option<Label>>,
}

impl Input for NewTenant {
    const READ_ONLY: &[&str] = &["createdAt"];
}

impl Input for TenantPatch {
    const READ_ONLY: &[&str] = NewTenant::READ_ONLY;
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    pub tenant_id: TenantId,
    pub name: Option<Label>,
    pub created_at: Timestamp,
}

impl From<hookpost_store::Tenant> for Tenant {
    fn from(tenant: hookpost_store::Tenant) -> Self {
        Self { tenant_id: tenant.id, name: tenant.name, created_at: tenant.created_at }
    }
}

impl Service {
    pub async fn create_tenant(&self, _: &AdminScope, new: NewTenant) -> Result<Tenant> {
        let created = self.store.create_tenant(new.tenant_id, new.name, clock::now()).await;
        created
            .map(Tenant::from)
            .or_exists("tenantId", "a tenant with this tenantId exists; choose another")
    }

    pub async fn tenants(&self, _: &AdminScope, paging: &Paging) -> Result<List<Tenant>> {
        Ok(self.store.tenants(paging.request()?).await?.into())
    }

    pub async fn tenant(&self, _: &AdminScope, id: &str) -> Result<Tenant> {
        self.find_tenant(id).await.map(Tenant::from)
    }

    pub async fn patch_tenant(
        &self,
        _: &AdminScope,
        id: &str,
        patch: TenantPatch,
    ) -> Result<Tenant> {
        let mut tenant = self.find_tenant(id).await?;
        unchanged("tenantId", patch.tenant_id.as_ref(), &tenant.id)?;
        if let Some(name) = patch.name {
            self.change(self.store.rename_tenant(tenant.key, name.as_ref())).await?;
            tenant.name = name;
        }
        Ok(tenant.into())
    }

    pub async fn delete_tenant(&self, _: &AdminScope, id: &str) -> Result<()> {
        let tenant = self.find_tenant(id).await?;
        self.change(self.store.delete_tenant(tenant.key, clock::now())).await?;
        self.start_jobs().await;
        Ok(())
    }

    pub(super) async fn find_tenant(&self, id: &str) -> Result<hookpost_store::Tenant> {
        let absent = || Code::NoTenant.because(format!("there is no tenant {id:.128}"));
        self.store.tenant(&id.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
    }
}
