//! Creating, reading, changing and deleting event types.

use super::fields::{CatalogEntry, EventTypeFields};
use crate::access::{InTenant, Reader, TenantScope};
use crate::endpoints::limit_event_types;
use crate::error::OrExists;
use crate::error::{Code, Error, ForField, Result};
use crate::input::{List, Paging, Preview, unchanged};
use crate::limits::RequestLimits;
use crate::publish::reject_reserved;
use crate::schema_validator::SchemaValidator;
use crate::schemas::Schemas;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_engine::CatalogSync;
use hookpost_store::{
    AppStore, EventTypeDefinition, EventTypeEntry, EventTypeFilter, EventTypeStore, PageRequest,
};
use std::collections::HashSet;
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

/// Fails unless the caller is an admin of all tenants, if one of the definitions is shared.
fn guard_shared<'a>(
    tenant: &TenantScope,
    mut definitions: impl Iterator<Item = &'a EventTypeDefinition>,
) -> Result<()> {
    if tenant.caller().as_admin().is_err() && definitions.any(|definition| definition.shared) {
        let message =
            "only an admin of all tenants can share an event type, or change a shared one";
        return Err(Code::SharedType.error(message).at("shared"));
    }
    Ok(())
}

fn inherited() -> Error {
    Code::SharedType.error("another tenant shares this event type; change it there, or create one of the same name here")
}

