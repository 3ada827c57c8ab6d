//! A tenant's catalog of event types, with their descriptions, schemas and examples.

use crate::access::{InTenant, Portal, TenantScope};
use crate::error::{Code, Error, ForField, Result};
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::limits::RequestLimits;
use crate::publish::reject_reserved;
use crate::schema_validator::SchemaValidator;
use crate::schemas::Schemas;
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{EventTypeDefinition, EventTypeEntry, EventTypeStore};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use utoipa::ToSchema;

const MAX_EXAMPLE_LEN: usize = 64 << 10;
/// How many times a `PATCH` is tried if other writes keep changing the definition first.
const MAX_PATCH_TRIES: usize = 16;

/// The definition of an event type to create or change.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeFields {
    /// The type's name. It is required in a `POST`. In other requests it is optional, and must
    /// match the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<EventType>,
    /// What the event means, for those who subscribe to it. It is required in a `POST` or a `PUT`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<Label>>,
    /// A JSON Schema that the `data` or `body` of published events must match. A `$ref` can refer
    /// only to parts of the same schema.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Option<Box<RawValue>>>,
    /// The `data` for test events of this type. It must match the schema.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Option<Box<RawValue>>>,
}

impl Input for EventTypeFields {
    const READ_ONLY: &[&str] = &["schemaError", "createdAt", "updatedAt"];
}

/// An event type in the tenant's catalog.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogEntry {
    /// The type's name.
    pub event_type: EventType,
    /// What the event means.
    pub description: Label,
    /// The JSON Schema that published events must match, exactly as it was saved.
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Box<RawValue>>,
    /// The `data` for test events of this type.
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Box<RawValue>>,
    /// Why the stored schema can't be used, in which case events are accepted without being
    /// checked. It is included only when you get a single event type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_error: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it was last changed.
    pub updated_at: Timestamp,
}

impl From<EventTypeEntry> for CatalogEntry {
    fn from(
        EventTypeEntry { name, definition, created_at, updated_at, .. }: EventTypeEntry,
    ) -> Self {
        let EventTypeDefinition { description, schema, example } = definition;
        Self {
            event_type: name,
            description,
            schema,
            example,
            schema_error: None,
            created_at,
            updated_at,
        }
    }
}

impl EventTypeFields {
    fn into_definition(self) -> Result<EventTypeDefinition> {
        Ok(EventTypeDefinition {
            description: self.description.flatten().ok_or_else(|| Error::missing("description"))?,
            schema: self.schema.flatten(),
            example: self.example.flatten(),
        })
    }
}

fn no_event_type(name: &str) -> Error {
    Code::NoEventType.error(format!("this tenant's catalog has no event type {name:.128}"))
}

fn invalid(error: SchemaError) -> Error {
    Error::invalid(&error.path, error.rule)
}

/// Manages a tenant's catalog of event types.
pub struct EventTypes {
    pub(crate) event_types: EventTypeStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) limits: RequestLimits,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) validator: SchemaValidator,
}

impl EventTypes {
    /// Lists the tenant's event types, newest first.
    pub async fn list(
        &self,
        tenant: &InTenant<Portal>,
        paging: &Paging,
    ) -> Result<List<CatalogEntry>> {
        Ok(self.event_types.list(tenant.key(), paging.request()?).await?.into())
    }

    /// Returns the names of the newest types, without loading their schemas.
    pub async fn names(&self, tenant: &InTenant<Portal>, limit: usize) -> Result<Vec<EventType>> {
        Ok(self.event_types.names(tenant.key(), limit).await?)
    }

    /// Returns one event type, and reports whether its schema can be used.
    pub async fn get(&self, tenant: &InTenant<Portal>, name: &str) -> Result<CatalogEntry> {
        let entry = CatalogEntry::from(self.find_event_type(tenant.key(), name).await?);
        let compiled = self.validator.load_schema(tenant.key(), &entry.event_type).await?;
        let schema_error = compiled.and_then(Result::err).map(|error| error.to_string());
        Ok(CatalogEntry { schema_error, ..entry })
    }

