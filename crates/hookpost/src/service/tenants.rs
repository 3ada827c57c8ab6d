use super::Service;
use super::access::{AdminScope, Caller};
use super::input::{Input, List, Paging, present, unchanged};
use crate::clock;
use crate::error::{Code, OrExists, Result};
use hookpost_core::access::Reach;
use hookpost_core::ids::{AppId, Label, TenantId};
use hookpost_core::time::Timestamp;
use hookpost_store::{Home, TenantChange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewTenant {
    pub tenant_id: TenantId,
    pub name: Option<Label>,
    /// The app that receives the tenant's alerts. It is made with the tenant.
    pub alert_app_id: Option<AppId>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantPatch {
    /// Can't be changed.
    pub tenant_id: Option<TenantId>,
    #[serde(default, deserialize_with = "present")]
    pub name: Option<Option<Label>>,
    /// One of the tenant's apps, which then receives its alerts.
    #[serde(default, deserialize_with = "present")]
    pub alert_app_id: Option<Option<AppId>>,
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
    /// The app that receives the tenant's alerts.
    pub alert_app_id: Option<AppId>,
    pub created_at: Timestamp,
}

impl From<hookpost_store::Tenant> for Tenant {
    fn from(tenant: hookpost_store::Tenant) -> Self {
        Self {
            tenant_id: tenant.id,
            name: tenant.name,
            alert_app_id: tenant.alert_app_id,
            created_at: tenant.created_at,
        }
    }
}

impl Service {
    pub async fn create_tenant(&self, _: &AdminScope, new: NewTenant) -> Result<Tenant> {
        let created =
            self.store.create_tenant(new.tenant_id, new.name, new.alert_app_id, clock::now()).await;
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

    /// The tenant, if it exists and the caller reaches all of it.
    pub async fn home(&self, caller: &Caller, id: &str) -> Result<Option<Home>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let Some(tenant) = self.directory.tenant(&id).await? else { return Ok(None) };
        let is_reached = caller.grant.reach.includes(&Reach::Tenants(vec![tenant.key]));
        Ok(is_reached.then(|| Home {
            tenant_id: id,
            tenant_name: tenant.name.clone(),
            app_id: None,
        }))
    }

    pub async fn patch_tenant(
        &self,
        _: &AdminScope,
        id: &str,
        patch: TenantPatch,
    ) -> Result<Tenant> {
        let tenant = self.find_tenant(id).await?;
        unchanged("tenantId", patch.tenant_id.as_ref(), &tenant.id)?;
        let alert_app = match &patch.alert_app_id {
            Some(Some(app_id)) => {
                let absent = || {
                    Code::NoApp
                        .because(format!("this tenant has no app {app_id}; create it first"))
                        .at("alertAppId")
                };
                Some(Some(self.store.app(tenant.key, app_id).await?.ok_or_else(absent)?.key))
            }
            Some(None) => Some(None),
            None => None,
        };
        let change = TenantChange { name: patch.name, alert_app };
        self.change(self.store.change_tenant(tenant.key, change)).await?;
        self.find_tenant(id).await.map(Tenant::from)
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
