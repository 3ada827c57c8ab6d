use super::access::{AppScope, Developer, TenantScope};
use super::input::{Input, List, Paging, present, unchanged};
use super::internal::guard_internal;
use super::{Service, new_id};
use crate::clock;
use crate::error::{Code, OrExists, Result};

use hookpost_core::ids::{AppId, Label};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppFields {
    /// Generated if absent. It can't be changed.
    pub app_id: Option<AppId>,
    #[serde(default, deserialize_with = "present")]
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

impl Service {
    pub async fn create_app(&self, tenant: &TenantScope, new: AppFields) -> Result<App> {
        let (id, name) = (new.app_id.unwrap_or_else(|| new_id("app")), new.name.flatten());
        let created = self.store.create_app(tenant.key(), &id, name.as_ref(), clock::now()).await;
        let created =
            created.or_exists("appId", "this tenant has an app with this appId; choose another")?;
        created
            .map(App::from)
            .ok_or_else(|| Code::NoTenant.because("the tenant has just been deleted"))
    }

    pub async fn apps(&self, tenant: &TenantScope, paging: &Paging) -> Result<List<App>> {
        Ok(self.store.apps(tenant.key(), paging.request()?).await?.into())
    }

    pub fn app(&self, scope: &AppScope<Developer>) -> App {
        scope.app().clone().into()
    }

    pub async fn patch_app(&self, scope: &AppScope<Developer>, patch: AppFields) -> Result<App> {
        let mut app = self.app(scope);
        unchanged("appId", patch.app_id.as_ref(), &app.app_id)?;
        if let Some(name) = patch.name {
            self.change(self.store.rename_app(scope.app().key, name.as_ref())).await?;
            app.name = name;
        }
        Ok(app)
    }

    pub async fn delete_app(&self, scope: &AppScope<Developer>) -> Result<()> {
        scope.endpoints().iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        self.change(self.store.delete_app(scope.app().key, clock::now())).await?;
        self.start_jobs().await;
        Ok(())
    }
}
