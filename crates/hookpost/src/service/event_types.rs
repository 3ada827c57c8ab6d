//! A tenant's catalog of event types, and holding publishes to their schemas.

use super::Service;
use super::access::{InTenant, Portal, TenantScope};
use super::input::{Input, List, Paging, present, unchanged, unless_null};
use super::publish::refuse_reserved;
use crate::clock;
use crate::error::{Blame, Code, Error, Result};
use crate::routing::reading;
use hookpost_core::event::{Content, Submission};
use hookpost_core::event_schema::{EventSchema, SchemaError};
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::time::Timestamp;
use hookpost_store::{CatalogedType, TypeDefinition};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

const MAX_EXAMPLE_LEN: usize = 64 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeFields {
    /// If given, it must be the one of the path.
    pub event_type: Option<EventType>,
    /// What the event means, for those who subscribe to it. Required in a `PUT`.
    #[serde(default, deserialize_with = "present")]
    pub description: Option<Option<Label>>,
    /// A JSON Schema that a publish's `data` or `body` must match. A `$ref` stays within it.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub schema: Option<Option<Box<RawValue>>>,
    /// The `data` of a test event of this type. It must match the schema.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<serde_json::Value>)]
    pub example: Option<Option<Box<RawValue>>>,
}

impl Input for EventTypeFields {
    const READ_ONLY: &[&str] = &["createdAt", "updatedAt"];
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
    /// When it was first saved.
    pub created_at: Timestamp,
    /// When it was last saved.
    pub updated_at: Timestamp,
}

impl From<CatalogedType> for CatalogEntry {
    fn from(CatalogedType { name, definition, created_at, updated_at, .. }: CatalogedType) -> Self {
        let TypeDefinition { description, schema, example } = definition;
        Self { event_type: name, description, schema, example, created_at, updated_at }
    }
}

fn no_event_type(name: &str) -> Error {
    Code::NoEventType.because(format!("this tenant's catalog has no event type {name:.128}"))
}

fn invalid(error: SchemaError) -> Error {
    Error::invalid(&error.place, error.rule)
}

impl Service {
    pub async fn event_types(
        &self,
        tenant: &InTenant<Portal>,
        paging: &Paging,
    ) -> Result<List<CatalogEntry>> {
        Ok(self.store.event_types(tenant.key(), paging.request()?).await?.into())
    }

    pub async fn event_type(&self, tenant: &InTenant<Portal>, name: &str) -> Result<CatalogEntry> {
        self.find_event_type(tenant.key(), name).await.map(Into::into)
    }

    pub async fn put_event_type(
        &self,
        tenant: &TenantScope,
        name: &str,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = refuse_reserved(name.parse().blame("eventType")?)?;
        unchanged("eventType", fields.event_type.as_ref(), &name)?;
        let definition = TypeDefinition {
            description: fields
                .description
                .flatten()
                .ok_or_else(|| Error::missing("description"))?,
            schema: fields.schema.flatten(),
            example: fields.example.flatten(),
        };
        self.save_event_type(tenant, &name, definition).await
    }

    pub async fn patch_event_type(
        &self,
        tenant: &TenantScope,
        name: &str,
        patch: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let CatalogedType { name, definition: current, .. } =
            self.find_event_type(tenant.key(), name).await?;
        unchanged("eventType", patch.event_type.as_ref(), &name)?;
        let definition = TypeDefinition {
            description: unless_null("description", patch.description)?
                .unwrap_or(current.description),
            schema: patch.schema.unwrap_or(current.schema),
            example: patch.example.unwrap_or(current.example),
        };
        self.save_event_type(tenant, &name, definition).await
    }

    /// Events of the type can still be published, and are no longer checked.
    pub async fn delete_event_type(&self, tenant: &TenantScope, name: &str) -> Result<()> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let found = self.change(self.store.delete_event_type(tenant.key(), &parsed)).await?;
        found.then_some(()).ok_or_else(|| no_event_type(name))
    }

    pub(super) async fn check_schema(
        &self,
        tenant: TenantKey,
        submission: &Submission<'_>,
    ) -> Result<()> {
        let Some(schema) = self.directory.schema(tenant, &submission.event_type).await? else {
            return Ok(());
        };
        let (field, json) = match submission.content {
            Content::Data(data) => ("data", data),
            Content::Body(body) => ("body", body),
        };
        let checked =
            reading(json.get().len(), || schema.check(field, json, self.limits.json_depth));
        checked.map_err(|error| Code::SchemaMismatch.because(error.to_string()).at(error.place))
    }

    async fn save_event_type(
        &self,
        tenant: &TenantScope,
        name: &EventType,
        definition: TypeDefinition,
    ) -> Result<CatalogEntry> {
        let (example, depth) = (definition.example.clone(), self.limits.json_depth);
        if example.as_ref().is_some_and(|example| example.get().len() > MAX_EXAMPLE_LEN) {
            return Err(Error::invalid(
                "example",
                format_args!("must be at most {MAX_EXAMPLE_LEN} bytes"),
            ));
        }
        if let Some(schema) = definition.schema.clone() {
            let check = move || {
                let schema = EventSchema::new(&schema, depth)?;
                example.iter().try_for_each(|example| schema.check("example", example, depth))
            };
            tokio::task::spawn_blocking(check).await.map_err(Error::internal)?.map_err(invalid)?;
        }
        let saving = self.store.put_event_type(tenant.key(), name, &definition, clock::now());
        let saved = self.change(saving).await?;
        saved
            .map(Into::into)
            .ok_or_else(|| Code::NoTenant.because("the tenant has just been deleted"))
    }

    async fn find_event_type(&self, tenant: TenantKey, name: &str) -> Result<CatalogedType> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        self.store.event_type(tenant, &parsed).await?.ok_or_else(|| no_event_type(name))
    }
}