    /// Creates an event type, or replaces its whole definition.
    pub async fn put(
        &self,
        tenant: &TenantScope,
        name: &str,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = reject_reserved(name.parse().for_field("eventType")?)?;
        unchanged("eventType", fields.event_type.as_ref(), &name)?;
        let saved =
            self.save_event_type(tenant, &name, fields.into_definition()?, |_| true).await?;
        saved.ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    /// Creates an event type. Unlike [`Self::put`], it fails if the type exists.
    pub async fn create(
        &self,
        tenant: &TenantScope,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = fields.event_type.clone().ok_or_else(|| Error::missing("eventType"))?;
        let (name, definition) = (reject_reserved(name)?, fields.into_definition()?);
        let saved = self.save_event_type(tenant, &name, definition, |stored| stored.is_none());
        let exists = || {
            Code::Exists
                .error("the catalog already has this event type; edit that one")
                .at("eventType")
        };
        saved.await?.ok_or_else(exists)
    }

    /// Changes the given fields. Compiling a schema is too slow to do in a transaction, so this
    /// saves the result only if the stored definition has not changed, and otherwise starts again.
    pub async fn patch(
        &self,
        tenant: &TenantScope,
        name: &str,
        patch: EventTypeFields,
    ) -> Result<CatalogEntry> {
        for _ in 0..MAX_PATCH_TRIES {
            let EventTypeEntry { name, definition: read, .. } =
                self.find_event_type(tenant.key(), name).await?;
            unchanged("eventType", patch.event_type.as_ref(), &name)?;
            let definition = EventTypeDefinition {
                description: unless_null("description", patch.description.clone())?
                    .unwrap_or_else(|| read.description.clone()),
                schema: patch.schema.as_ref().unwrap_or(&read.schema).clone(),
                example: patch.example.as_ref().unwrap_or(&read.example).clone(),
            };
            let saved =
                self.save_event_type(tenant, &name, definition, |stored| stored == Some(&read));
            if let Some(saved) = saved.await? {
                return Ok(saved);
            }
        }
        Err(Code::ChangedElsewhere.error("other requests keep changing this event type; try again"))
    }

    /// Removes a type from the catalog. Its events can still be published, without a schema check.
    pub async fn delete(&self, tenant: &TenantScope, name: &str) -> Result<()> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let found = self.catalog.apply(self.event_types.delete(tenant.key(), &parsed)).await?;
        found.then_some(()).ok_or_else(|| no_event_type(name))
    }

    /// Validates and saves a definition. Returns `None` if `allows` rejects the stored definition,
    /// or if the tenant has been deleted.
    async fn save_event_type(
        &self,
        tenant: &TenantScope,
        name: &EventType,
        definition: EventTypeDefinition,
        allows: impl FnOnce(Option<&EventTypeDefinition>) -> bool,
    ) -> Result<Option<CatalogEntry>> {
        let (example, depth) = (definition.example.as_deref(), self.limits.json_depth);
        if example.is_some_and(|example| example.get().len() > MAX_EXAMPLE_LEN) {
            return Err(Error::invalid(
                "example",
                format_args!("must be at most {MAX_EXAMPLE_LEN} bytes"),
            ));
        }
        if let Some(schema) = definition.schema.clone() {
            let schema = self.schemas.compile_new(tenant.key(), schema, depth).await?;
            let schema = schema.map_err(invalid)?;
            if let Some(example) = example {
                let checking =
                    self.schemas.check(tenant.key(), schema, ("example", example), depth);
                checking.await?.map_err(invalid)?;
            }
        }
        let saving = self.event_types.put_if(tenant.key(), name, &definition, clock::now(), allows);
        Ok(self.catalog.apply(saving).await?.map(Into::into))
    }

    async fn find_event_type(&self, tenant: TenantKey, name: &str) -> Result<EventTypeEntry> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        self.event_types.get(tenant, &parsed).await?.ok_or_else(|| no_event_type(name))
    }
}
