use crate::access::Authenticator;
use crate::access::{AdminScope, Caller};
use crate::error::{Code, OrExists, Result};
use crate::input::{Input, List, Paging, present, unchanged};
use hookpost_core::access::AccessScope;
use hookpost_core::ids::{AppId, Label, TenantId};
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::Waker;
use hookpost_engine::clock;
use hookpost_store::AppStore;
use hookpost_store::TenantStore;
use hookpost_store::{AccessibleTenant, TenantChange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewTenant {
    pub tenant_id: TenantId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Label>,
    /// The app that receives the tenant's alerts. It is made with the tenant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert_app_id: Option<AppId>,
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TenantPatch {
    /// Can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant_id: Option<TenantId>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
    /// One of the tenant's apps, which then receives its alerts.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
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

/// Manages tenants.
pub struct Tenants {
    pub(crate) tenants: TenantStore,
    pub(crate) apps: AppStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) auth: Authenticator,
}

impl Tenants {
    pub async fn create(&self, _: &AdminScope, new: NewTenant) -> Result<Tenant> {
        let created =
            self.tenants.create(new.tenant_id, new.name, new.alert_app_id, clock::now()).await;
        created
            .map(Tenant::from)
            .or_exists("tenantId", "a tenant with this tenantId exists; choose another")
    }

    pub async fn list(&self, _: &AdminScope, paging: &Paging) -> Result<List<Tenant>> {
        Ok(self.tenants.list(paging.request()?).await?.into())
    }

    pub async fn get(&self, _: &AdminScope, id: &str) -> Result<Tenant> {
        self.find_tenant(id).await.map(Tenant::from)
    }

    /// The tenant, if it exists and the caller reaches all of it.
    pub async fn accessible(&self, caller: &Caller, id: &str) -> Result<Option<AccessibleTenant>> {
        let Ok(id) = id.parse() else { return Ok(None) };
        let Some(tenant) = self.auth.tenant(&id).await? else { return Ok(None) };
        let is_reached = caller.grant.scope.includes(&AccessScope::Tenants(vec![tenant.key]));
        Ok(is_reached.then(|| AccessibleTenant {
            tenant_id: id,
            tenant_name: tenant.name.clone(),
            app_id: None,
        }))
    }

    pub async fn patch(&self, _: &AdminScope, id: &str, patch: TenantPatch) -> Result<Tenant> {
        let tenant = self.find_tenant(id).await?;
        unchanged("tenantId", patch.tenant_id.as_ref(), &tenant.id)?;
        let alert_app = match &patch.alert_app_id {
            Some(Some(app_id)) => {
                let absent = || {
                    Code::NoApp
                        .error(format!("this tenant has no app {app_id}; create it first"))
                        .at("alertAppId")
                };
                Some(Some(self.apps.get(tenant.key, app_id).await?.ok_or_else(absent)?.key))
            }
            Some(None) => Some(None),
            None => None,
        };
        let change = TenantChange { name: patch.name, alert_app };
        self.catalog.apply(self.tenants.update(tenant.key, change)).await?;
        self.find_tenant(id).await.map(Tenant::from)
    }

    pub async fn delete(&self, _: &AdminScope, id: &str) -> Result<()> {
        let tenant = self.find_tenant(id).await?;
        self.catalog.apply(self.tenants.delete(tenant.key, clock::now())).await?;
        self.waker.bulk_work_added().await;
        Ok(())
    }

    async fn find_tenant(&self, id: &str) -> Result<hookpost_store::Tenant> {
        let absent = || Code::NoTenant.error(format!("there is no tenant {id:.128}"));
        self.tenants.get(&id.parse().map_err(|_| absent())?).await?.ok_or_else(absent)
    }
}
