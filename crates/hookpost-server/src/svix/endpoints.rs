//! Svix's endpoints. A request changes only the settings that Svix has.

use super::apps::either;
use super::endpoint_secrets::signing_secret;
use super::error::{Result, invalid};
use super::extract::{App, JsonBody, Path, Tenant};
use super::ids;
use super::paging::{Order, Page, Paging};
use super::query::Query;
use crate::web::reply::{WithStatus, created};
use crate::web::state::{AppState, State};
use axum::Json;
use hookpost_core::access::Role;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::{EndpointStatus, TypePattern};
use hookpost_core::ids::{EndpointId, Label, Uid};
use hookpost_core::labels::{Metadata, NameSet};
use hookpost_core::profile::Profile;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{AppScope, InTenant, Portal, Reader};
use hookpost_service::endpoints::{EndpointFields, EndpointView, HeaderValues};
use hookpost_service::error::{Code, Error, ForField, Unless};
use hookpost_service::input::present;
use http::StatusCode;
use serde::{Deserialize, Serialize};

/// Svix disables an endpoint that has failed for 120 hours.
const DISABLE_AFTER_SECONDS: u64 = 120 * 3600;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointIn {
    #[serde(default, deserialize_with = "present")]
    url: Option<Option<CallbackUrl>>,
    #[serde(default, deserialize_with = "present")]
    description: Option<Option<Label>>,
    #[serde(default, deserialize_with = "present")]
    uid: Option<Option<Uid>>,
    disabled: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    event_types: Option<Option<Vec<TypePattern>>>,
    #[serde(default, deserialize_with = "present")]
    filter_types: Option<Option<Vec<TypePattern>>>,
    #[serde(default, deserialize_with = "present")]
    channels: Option<Option<NameSet>>,
    #[serde(default, deserialize_with = "present")]
    metadata: Option<Option<Metadata>>,
    #[serde(default, deserialize_with = "present")]
    throttle_rate: Option<Option<u64>>,
    #[serde(default, deserialize_with = "present")]
    rate_limit: Option<Option<u64>>,
    secret: Option<Secret>,
    headers: Option<HeaderValues>,
}

/// It has the names of both the 1.x and the 2.x SDKs, and the `version` that the former require.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointOut {
    id: EndpointId,
    uid: Option<Uid>,
    url: String,
    description: String,
    disabled: bool,
    event_types: Option<Vec<TypePattern>>,
    filter_types: Option<Vec<TypePattern>>,
    channels: Option<NameSet>,
    metadata: Metadata,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
    version: u8,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl From<EndpointView> for EndpointOut {
    fn from(view: EndpointView) -> Self {
        let event_types = Some(view.event_types).filter(|types| !types.contains(&TypePattern::All));
        Self {
            id: view.endpoint_id,
            uid: view.uid,
            url: view.callback_url.unwrap_or_default(),
            description: view.description.map(|text| text.to_string()).unwrap_or_default(),
            disabled: view.status == EndpointStatus::Disabled,
            filter_types: event_types.clone(),
            event_types,
            channels: view.channels,
            metadata: view.metadata.unwrap_or_default(),
            throttle_rate: view.rate_limit_per_second,
            rate_limit: view.rate_limit_per_second,
            version: 1,
            created_at: view.created_at,
            updated_at: view.updated_at,
        }
    }
}

impl EndpointIn {
    /// Gives each of Svix's fields that is left out its default.
    fn or_defaults(mut self) -> Result<Self> {
        self.url.as_ref().and_then(Option::as_ref).ok_or_else(|| Error::missing("url"))?;
        self.description.get_or_insert_default();
        self.uid.get_or_insert_default();
        self.disabled.get_or_insert_default();
        self.event_types.get_or_insert_default();
        self.channels.get_or_insert_default();
        self.metadata.get_or_insert_default();
        self.throttle_rate.get_or_insert_default();
        Ok(self)
    }