/// Manages a tenant's catalog of event types. A customer never sees a hidden one, or one that none
/// of their apps allows.
pub struct EventTypes {
    pub(crate) apps: AppStore,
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
        tenant: &InTenant<Reader>,
        paging: &Paging,
    ) -> Result<List<CatalogEntry>> {
        let page =
            self.event_types.list(self.visible(tenant, false).await?, paging.request()?).await?;
        Ok(page.map(|entry| CatalogEntry::new(entry, tenant.key())).into())
    }

    /// Lists the event types whose names follow `after`. The page's cursor is not used.
    pub async fn list_by_name(
        &self,
        tenant: &InTenant<Reader>,
        omits_archived: bool,
        after: Option<&EventType>,
        page: PageRequest,
    ) -> Result<List<CatalogEntry>> {
        let filter = self.visible(tenant, omits_archived).await?;
        let page = self.event_types.list_by_name(filter, after, page).await?;
        Ok(page.map(|entry| CatalogEntry::new(entry, tenant.key())).into())
    }

    /// Returns the names of the newest types that are worth subscribing to.
    pub async fn names(&self, tenant: &InTenant<Reader>, limit: usize) -> Result<Vec<EventType>> {
        Ok(self.event_types.current_names(self.visible(tenant, true).await?, limit).await?)
    }

    /// Returns the first of these names that is not in the catalog, or is archived.
    pub async fn first_unknown<'a>(
        &self,
        tenant: &InTenant<Reader>,
        names: &'a [EventType],
    ) -> Result<Option<&'a EventType>> {
        limit_event_types(Some(names))?;
        let known = self.event_types.known_names(self.visible(tenant, true).await?, names).await?;
        Ok(names.iter().find(|name| !known.contains(name)))
    }

    /// Returns one event type, and reports whether its schema can be used.
    pub async fn get(&self, tenant: &InTenant<Reader>, name: &str) -> Result<CatalogEntry> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let entry = self
            .event_types
            .get(tenant.key(), &parsed)
            .await?
            .map(|entry| CatalogEntry::new(entry, tenant.key()));
        let EventTypeFilter { is_for_customer, allowed, .. } = self.visible(tenant, false).await?;
        let is_shown = |entry: &CatalogEntry| {
            !(entry.hidden && is_for_customer) && allowed.is_none_or(|it| it.allows(&parsed))
        };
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
        self.save(tenant, &name_to_put(name, &fields)?, |stored| fields.replacing(stored)).await
    }

    /// Checks a [`Self::put`], and returns what it would do.
    pub async fn preview(
        &self,
        tenant: &TenantScope,
        name: &str,
        fields: EventTypeFields,
    ) -> Result<Preview> {
        let stored = self.own(tenant.key(), &name_to_put(name, &fields)?).await?;
        let stored = stored.map(|entry| entry.definition);
        let new = fields.replacing(stored.as_ref())?;
        if stored.as_ref() != Some(&new) {
            guard_shared(tenant, stored.iter().chain([&new]))?;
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
        self.save(tenant, &name, decide).await
    }

    /// Changes the given fields.
    pub async fn patch(
        &self,
        tenant: &TenantScope,
        name: &str,
        patch: EventTypeFields,
    ) -> Result<CatalogEntry> {
        let parsed = self.find_own(tenant, name).await?.name;
        let decide = |stored: Option<&EventTypeDefinition>| {
            let stored = stored.ok_or_else(|| no_event_type(name))?;
            unchanged("eventType", patch.event_type.as_ref(), &parsed)?;
            patch.clone().patched(stored.clone())
        };
        self.save(tenant, &parsed, decide).await
    }

    /// Removes a type from the catalog. Its events can still be published, without a schema check.
    pub async fn delete(&self, tenant: &TenantScope, name: &str) -> Result<()> {
        let (found, by) = (self.find_own(tenant, name).await?, tenant.caller().author());
        let guard = |stored: &EventTypeDefinition| guard_shared(tenant, [stored].into_iter());
        guard(&found.definition)?;
        let deleting =
            self.event_types.delete_if(tenant.key(), &found.name, &by, |it| guard(it).is_ok());
        self.catalog.apply(deleting).await?.then_some(()).ok_or_else(|| no_event_type(name))
    }

    async fn visible(
        &self,
        tenant: &InTenant<Reader>,
        omits_archived: bool,
    ) -> Result<EventTypeFilter> {
        let is_for_customer = tenant.caller().is_customer();
        let allowed = match tenant.only_apps().filter(|_| is_for_customer) {
            Some(keys) => {
                let apps = self.apps.by_key(&keys).await?.into_iter();
                let lists: Option<Vec<_>> =
                    apps.map(|app| app.settings.allowed_event_types).collect();
                let mut seen = HashSet::new();
                lists.map(|lists| {
                    let patterns = lists.into_iter().flat_map(|list| list.0);
                    AllowedTypes(patterns.filter(|it| seen.insert(it.to_string())).collect())
                })
            }
            None => None,
        };
        Ok(EventTypeFilter { tenant: tenant.key(), is_for_customer, omits_archived, allowed })
    }

    /// Returns the tenant's own type of this name, and not one that it inherits.
    async fn own(&self, tenant: TenantKey, name: &EventType) -> Result<Option<EventTypeEntry>> {
        Ok(self.event_types.get(tenant, name).await?.filter(|entry| entry.tenant == tenant))
    }

    async fn find_own(&self, tenant: &TenantScope, name: &str) -> Result<EventTypeEntry> {
        let parsed = name.parse().map_err(|_| no_event_type(name))?;
        let found = self.event_types.get(tenant.key(), &parsed).await?;
        let found = found.ok_or_else(|| no_event_type(name))?;
        if found.tenant == tenant.key() { Ok(found) } else { Err(inherited()) }
    }

    /// Saves what `decide` makes of the stored definition. Compiling a schema is too slow to do in a
    /// transaction, so this starts again if the stored definition has changed in the meantime.
    async fn save(
        &self,
        scope: &TenantScope,
        name: &EventType,
        decide: impl Fn(Option<&EventTypeDefinition>) -> Result<EventTypeDefinition>,
    ) -> Result<CatalogEntry> {
        let (tenant, by) = (scope.key(), scope.caller().author());
        for _ in 0..MAX_SAVE_TRIES {
            let stored = self.own(tenant, name).await?;
            let read = stored.as_ref().map(|entry| &entry.definition);
            let definition = decide(read)?;
            self.check(tenant, &definition).await?;
            if let Some(same) = stored.as_ref().filter(|entry| entry.definition == definition) {
                self.catalog.settle().await?;
                return Ok(CatalogEntry::new(same.clone(), tenant));
            }
            guard_shared(scope, read.into_iter().chain([&definition]))?;
            let saving = self.event_types.put_if(tenant, name, &definition, &by, |now| now == read);
            let taken = "another tenant already shares an event type of this name";
            if let Some(saved) = self.catalog.apply(saving).await.or_exists("shared", taken)? {
                return Ok(CatalogEntry::new(saved, tenant));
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
