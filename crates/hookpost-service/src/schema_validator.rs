//! Checks a published event against the schema of its type.

use crate::error::{Code, Result};
use crate::limits::RequestLimits;
use crate::metrics::METRICS;
use crate::schemas::{Compiled, SchemaHash, Schemas};
use hookpost_core::event::{Content, Submission};
use hookpost_core::event_schema::SchemaError;
use hookpost_core::ids::{EventType, TenantKey};
use hookpost_engine::Cache;
use hookpost_store::EventTypeStore;
use std::collections::HashSet;
use std::sync::Arc;

/// Finds, compiles and applies the schemas of event types.
#[derive(Clone)]
pub struct SchemaValidator {
    pub(crate) event_types: EventTypeStore,
    pub(crate) limits: RequestLimits,
    pub(crate) schemas: Arc<Schemas>,
    pub(crate) types_with_schema: Arc<Cache<TenantKey, HashSet<EventType>>>,
    pub(crate) schema_hashes: Arc<Cache<(TenantKey, EventType), SchemaHash>>,
}

impl SchemaValidator {
    /// Fails if the event doesn't match the schema of its type.
    ///
    /// A stored schema may exceed the limits of this version. Events of that type are accepted
    /// without a check, because rejecting them all would lose them.
    pub async fn check_schema(&self, tenant: TenantKey, submission: &Submission<'_>) -> Result<()> {
        let name = &submission.event_type;
        let Some(hash) = self.schema_hash(tenant, name).await? else { return Ok(()) };
        let compiled = match self.schemas.cached(*hash) {
            Some(compiled) => Some(compiled),
            None => Box::pin(self.load_schema(tenant, name)).await?,
        };
        let schema = match compiled {
            Some(Ok(schema)) => schema,
            Some(Err(_)) => {
                METRICS.unchecked_events.inc();
                return Ok(());
            }
            None => return Ok(()),
        };
        let content = match submission.content {
            Content::Data(data) => ("data", data),
            Content::Body(body) => ("body", body),
        };
        let checked = self.schemas.check(tenant, schema, content, self.limits.json_depth).await?;
        checked.map_err(|error| Code::SchemaMismatch.error(error.to_string()).at(error.path))
    }

    /// Loads and compiles the schema of an event type. Returns `None` if the type has no schema.
    pub async fn load_schema(
        &self,
        tenant: TenantKey,
        name: &EventType,
    ) -> Result<Option<Compiled>> {
        let stored = self.event_types.get(tenant, name).await?;
        let Some(json) = stored.and_then(|it| it.definition.schema) else { return Ok(None) };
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

    /// Returns the hash of an event type's schema, or `None` if it has no schema.
    async fn schema_hash(
        &self,
        tenant: TenantKey,
        name: &EventType,
    ) -> Result<Option<Arc<SchemaHash>>> {
        let list = || async {
            Result::<_>::Ok(Some(
                self.event_types.names_with_schema(tenant).await?.into_iter().collect(),
            ))
        };
        let names = self.types_with_schema.get(&tenant, list).await?;
        if !names.is_some_and(|names| names.contains(name)) {
            return Ok(None);
        }
        let load = || async {
            let stored = self.event_types.get(tenant, name).await?;
            Ok(stored.and_then(|stored| stored.definition.schema).map(|json| SchemaHash::of(&json)))
        };
        self.schema_hashes.get(&(tenant, name.clone()), load).await
    }
}