    /// Converts it to the native fields. An event type must be in the catalog, unless it is among the
    /// `accepted` ones.
    async fn into_fields(
        mut self,
        services: &AppState,
        tenant: &InTenant<Reader>,
        accepted: &[TypePattern],
    ) -> Result<EndpointFields> {
        let event_types = either(self.event_types, self.filter_types);
        let is_new = |it: &&TypePattern| !accepted.contains(it);
        let new_names =
            event_types.iter().flatten().flatten().filter(is_new).map(|pattern| match pattern {
                TypePattern::Exact(name) => Ok(name.clone()),
                _ => Err(invalid("eventTypes", "must have only names, and no patterns")),
            });
        let new_names: Vec<_> = new_names.collect::<Result<_>>()?;
        if let Some(name) = services.event_types.first_unknown(tenant, &new_names).await? {
            let rule = format!("has {name}, which is not in the catalog or is archived");
            return Err(invalid("eventTypes", rule));
        }
        // A customer is shown both as empty, and may send that back.
        if tenant.caller().is_customer() {
            self.uid.take_if(|uid| uid.is_none());
            self.metadata.take_if(|metadata| metadata.as_ref().is_none_or(Metadata::is_empty));
        }
        let status = |is_disabled| {
            Some(if is_disabled { EndpointStatus::Disabled } else { EndpointStatus::Active })
        };
        Ok(EndpointFields {
            callback_url: self.url,
            description: self.description.map(|text| text.filter(|it| !it.as_str().is_empty())),
            uid: self.uid,
            status: self.disabled.map(status),
            event_types,
            channels: self.channels,
            metadata: self.metadata,
            rate_limit_per_second: either(self.throttle_rate, self.rate_limit),
            secret: self.secret.map(|secret| signing_secret("secret", &secret)).transpose()?,
            headers: self.headers.map(Some),
            is_from_svix: true,
            ..EndpointFields::default()
        })
    }
}

async fn add(
    services: &AppState,
    scope: &AppScope<Portal>,
    id: EndpointId,
    fields: EndpointFields,
) -> Result<WithStatus<EndpointOut>> {
    let (profile, disable_after_seconds) =
        (Some(Profile::SVIX.into()), Some(Some(DISABLE_AFTER_SECONDS)));
    let fields = EndpointFields { profile, disable_after_seconds, ..fields };
    Ok(created(services.endpoints.create_as(scope, id, fields).await?.into()))
}

pub async fn list(
    services: State,
    App(scope): App<Reader>,
    query: Query,
) -> Result<Json<Page<EndpointOut>>> {
    let paging = Paging::new(&query, Order::Descending)?;
    let found = services.endpoints.page(&scope, paging.request()).await?;
    let items = found.items.into_iter().map(|view| (view.cursor, view.into()));
    Ok(paging.page(items, found.next_cursor.is_none()))
}

pub async fn create(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    App(scope): App<Portal>,
    JsonBody(new): JsonBody<EndpointIn>,
) -> Result<WithStatus<EndpointOut>> {
    let fields = new.or_defaults()?.into_fields(&services, &tenant, &[]).await?;
    add(&services, &scope, ids::generate(EndpointId::PREFIX), fields).await
}

pub async fn get(
    services: State,
    App(scope): App<Reader>,
    path: Path,
) -> Result<Json<EndpointOut>> {
    Ok(Json(services.endpoints.get(&scope, path.get("endpoint")).await?.into()))
}

/// A new endpoint takes its id or its uid from the path, which is how an import keeps its ids. A uid
/// that is used in the path is not cleared. Otherwise the same request would create another endpoint
/// each time.
pub async fn put(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(new): JsonBody<EndpointIn>,
) -> Result<WithStatus<EndpointOut>> {
    let (name, mut new): (EndpointId, _) =
        (path.get("endpoint").parse().for_field("id")?, new.or_defaults()?);
    if new.uid == Some(None) {
        new.uid = Some(name.as_uid());
    }
    let current =
        services.endpoints.get(&scope.reader(), name.as_str()).await.unless(Code::NoEndpoint)?;
    let accepted = match &current {
        Some(current) => current.event_types.clone(),
        // An imported endpoint keeps the types that have been archived since it was created.
        None if name.as_uid().is_none() => new.event_types.clone().flatten().unwrap_or_default(),
        None => Vec::new(),
    };
    let fields = new.into_fields(&services, &tenant, &accepted).await?;
    if current.is_some() {
        let replaced = services.endpoints.patch(&scope, name.as_str(), fields).await?;
        return Ok((StatusCode::OK, Json(replaced.into())));
    }
    scope.caller().require(Role::Developer)?;
    let id = if name.as_uid().is_some() { ids::generate(EndpointId::PREFIX) } else { name };
    add(&services, &scope, id, fields).await
}

pub async fn patch(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    App(scope): App<Portal>,
    path: Path,
    JsonBody(patch): JsonBody<EndpointIn>,
) -> Result<Json<EndpointOut>> {
    let current = services.endpoints.get(&scope.reader(), path.get("endpoint")).await?;
    let fields = patch.into_fields(&services, &tenant, &current.event_types).await?;
    Ok(Json(services.endpoints.patch(&scope, current.endpoint_id.as_str(), fields).await?.into()))
}

pub async fn delete(services: State, App(scope): App<Portal>, path: Path) -> Result<StatusCode> {
    services.endpoints.delete(&scope, path.get("endpoint")).await?;
    Ok(StatusCode::NO_CONTENT)
}
