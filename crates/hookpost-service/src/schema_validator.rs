//! Checks a published event against the schema of its type.

use crate::error::{Code, Result};
use crate::limits::RequestLimits;
use crate::metrics::METRICS;
use crate::schemas::{Compiled, SchemaHash, Schemas};
use futures_util::{StreamExt, TryStreamExt};
use hookpost_core::event::Submission;
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_engine::{Batcher, Cache, Cached, CatalogSync, ChangesSince, Lookup, Missing};
use hookpost_store::{Change, EventTypeStore};
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::sync::Arc;

/// A schema can be large, so this limits the memory of a query, and of a batch that loads schemas.
const SCHEMAS_PER_QUERY: usize = 128;
/// This many names count as much in the cache as one record.
const NAMES_PER_WEIGHT: usize = 16;

/// The event types of one tenant that have a schema.
struct TypesWithSchema {
    tenant: TenantKey,
    names: HashSet<EventType>,
}

impl Cached for TypesWithSchema {
    fn tenant(&self) -> Option<TenantKey> {
        Some(self.tenant)
    }

    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        changes.any_of(&[
            Change::TypesWithSchema(self.tenant),
            Change::SharedEventTypes,
            Change::TenantDeleted(self.tenant),
        ])
    }

    fn weight(&self) -> usize {
        1 + self.names.len() / NAMES_PER_WEIGHT
    }
}

/// Which schema an event type has.
struct TypeSchema {
    tenant: TenantKey,
    name: EventType,
    hash: SchemaHash,
}

impl Cached for TypeSchema {
    fn tenant(&self) -> Option<TenantKey> {
        Some(self.tenant)
    }

    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        let saved = Change::EventType(self.tenant, self.name.clone());
        changes.any_of(&[saved, Change::SharedEventTypes, Change::TenantDeleted(self.tenant)])
    }
}

/// Finds, compiles and applies the schemas of event types.
#[derive(Clone)]
pub struct SchemaValidator {
    event_types: EventTypeStore,
    limits: RequestLimits,
    schemas: Arc<Schemas>,
    types_with_schema: Arc<Cache<TenantKey, TypesWithSchema>>,
    schema_hashes: Arc<Cache<(TenantKey, EventType), TypeSchema>>,
    lookups: Arc<Batcher<(TenantKey, EventType), Box<RawValue>>>,
}

impl SchemaValidator {
    pub fn new(
        event_types: EventTypeStore,
        limits: RequestLimits,
        schemas: Arc<Schemas>,
        catalog: &CatalogSync,
    ) -> Self {
        Self {
            lookups: Batcher::new(
                event_types.clone(),
                SCHEMAS_PER_QUERY,
                |store, types| async move { store.look_up_schemas(&types).await },
            ),
            event_types,
            limits,
            schemas,
            types_with_schema: catalog.cache(Missing::LookUpAgain),
            schema_hashes: catalog.cache(Missing::LookUpAgain),
        }
    }

    /// Loads the schemas of these event types together, so that checking a batch does not load them
    /// one by one. It stops at a failure, which the check of an event then reports.
    pub async fn preload(&self, tenant: TenantKey, mut names: HashSet<EventType>) {
        let Ok(Some(types)) = self.types_with_schema(tenant).await else { return };
        names.retain(|name| types.names.contains(name));
        let load = |name| async move { self.schema(tenant, &name).await.map(drop) };
        let names = futures_util::stream::iter(names).map(Ok);
        let _ = names.try_for_each_concurrent(SCHEMAS_PER_QUERY, load).await;
    }

    /// Fails if the event doesn't match the schema of its type.
    ///
    /// A stored schema may exceed the limits of this version. Events of that type are accepted
    /// without a check, because rejecting them all would lose them.
    pub async fn check_schema(&self, tenant: TenantKey, submission: &Submission<'_>) -> Result<()> {
        let schema = match self.schema(tenant, &submission.event_type).await? {
            Some(Ok(schema)) => schema,
            Some(Err(_)) => {
                METRICS.unchecked_events.inc();
                return Ok(());
            }
            None => return Ok(()),
        };
        let (field, _) = submission.content.field();
        let not_json =
            || Code::SchemaMismatch.error("the event's type has a schema, so it must be JSON");
        let content = (field, submission.content.json().ok_or_else(|| not_json().at(field))?);
        let checked = self.schemas.check(tenant, schema, content, self.limits.json_depth).await?;
        checked.map_err(|error| Code::SchemaMismatch.error(error.to_string()).at(error.path))
    }

    /// Loads and compiles the schema of an event type. Returns `None` if the type has no schema.
    pub async fn load_schema(
        &self,
        tenant: TenantKey,
        name: &EventType,
    ) -> Result<Option<Compiled>> {
        let stored = self.lookups.clone().get(Some(tenant), (tenant, name.clone())).await?;
        let Some(json) = stored else { return Ok(None) };
        let name = name.clone();
        let report = move |error: &SchemaError| {
            tracing::error!(
                tenant_key = tenant.0,
                event_type = %name,
                %error,
                "a stored schema can't be used, so events of its type are accepted unchecked"
            );
        };
        self.schemas.compile_stored(tenant, json, report).await.map(Some)
    }

    /// Returns the compiled schema of an event type, or `None` if it has no schema.
    async fn schema(&self, tenant: TenantKey, name: &EventType) -> Result<Option<Compiled>> {
        if !self.types_with_schema(tenant).await?.is_some_and(|types| types.names.contains(name)) {
            return Ok(None);
        }
        let key = (tenant, name.clone());
        let load = || {
            let loading = self.lookups.clone().get(Some(tenant), key.clone());
            let name = name.clone();
            async move {
                let hash = loading.await?.map(|json| SchemaHash::of(&json));
                Ok(hash.map(|hash| TypeSchema { tenant, name, hash }))
            }
        };
        let Some(stored) = self.schema_hashes.get(&key, load).await? else { return Ok(None) };
        match self.schemas.cached(stored.hash) {
            Some(compiled) => Ok(Some(compiled)),
            None => Box::pin(self.load_schema(tenant, name)).await,
        }
    }

    async fn types_with_schema(&self, tenant: TenantKey) -> Lookup<Arc<TypesWithSchema>> {
        let load = || {
            let store = self.event_types.clone();
            async move {
                let names = store.names_with_schema(tenant).await?.into_iter().collect();
                Ok(Some(TypesWithSchema { tenant, names }))
            }
        };
        self.types_with_schema.get(&tenant, load).await
    }
}
