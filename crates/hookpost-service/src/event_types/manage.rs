//! Creating, reading, changing and deleting event types.

use super::fields::{CatalogEntry, EventTypeFields};
use crate::access::{InTenant, Portal, TenantScope};
use crate::endpoints::limit_event_types;
use crate::error::{Code, Error, ForField, Result};
use crate::input::{List, Paging, Preview, unchanged};
use crate::limits::RequestLimits;
use crate::publish::reject_reserved;
use crate::schema_validator::SchemaValidator;
use crate::schemas::Schemas;
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::{EventTypeDefinition, EventTypeFilter, EventTypeStore, PageRequest};
use std::sync::Arc;

const MAX_EXAMPLE_LEN: usize = 64 << 10;
/// How many times a save is tried if other writes keep changing the definition first.
const MAX_SAVE_TRIES: usize = 16;

fn no_event_type(name: &str) -> Error {
    Code::NoEventType.error(format!("this tenant's catalog has no event type {name:.128}"))
}

fn invalid(error: SchemaError) -> Error {
    Error::invalid(&error.path, error.rule)
}

/// Returns the name in the path of a `PUT`.
fn name_to_put(name: &str, fields: &EventTypeFields) -> Result<EventType> {
    let name = reject_reserved(name.parse().for_field("eventType")?)?;
    unchanged("eventType", fields.event_type.as_ref(), &name).map(|()| name)
}

fn visible(scope: &InTenant<Portal>, omits_archived: bool) -> EventTypeFilter {
    EventTypeFilter {
        tenant: scope.key(),
        is_for_customer: scope.caller().is_customer(),
        omits_archived,
    }
}

