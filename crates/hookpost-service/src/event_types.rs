//! A tenant's catalog of event types, and holding publishes to their schemas.

use crate::access::{InTenant, Portal, TenantScope};
use crate::error::{Code, Error, ForField, Result};
use crate::input::{Input, List, Paging, present, unchanged, unless_null};
use crate::limits::RequestLimits;
use crate::publish::refuse_reserved;
use crate::schema_validator::SchemaValidator;
use crate::schemas::Schemas;
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::clock;
use hookpost_store::EventTypeStore;
use hookpost_store::{EventTypeDefinition, EventTypeEntry};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use utoipa::ToSchema;

const MAX_EXAMPLE_LEN: usize = 64 << 10;
/// How often a `PATCH` starts again because another write got in before it.
const MAX_PATCH_TRIES: usize = 16;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeFields {
    /// Required in a `POST`. Otherwise, if given, it must be the one of the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<EventType>,
    /// What the event means, for those who subscribe to it. Required in a `POST` or a `PUT`.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub description: Option<Option<Label>>,
    /// A JSON Schema that a publish's `data` or `body` must match. A `$ref` stays within it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Option<Box<RawValue>>>,
    /// The `data` of a test event of this type. It must match the schema.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Option<Box<RawValue>>>,
}

impl Input for EventTypeFields {
    const READ_ONLY: &[&str] = &["schemaError", "createdAt", "updatedAt"];
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogEntry {
    /// Its name.
    pub event_type: EventType,
    /// What the event means.
    pub description: Label,
    /// The JSON Schema that publishes must match, as it was saved.
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Box<RawValue>>,
    /// The `data` of a test event.
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Box<RawValue>>,
    /// Why the stored schema can't be used, in which case events are accepted unchecked. Only
    /// reading a single type gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_error: Option<String>,
    /// When it was first saved.
    pub created_at: Timestamp,
    /// When it was last saved.
    pub updated_at: Timestamp,
}

impl From<EventTypeEntry> for CatalogEntry {
    fn from(
        EventTypeEntry { name, definition, created_at, updated_at, .. }: EventTypeEntry,
    ) -> Self {
        let EventTypeDefinition { description, schema, example } = definition;
        let schema_error = None;
        Self {
            event_type: name,
            description,
            schema,
            example,
            schema_error,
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
    pub async fn list(
        &self,
        tenant: &InTenant<Portal>,
        paging: &Paging,
    ) -> Result<List<CatalogEntry>> {
        Ok(self.event_types.list(tenant.key(), paging.request()?).await?.into())
    }

    /// The names of the newest types, without their schemas.
    pub async fn names(&self, tenant: &InTenant<Portal>, limit: usize) -> Result<Vec<EventType>> {
        Ok(self.event_types.names(tenant.key(), limit).await?)
    }

    pub async fn get(&self, tenant: &InTenant<Portal>, name: &str) -> Result<CatalogEntry> {
        let entry = CatalogEntry::from(self.find_event_type(tenant.key(), name).await?);
        let compiled = self.validator.load_schema(tenant.key(), &entry.event_type).await?;
        let schema_error = compiled.and_then(Result::err).map(|error| error.to_string());
        Ok(CatalogEntry { schema_error, ..entry })
    }

    pub async fn put(
        &self,
        tenant: &TenantScope,
        name: &str,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = refuse_reserved(name.parse().for_field("eventType")?)?;
        unchanged("eventType", fields.event_type.as_ref(), &name)?;
        let saved =
            self.save_event_type(tenant, &name, fields.into_definition()?, |_| true).await?;
        saved.ok_or_else(|| Code::NoTenant.error("the tenant has just been deleted"))
    }

    /// Unlike a `PUT`, it never replaces a definition.
    pub async fn create(
        &self,
        tenant: &TenantScope,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = fields.event_type.clone().ok_or_else(|| Error::missing("eventType"))?;
        let (name, definition) = (refuse_reserved(name)?, fields.into_definition()?);
        let saved = self.save_event_type(tenant, &name, definition, |stored| stored.is_none());
        let exists = || Code::Exists.error("the catalog has it; edit that one").at("eventType");
        saved.await?.ok_or_else(exists)
    }

    /// Checking a schema is too slow for a transaction, so the result is saved only if the
    /// definition that it was made from is still the stored one.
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

    /// Events of the type can still be published, and are no longer checked.
    pub async fn delete(&self, tenant: &TenantScope, name: &str) -> Result<()> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let found = self.catalog.apply(self.event_types.delete(tenant.key(), &parsed)).await?;
        found.then_some(()).ok_or_else(|| no_event_type(name))
    }

    /// Gives nothing if `allows` refuses the stored definition, or the tenant is gone.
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
