//! Apps. An app is one recipient of webhooks, usually one of the operator's customers.

use crate::access::{AppScope, Developer, TenantScope, guard_internal};
use crate::error::{Code, OrExists, Result};
use crate::input::{Input, List, Paging, present, unchanged};
use hookpost_core::ids::{AppId, Label};
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, Waker, clock, new_id};
use hookpost_store::AppStore;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The fields of an app to create or change.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppFields {
    /// The app's id. By default, one is generated. It can't be changed later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_id: Option<AppId>,
    /// A display name.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub name: Option<Option<Label>>,
}

impl Input for AppFields {
    const READ_ONLY: &[&str] = &["createdAt"];
}

/// One recipient of your webhooks, usually a customer.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct App {
    /// The app's id.
    pub app_id: AppId,
    /// A display name.
    pub name: Option<Label>,
    /// When it was created.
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
    /// Creates an app. It fails if the tenant already has one with that id.
    pub async fn create(&self, tenant: &TenantScope, new: AppFields) -> Result<App> {
        let (id, name) = (new.app_id.unwrap_or_else(|| new_id("app")), new.name.flatten());
        let created = self.apps.create(tenant.key(), &id, name.as_ref(), clock::now()).await;
        let created =
            created.or_exists("appId", "this tenant has an app with this appId; choose another")?;
        created
            .map(App::from)
            .ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    /// Lists the tenant's apps, newest first.
    pub async fn list(&self, tenant: &TenantScope, paging: &Paging) -> Result<List<App>> {
        Ok(self.apps.list(tenant.key(), paging.request()?).await?.into())
    }

    /// Returns the scope's app.
    pub fn get(&self, scope: &AppScope<Developer>) -> App {
        scope.app().clone().into()
    }

    /// Changes the app's name.
    pub async fn patch(&self, scope: &AppScope<Developer>, patch: AppFields) -> Result<App> {
        let mut app = self.get(scope);
        unchanged("appId", patch.app_id.as_ref(), &app.app_id)?;
        if let Some(name) = patch.name {
            self.catalog.apply(self.apps.rename(scope.app().key, name.as_ref())).await?;
            app.name = name;
        }
        Ok(app)
    }

    /// Deletes the app. Its records are removed in the background. Only an admin can delete an app
    /// that has an internal endpoint.
    pub async fn delete(&self, scope: &AppScope<Developer>) -> Result<()> {
        scope.endpoints().iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        self.catalog.apply(self.apps.delete(scope.app().key, clock::now())).await?;
        self.waker.bulk_work_added().await;
        Ok(())
    }
}