/// Manages a tenant's catalog of event types. A customer never sees a hidden one.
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
        Ok(self.event_types.list(visible(tenant, false), paging.request()?).await?.into())
    }

    /// Lists the event types whose names follow `after`. The page's cursor is not used.
    pub async fn list_by_name(
        &self,
        tenant: &InTenant<Portal>,
        omits_archived: bool,
        after: Option<&EventType>,
        page: PageRequest,
    ) -> Result<List<CatalogEntry>> {
        Ok(self
            .event_types
            .list_by_name(visible(tenant, omits_archived), after, page)
            .await?
            .into())
    }

    /// Returns the names of the newest types that are worth subscribing to.
    pub async fn names(&self, tenant: &InTenant<Portal>, limit: usize) -> Result<Vec<EventType>> {
        Ok(self.event_types.current_names(visible(tenant, true), limit).await?)
    }

    /// Returns the first of these names that is not in the catalog, or is archived.
    pub async fn first_unknown<'a>(
        &self,
        tenant: &InTenant<Portal>,
        names: &'a [EventType],
    ) -> Result<Option<&'a EventType>> {
        limit_event_types(Some(names))?;
        let known = self.event_types.known_names(visible(tenant, true), names).await?;
        Ok(names.iter().find(|name| !known.contains(name)))
    }

    /// Returns one event type, and reports whether its schema can be used.
    pub async fn get(&self, tenant: &InTenant<Portal>, name: &str) -> Result<CatalogEntry> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let entry = self.event_types.get(tenant.key(), &parsed).await?.map(CatalogEntry::from);
        let is_shown = |entry: &CatalogEntry| !(entry.hidden && tenant.caller().is_customer());
        let entry = entry.filter(is_shown).ok_or_else(|| no_event_type(name))?;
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
        self.save(tenant.key(), &name_to_put(name, &fields)?, |stored| fields.replacing(stored))
            .await
    }

    /// Checks a [`Self::put`], and returns what it would do.
    pub async fn preview(
        &self,
        tenant: &TenantScope,
        name: &str,
        fields: EventTypeFields,
    ) -> Result<Preview> {
        let stored = self.event_types.get(tenant.key(), &name_to_put(name, &fields)?).await?;
        let stored = stored.map(|entry| entry.definition);
        let new = fields.replacing(stored.as_ref())?;
        if stored.as_ref() != Some(&new) {
            self.check(tenant.key(), &new).await?;
        }
        Ok(stored.map(|stored| Preview::of_change(stored.differences(&new))).unwrap_or_default())
    }

    /// Creates an event type. Unlike [`Self::put`], it fails if the type exists.
    pub async fn create(
        &self,
        tenant: &TenantScope,
        fields: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let name = fields.event_type.clone().ok_or_else(|| Error::missing("eventType"))?;
        let (name, definition) = (reject_reserved(name)?, fields.replacing(None)?);
        let exists = "the catalog already has this event type; edit that one";
        let decide = |stored: Option<&EventTypeDefinition>| match stored {
            None => Ok(definition.clone()),
            Some(_) => Err(Code::Exists.error(exists).at("eventType")),
        };
        self.save(tenant.key(), &name, decide).await
    }

    /// Changes the given fields.
    pub async fn patch(
        &self,
        tenant: &TenantScope,
        name: &str,
        patch: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let decide = |stored: Option<&EventTypeDefinition>| {
            let stored = stored.ok_or_else(|| no_event_type(name))?;
            unchanged("eventType", patch.event_type.as_ref(), &parsed)?;
            patch.clone().patched(stored.clone())
        };
        self.save(tenant.key(), &parsed, decide).await
    }

    /// Removes a type from the catalog. Its events can still be published, without a schema check.
    pub async fn delete(&self, tenant: &TenantScope, name: &str) -> Result<()> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let found = self.catalog.apply(self.event_types.delete(tenant.key(), &parsed)).await?;
        found.then_some(()).ok_or_else(|| no_event_type(name))
    }

    /// Saves what `decide` makes of the stored definition. Compiling a schema is too slow to do in a
    /// transaction, so this starts again if the stored definition has changed in the meantime.
    async fn save(
        &self,
        tenant: TenantKey,
        name: &EventType,
        decide: impl Fn(Option<&EventTypeDefinition>) -> Result<EventTypeDefinition>,
    ) -> Result<CatalogEntry> {
        for _ in 0..MAX_SAVE_TRIES {
            let stored = self.event_types.get(tenant, name).await?;
            let read = stored.as_ref().map(|entry| &entry.definition);
            let definition = decide(read)?;
            self.check(tenant, &definition).await?;
            if let Some(same) = stored.as_ref().filter(|entry| entry.definition == definition) {
                self.catalog.settle().await?;
                return Ok(same.clone().into());
            }
            let saving =
                self.event_types.put_if(tenant, name, &definition, clock::now(), |now| now == read);
            if let Some(saved) = self.catalog.apply(saving).await? {
                return Ok(saved.into());
            }
        }
        Err(Code::ChangedElsewhere.error("other requests keep changing this event type; try again"))
    }

    async fn check(&self, tenant: TenantKey, definition: &EventTypeDefinition) -> Result<()> {
        let (example, depth) = (definition.example.as_deref(), self.limits.json_depth);
        if example.is_some_and(|example| example.get().len() > MAX_EXAMPLE_LEN) {
            return Err(Error::invalid(
                "example",
                format_args!("must be at most {MAX_EXAMPLE_LEN} bytes"),
            ));
        }
        let Some(schema) = &definition.schema else { return Ok(()) };
        // A schema that is never applied may use what the compiler refuses, such as a remote `$ref`.
        if !definition.enforce {
            let is_schema = schema.get().starts_with(['{', 't', 'f']);
            return is_schema
                .then_some(())
                .ok_or_else(|| Error::invalid("schema", "must be an object"));
        }
        let schema =
            self.schemas.compile_new(tenant, schema.clone(), depth).await?.map_err(invalid)?;
        match example {
            Some(example) => self
                .schemas
                .check(tenant, schema, ("example", example), depth)
                .await?
                .map_err(invalid),
            None => Ok(()),
        }
    }
}
