//! Finds tenants and apps by their ids, in the caches. It checks no permission.

use crate::error::Result;
use hookpost_core::ids::{AppPath, TenantId};
use hookpost_engine::{AppCache, Batcher, Cache, Handles, Missing};
use hookpost_store::{Tenant, TenantStore, UserAccess};
use std::sync::Arc;

const IDS_PER_QUERY: usize = 1000;

#[derive(Clone)]
pub struct Directory {
    pub apps: AppCache,
    tenants: Arc<Cache<TenantId, Tenant>>,
    lookups: Arc<Batcher<TenantId, Tenant>>,
}

impl Directory {
    pub fn new(store: TenantStore, engine: &Handles) -> Self {
        Self {
            apps: engine.apps.clone(),
            tenants: engine.catalog.cache(Missing::LookUpAgain),
            lookups: Batcher::new(store, IDS_PER_QUERY, |store, ids| async move {
                store.look_up(&ids).await
            }),
        }
    }

    pub async fn tenant(&self, id: &TenantId) -> Result<Option<Arc<Tenant>>> {
        Ok(self.tenants.get(id, || self.lookups.clone().get(None, id.clone())).await?)
    }

    /// Returns the membership of a whole tenant, if that exists.
    pub async fn tenant_access(&self, id: &TenantId) -> Result<Option<UserAccess>> {
        Ok(self.tenant(id).await?.map(|it| UserAccess { tenant: (it.key, id.clone()), app: None }))
    }

    /// Returns the membership of one app, if that exists.
    pub async fn app_access(&self, path: &AppPath) -> Result<Option<UserAccess>> {
        let Some(UserAccess { tenant, .. }) = self.tenant_access(&path.tenant).await? else {
            return Ok(None);
        };
        let entry = self.apps.get(tenant.0, &(&path.app).into()).await?;
        Ok(entry.map(|it| UserAccess { tenant, app: Some((it.app.key, it.app.id.clone())) }))
    }
}
