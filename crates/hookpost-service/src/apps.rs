use crate::access::guard_internal;
use crate::access::{AppScope, Developer, TenantScope};
use crate::error::{Code, OrExists, Result};
use crate::input::{Input, List, Paging, present, unchanged};
use hookpost_engine::CatalogSync;
use hookpost_engine::Waker;
use hookpost_engine::clock;
use hookpost_engine::new_id;
use hookpost_store::AppStore;

use hookpost_core::ids::{AppId, Label};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppFields {
    /// Generated if absent. It can't be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
}

impl Input for AppFields {
    const READ_ONLY: &[&str] = &["createdAt"];
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    pub app_id: AppId,
    pub name: Option<Label>,
    pub created_at: Timestamp,
}

impl From<hookpost_store::App> for App {
    fn from(app: hookpost_store::App) -> Self {
        Self { app_id: app.id, name: app.name, created_at: app.created_at }
    }
}

/// Manages apps.
pub struct Apps {
    pub(crate) apps: AppStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
}

impl Apps {
    pub async fn create(&self, tenant: &TenantScope, new: AppFields) -> Result<App> {
        let (id, name) = (new.app_id.unwrap_or_else(|| new_id("app")), new.name.flatten());
        let created = self.apps.create(tenant.key(), &id, name.as_ref(), clock::now()).await;
        let created =
            created.or_exists("appId", "this tenant has an app with this appId; choose another")?;
        created
            .map(App::from)
            .ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    pub async fn list(&self, tenant: &TenantScope, paging: &Paging) -> Result<List<App>> {
        Ok(self.apps.list(tenant.key(), paging.request()?).await?.into())
    }

    pub fn get(&self, scope: &AppScope<Developer>) -> App {
        scope.app().clone().into()
    }

    pub async fn patch(&self, scope: &AppScope<Developer>, patch: AppFields) -> Result<App> {
        let mut app = self.get(scope);
        unchanged("appId", patch.app_id.as_ref(), &app.app_id)?;
        if let Some(name) = patch.name {
            self.catalog.apply(self.apps.rename(scope.app().key, name.as_ref())).await?;
            app.name = name;
        }
        Ok(app)
    }

    pub async fn delete(&self, scope: &AppScope<Developer>) -> Result<()> {
        scope.endpoints().iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        self.catalog.apply(self.apps.delete(scope.app().key, clock::now())).await?;
        self.waker.bulk_work_added().await;
        Ok(())
    }
}
