//! Svix's applications, which are apps.

use super::error::{Result, invalid};
use super::extract::{App, JsonBody, Path, Tenant};
use super::ids;
use super::paging::{Order, Page, Paging};
use super::query::{Query, invalid_parameter};
use crate::web::reply::{WithStatus, created};
use crate::web::state::{AppState, State};
use axum::Json;
use hookpost_core::ids::{AppId, Label, Uid};
use hookpost_core::labels::Metadata;
use hookpost_core::profile::Profile;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{AppScope, Developer, InTenant, Member, RequiredRole};
use hookpost_service::apps::{self, AppFields};
use hookpost_service::error::{Code, Error, ForField, Unless};
use hookpost_service::input::present;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

const PREFIX: &str = "app_";
const UNSUPPORTED_FILTERS: [&str; 2] =
    ["exclude_apps_with_no_endpoints", "exclude_apps_with_disabled_endpoints"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AppIn {
    #[serde(default, deserialize_with = "present")]
    name: Option<Option<Label>>,
    #[serde(default, deserialize_with = "present")]
    uid: Option<Option<Uid>>,
    #[serde(default, deserialize_with = "present")]
    metadata: Option<Option<Metadata>>,
    #[serde(default, deserialize_with = "present")]
    throttle_rate: Option<Option<NonZeroU16>>,
    #[serde(default, deserialize_with = "present")]
    rate_limit: Option<Option<NonZeroU16>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppOut {
    id: AppId,
    uid: Option<Uid>,
    name: String,
    metadata: Metadata,
    throttle_rate: Option<u16>,
    rate_limit: Option<u16>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl From<apps::App> for AppOut {
    fn from(app: apps::App) -> Self {
        let apps::App {
            app_id, name, uid, metadata, throttle_rate, created_at, updated_at, ..
        } = app;
        let name = name.map_or_else(|| app_id.to_string(), |name| name.to_string());
        Self {
            id: app_id,
            uid,
            name,
            metadata,
            throttle_rate,
            rate_limit: throttle_rate,
            created_at,
            updated_at,
        }
    }
}

/// Merges a field with the name that it had in the 1.x SDKs. A value wins over `null`.
pub fn either<T>(new: Option<Option<T>>, old: Option<Option<T>>) -> Option<Option<T>> {
    if matches!(new, Some(Some(_))) { new } else { old.or(new) }
}

impl AppIn {
    fn into_patch(self) -> Result<AppFields> {
        if self
            .name
            .as_ref()
            .is_some_and(|name| name.as_ref().is_none_or(|it| it.as_str().is_empty()))
        {
            return Err(invalid("name", "must not be empty"));
        }
        if self.uid.iter().flatten().any(|uid| uid.as_str().starts_with(PREFIX)) {
            return Err(invalid("uid", format_args!("must not begin with {PREFIX}, as ids do")));
        }
        Ok(AppFields {
            name: self.name,
            uid: self.uid,
            metadata: self.metadata,
            throttle_rate: either(self.throttle_rate, self.rate_limit)
                .map(|rate| rate.map(Into::into)),
            ..AppFields::default()
        })
    }

    /// Returns a `PATCH` that sets all of Svix's fields.
    fn into_replacement(self) -> Result<AppFields> {
        let mut fields = self.into_patch()?;
        fields.name.as_ref().ok_or_else(|| Error::missing("name"))?;
        fields.uid.get_or_insert_default();
        fields.metadata.get_or_insert_default();
        fields.throttle_rate.get_or_insert_default();
        Ok(fields)
    }
}

/// Endpoints that customers add in the portal get the same profile as those of this API.
async fn add(
    services: &AppState,
    tenant: InTenant<Developer>,
    fields: AppFields,
) -> Result<apps::App, Error> {
    let app_id = fields.app_id.clone().or_else(|| Some(ids::generate(PREFIX)));
    let default_profile = Some(Profile::SVIX.parse().ok());
    services
        .apps
        .create(&tenant.whole_tenant()?, AppFields { app_id, default_profile, ..fields })
        .await
}

/// Enters the app in the path. If it is missing and the request describes it, it is created first.
pub async fn enter_or_create<N: RequiredRole>(
    services: &AppState,
    tenant: &InTenant<N>,
    name: &str,
    described: Option<AppIn>,
) -> Result<AppScope<N>> {
    if let Some(described) = described {
        if described.uid.iter().flatten().all(|uid| uid.as_str() != name) {
            return Err(invalid("application.uid", "must be the app's uid in the path"));
        }
        if services.auth.try_enter_app(tenant, name).await?.is_none() {
            let adding = add(services, tenant.with_role()?, described.into_replacement()?);
            Box::pin(adding).await.unless(Code::Exists)?;
        }
    }
    Ok(services.auth.enter_app(tenant, name).await?)
}

pub async fn list(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    query: Query,
) -> Result<Json<Page<AppOut>>> {
    let (tenant, paging) = (tenant.whole_tenant()?, Paging::new(&query, Order::Ascending)?);
    for name in UNSUPPORTED_FILTERS {
        if query.flag(name, false)? {
            return Err(invalid_parameter(name, "is not supported; leave it out"));
        }
    }
    let found = services.apps.page(&tenant.inner().with_role()?, paging.request()).await?;
    let items = found.items.into_iter().map(|app| (app.cursor, app.into()));
    Ok(paging.page(items, found.next_cursor.is_none()))
}

pub async fn create(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    query: Query,
    JsonBody(new): JsonBody<AppIn>,
) -> Result<WithStatus<AppOut>> {
    let (gets_existing, fields) = (query.flag("get_if_exists", false)?, new.into_replacement()?);
    let uid = fields.uid.clone().flatten().filter(|_| gets_existing);
    let existing = async || match &uid {
        Some(uid) => services.auth.try_enter_app(&tenant, uid.as_str()).await,
        None => Ok(None),
    };
    let scope = match existing().await? {
        Some(scope) => scope,
        None => match add(&services, tenant.with_role()?, fields).await {
            Err(clash) if clash.code == Code::Exists => existing().await?.ok_or(clash)?,
            added => return Ok(created(added?.into())),
        },
    };
    Ok((StatusCode::OK, Json(services.apps.get(&scope.with_role()?).into())))
}

pub async fn get(services: State, App(scope): App<Member>) -> Json<AppOut> {
    Json(services.apps.get(&scope).into())
}

/// A new app takes its id or its uid from the path. A uid that is used in the path is not cleared.
/// Otherwise the same request would create another app each time.
pub async fn put(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    path: Path,
    JsonBody(new): JsonBody<AppIn>,
) -> Result<WithStatus<AppOut>> {
    let (name, mut fields) = (path.get("app"), new.into_replacement()?);
    let Some(scope) = services.auth.try_enter_app(&tenant, name).await? else {
        if name.starts_with(PREFIX) {
            fields.app_id = Some(name.parse().for_field("id")?);
        } else if fields.uid == Some(None) {
            fields.uid = Some(Some(name.parse().for_field("uid")?));
        }
        return Ok(created(add(&services, tenant, fields).await?.into()));
    };
    fields.uid.take_if(|uid| uid.is_none() && scope.app().id.as_str() != name);
    Ok((StatusCode::OK, Json(services.apps.patch(&scope, fields).await?.into())))
}

pub async fn patch(
    services: State,
    App(scope): App<Developer>,
    JsonBody(patch): JsonBody<AppIn>,
) -> Result<Json<AppOut>> {
    Ok(Json(services.apps.patch(&scope, patch.into_patch()?).await?.into()))
}

pub async fn delete(services: State, App(scope): App<Developer>) -> Result<StatusCode> {
    services.apps.delete(&scope).await?;
    Ok(StatusCode::NO_CONTENT)
}
