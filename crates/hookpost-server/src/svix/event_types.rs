//! Svix's event types. Svix checks no payload, so the schema of a type that is created here only
//! describes it.

use super::error::{Result, invalid};
use super::extract::{JsonBody, Path, Tenant};
use super::messages::if_any;
use super::paging::{Order, Page, Paging};
use super::query::Query;
use crate::web::reply::{WithStatus, created};
use crate::web::state::{AppState, State};
use axum::Json;
use hookpost_core::ids::{EventType, Label};
use hookpost_core::labels::NameSet;
use hookpost_core::time::Timestamp;
use hookpost_service::access::{Developer, InTenant, Reader};
use hookpost_service::error::{Code, Error, ForField, Unless};
use hookpost_service::event_types::{CatalogEntry, EventTypeFields, SvixTypeFields};
use hookpost_service::input::present;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;

/// A JSON Schema for each version.
type Schemas = BTreeMap<String, Box<RawValue>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeIn {
    name: Option<EventType>,
    description: Option<Label>,
    #[serde(default, deserialize_with = "present")]
    schemas: Option<Option<Schemas>>,
    archived: Option<bool>,
    deprecated: Option<bool>,
    #[serde(default, deserialize_with = "present")]
    group_name: Option<Option<Label>>,
    #[serde(default, deserialize_with = "present")]
    feature_flag: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    feature_flags: Option<Option<Vec<String>>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeOut {
    name: EventType,
    description: Label,
    schemas: Option<Box<RawValue>>,
    archived: bool,
    deprecated: bool,
    group_name: Option<Label>,
    feature_flag: Option<String>,
    feature_flags: Option<NameSet>,
    /// Svix has no such field. It tells an import that the type is not one of Svix's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_native: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl From<CatalogEntry> for EventTypeOut {
    fn from(entry: CatalogEntry) -> Self {
        let has_own_content = entry.svix.schema_versions.is_none()
            && (entry.schema.is_some() || entry.example.is_some());
        let is_native = entry.enforce || has_own_content;
        let only_version = || to_raw_value(&BTreeMap::from([("1", entry.schema?)])).ok();
        let feature_flag = entry.svix.feature_flags.iter().next().map(Into::into);
        Self {
            name: entry.event_type,
            description: entry.description,
            schemas: entry.svix.schema_versions.or_else(only_version),
            archived: entry.svix.archived,
            deprecated: entry.deprecated,
            group_name: entry.group,
            feature_flag,
            feature_flags: if_any(entry.svix.feature_flags),
            is_native,
            created_at: entry.created_at,
            updated_at: entry.updated_at,
        }
    }
}

/// Returns one of a schema's `examples`.
pub fn example_in(schema: &RawValue, index: usize) -> Option<Box<RawValue>> {
    #[derive(Deserialize)]
    struct Schema {
        examples: Vec<Box<RawValue>>,
    }
    serde_json::from_str::<Schema>(schema.get()).ok()?.examples.into_iter().nth(index)
}

impl EventTypeIn {
    /// Gives each field that is left out its default.
    fn or_defaults(mut self) -> Result<Self> {
        self.description.as_ref().ok_or_else(|| Error::missing("description"))?;
        self.schemas.get_or_insert_default();
        self.archived.get_or_insert_default();
        self.deprecated.get_or_insert_default();
        self.group_name.get_or_insert_default();
        self.feature_flags.get_or_insert_default();
        Ok(self)
    }

    /// The latest version becomes the type's schema, and provides its example.
    fn into_patch(self) -> Result<EventTypeFields> {
        let latest = |schemas: &Schemas| {
            let newest = schemas.iter().max_by_key(|(version, _)| version.parse::<u64>().ok());
            newest.map(|(_, schema)| schema.clone())
        };
        let schema = self.schemas.as_ref().map(|schemas| schemas.as_ref().and_then(latest));
        let has_flags = self.feature_flag.is_some() || self.feature_flags.is_some();
        let flags =
            self.feature_flag.iter().flatten().chain(self.feature_flags.iter().flatten().flatten());
        let flags = NameSet::new(flags.map(String::as_str))
            .map_err(|rule| invalid("featureFlags", rule))?;
        Ok(EventTypeFields {
            description: self.description.map(Some),
            example: schema.as_ref().map(|schema| example_in(schema.as_deref()?, 0)),
            schema,
            deprecated: self.deprecated.map(Some),
            group: self.group_name,
            svix: SvixTypeFields {
                archived: self.archived,
                feature_flags: has_flags.then_some(flags),
                schema_versions: self.schemas.flatten().and_then(|all| to_raw_value(&all).ok()),
            },
            ..EventTypeFields::default()
        })
    }
}

async fn find(
    services: &AppState,
    tenant: &InTenant<Developer>,
    name: &EventType,
) -> Result<Option<CatalogEntry>> {
    Ok(services
        .event_types
        .get(&tenant.with_role()?, name.as_str())
        .await
        .unless(Code::NoEventType)?)
}

async fn add(
    services: &AppState,
    tenant: InTenant<Developer>,
    name: EventType,
    new: EventTypeIn,
) -> Result<EventTypeOut> {
    let fields =
        EventTypeFields { event_type: Some(name), enforce: Some(Some(false)), ..new.into_patch()? };
    Ok(services.event_types.create(&tenant.whole_tenant()?, fields).await?.into())
}

async fn change(
    services: &AppState,
    tenant: InTenant<Developer>,
    name: &str,
    patch: EventTypeIn,
) -> Result<EventTypeOut> {
    Ok(services.event_types.patch(&tenant.whole_tenant()?, name, patch.into_patch()?).await?.into())
}

pub async fn list(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    query: Query,
) -> Result<Json<Page<EventTypeOut>>> {
    let (paging, with_content) =
        (Paging::new(&query, Order::Ascending)?, query.flag("with_content", false)?);
    let (omits_archived, page) =
        (!query.flag("include_archived", false)?, paging.request_after(None));
    let found = services
        .event_types
        .list_by_name(&tenant, omits_archived, paging.after.as_ref(), page)
        .await?;
    let items = found.items.into_iter().map(EventTypeOut::from).map(|mut item| {
        item.schemas.take_if(|_| !with_content);
        (item.name.clone(), item)
    });
    Ok(paging.page(items, found.next_cursor.is_none()))
}

/// An archived type with the same name is replaced.
pub async fn create(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    JsonBody(new): JsonBody<EventTypeIn>,
) -> Result<WithStatus<EventTypeOut>> {
    let (name, new) = (new.name.clone().ok_or_else(|| Error::missing("name"))?, new.or_defaults()?);
    Ok(created(match find(&services, &tenant, &name).await? {
        Some(stored) if stored.svix.archived => {
            change(&services, tenant, name.as_str(), new).await?
        }
        _ => add(&services, tenant, name, new).await?,
    }))
}

pub async fn get(
    services: State,
    Tenant(tenant): Tenant<Reader>,
    path: Path,
) -> Result<Json<EventTypeOut>> {
    Ok(Json(services.event_types.get(&tenant, path.get("name")).await?.into()))
}

pub async fn put(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    path: Path,
    JsonBody(new): JsonBody<EventTypeIn>,
) -> Result<WithStatus<EventTypeOut>> {
    let (name, new) = (path.get("name").parse().for_field("name")?, new.or_defaults()?);
    Ok(match find(&services, &tenant, &name).await? {
        Some(_) => (StatusCode::OK, Json(change(&services, tenant, name.as_str(), new).await?)),
        None => created(add(&services, tenant, name, new).await?),
    })
}

pub async fn patch(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    path: Path,
    JsonBody(patch): JsonBody<EventTypeIn>,
) -> Result<Json<EventTypeOut>> {
    change(&services, tenant, path.get("name"), patch).await.map(Json)
}

/// It only archives the type, unless it is asked to expunge it.
pub async fn delete(
    services: State,
    Tenant(tenant): Tenant<Developer>,
    path: Path,
    query: Query,
) -> Result<StatusCode> {
    if query.flag("expunge", false)? {
        services.event_types.delete(&tenant.whole_tenant()?, path.get("name")).await?;
    } else {
        let archive = EventTypeIn { archived: Some(true), ..EventTypeIn::default() };
        change(&services, tenant, path.get("name"), archive).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
