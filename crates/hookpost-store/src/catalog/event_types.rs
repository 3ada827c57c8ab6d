//! A tenant's catalog of event types.

use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result};
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::time::Timestamp;
use serde_json::value::RawValue;

#[derive(Debug, Clone)]
pub struct EventTypeDefinition {
    pub description: Label,
    pub schema: Option<Box<RawValue>>,
    pub example: Option<Box<RawValue>>,
}

impl PartialEq for EventTypeDefinition {
    fn eq(&self, other: &Self) -> bool {
        let same = |one: &Option<Box<RawValue>>, other: &Option<Box<RawValue>>| {
            one.as_deref().map(RawValue::get) == other.as_deref().map(RawValue::get)
        };
        self.description == other.description
            && same(&self.schema, &other.schema)
            && same(&self.example, &other.example)
    }
}

#[derive(Debug, Clone)]
pub struct EventTypeEntry {
    key: i64,
    pub name: EventType,
    pub definition: EventTypeDefinition,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// A thousand of the largest entries would take 320 MiB, several times over on their way out.
const PAGE_CHARS: usize = 4 << 20;
const COLUMNS: &str = "key, name, description, json_schema, example, created_at, updated_at";

fn select(tenant: TenantKey) -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM event_types WHERE tenant_key = ?"), tenant)
}

fn read(row: &mut Row) -> Result<EventTypeEntry> {
    Ok(EventTypeEntry {
        key: row.take()?,
        name: row.take()?,
        definition: EventTypeDefinition {
            description: row.take()?,
            schema: row.take()?,
            example: row.take()?,
        },
        created_at: row.take()?,
        updated_at: row.take()?,
    })
}

impl crate::EventTypeStore {
    /// Gives nothing if the tenant is gone.
    pub async fn put(
        &self,
        tenant: TenantKey,
        name: &EventType,
        definition: &EventTypeDefinition,
        now: Timestamp,
    ) -> Result<Option<EventTypeEntry>> {
        self.put_if(tenant, name, definition, now, |_| true).await
    }

    /// Gives nothing if the tenant is gone, or if `allows` refuses the definition that is stored
    /// now. That is read in the same transaction.
    pub async fn put_if(
        &self,
        tenant: TenantKey,
        name: &EventType,
        EventTypeDefinition { description, schema, example }: &EventTypeDefinition,
        now: Timestamp,
        allows: impl FnOnce(Option<&EventTypeDefinition>) -> bool,
    ) -> Result<Option<EventTypeEntry>> {
        let put = format!(
            "INSERT INTO event_types (tenant_key, name, description, json_schema, example, created_at, updated_at)
             SELECT key, ?, ?, ?, ?, ?, ? FROM tenants WHERE key = ?
             ON CONFLICT (tenant_key, name) DO UPDATE SET description = excluded.description,
                 json_schema = excluded.json_schema, example = excluded.example, updated_at = excluded.updated_at
             RETURNING {COLUMNS}"
        );
        let mut tx = self.begin_change().await?;
        let stored = tx.first(select(tenant).and("name = ?", Some(name)), read).await?;
        if !allows(stored.as_ref().map(|stored| &stored.definition)) {
            return Ok(None);
        }
        let put = sql!(put, name, description, schema.as_ref(), example.as_ref(), now, now, tenant);
        let saved = tx.first(put, read).await?;
        tx.commit().await?;
        Ok(saved)
    }

    pub async fn get(&self, tenant: TenantKey, name: &EventType) -> Result<Option<EventTypeEntry>> {
        let select = select(tenant).and("name = ?", Some(name));
        self.backend.read_urgently().await?.first(select, read).await
    }

    /// A page ends early once its schemas and examples come to `PAGE_CHARS`.
    pub async fn list(&self, tenant: TenantKey, page: PageRequest) -> Result<Page<EventTypeEntry>> {
        let lengths = "SELECT coalesce(length(json_schema), 0) + coalesce(length(example), 0)
                       FROM event_types WHERE tenant_key = ?";
        let mut session = self.backend.read().await?;
        let lengths: Vec<usize> =
            session.all(page.cut(sql!(lengths, tenant), "key"), Row::take).await?;
        let mut sum = 0;
        let last = lengths.iter().position(|length| {
            sum += length;
            sum >= PAGE_CHARS
        });
        let page =
            PageRequest { limit: last.map_or(page.limit, |at| page.limit.min(at + 1)), ..page };
        let types = session.all(page.cut(select(tenant), "key"), read).await?;
        Ok(page.page(types, |cataloged| cataloged.key))
    }

    /// The newest first.
    pub async fn names(&self, tenant: TenantKey, limit: usize) -> Result<Vec<EventType>> {
        let select = "SELECT name FROM event_types WHERE tenant_key = ? ORDER BY key DESC LIMIT ?";
        self.backend.read().await?.all(sql!(select, tenant, limit), Row::take).await
    }

    pub async fn names_with_schema(&self, tenant: TenantKey) -> Result<Vec<EventType>> {
        let select =
            "SELECT name FROM event_types WHERE tenant_key = ? AND json_schema IS NOT NULL";
        self.backend.read_urgently().await?.all(sql!(select, tenant), Row::take).await
    }

    /// Says whether there was one.
    pub async fn delete(&self, tenant: TenantKey, name: &EventType) -> Result<bool> {
        self.change(sql!("DELETE FROM event_types WHERE tenant_key = ? AND name = ?", tenant, name))
            .await
    }
}
