//! A tenant's catalog of event types.

use super::changes::CatalogWriter;
use crate::backend::Connections;
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::change_log::{self, Change};
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::labels::NameSet;
use hookpost_core::time::Timestamp;
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::sync::Arc;

/// Limits the schemas and examples of one page. A thousand of the largest would take 320 MiB, and
/// are copied several times before they are sent.
const MAX_PAGE_CHARS: usize = 4 << 20;

writable_row! {
    /// What a user has saved for an event type. Two definitions are equal only if their JSON has
    /// the same text.
    #[derive(Debug, Clone)]
    pub struct EventTypeDefinition {
        /// What the event means.
        pub description: Label,
        /// The JSON Schema that an event's data must match.
        pub schema: Option<Box<RawValue>> = "json_schema",
        /// An example of an event's data.
        pub example: Option<Box<RawValue>>,
        /// Whether events are checked against the schema. Otherwise it only describes them.
        pub enforce: bool,
        /// Whether subscribers should stop using it.
        pub deprecated: bool,
        /// Whether it is left out of the catalog that customers see.
        pub hidden: bool,
        /// The heading that it is listed under.
        pub group: Option<Label> = "group_name",
        /// What only Svix's API uses.
        pub svix: SvixTypeSettings,
    }
}

writable_row! {
    /// The settings of an event type that only Svix's API has.
    #[derive(Debug, Clone, Default)]
    pub struct SvixTypeSettings {
        /// Whether it was deleted in the way that can be undone.
        pub archived: bool,
        /// The features that a customer would need in order to see it.
        pub feature_flags: NameSet,
        /// An object with the schema of each version. The definition's schema is the latest.
        pub schema_versions: Option<Box<RawValue>>,
    }
}

impl EventTypeDefinition {
    /// Returns a definition that has nothing but a description.
    pub fn new(description: Label) -> Self {
        let (schema, example, deprecated, hidden, group, svix) = Default::default();
        Self { description, schema, example, enforce: true, deprecated, hidden, group, svix }
    }

    /// Returns the JSON names of the settings that are different in `other`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let differ = |one: &Option<Box<RawValue>>, other: &Option<Box<RawValue>>| {
            one.as_deref().map(RawValue::get) != other.as_deref().map(RawValue::get)
        };
        let settings = [
            ("description", self.description != other.description),
            ("schema", differ(&self.schema, &other.schema)),
            ("example", differ(&self.example, &other.example)),
            ("enforce", self.enforce != other.enforce),
            ("deprecated", self.deprecated != other.deprecated),
            ("hidden", self.hidden != other.hidden),
            ("group", self.group != other.group),
            ("archived", self.svix.archived != other.svix.archived),
            ("featureFlags", self.svix.feature_flags != other.svix.feature_flags),
            ("schemas", differ(&self.svix.schema_versions, &other.svix.schema_versions)),
        ];
        settings.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }

    fn checks_events(&self) -> bool {
        self.enforce && self.schema.is_some()
    }
}

impl PartialEq for EventTypeDefinition {
    fn eq(&self, other: &Self) -> bool {
        self.differences(other).is_empty()
    }
}

/// Which of a tenant's event types to read.
#[derive(Debug, Clone, Copy)]
pub struct EventTypeFilter {
    /// The tenant.
    pub tenant: TenantKey,
    /// Leaves out those that are hidden.
    pub is_for_customer: bool,
    /// Leaves out those that are archived.
    pub omits_archived: bool,
}

impl EventTypeFilter {
    fn rows(self) -> Sql {
        sql!("FROM event_types WHERE tenant_key = ?", self.tenant)
            .and("hidden = ?", self.is_for_customer.then_some(false))
            .and("archived = ?", self.omits_archived.then_some(false))
    }
}

/// An event type in a tenant's catalog.
#[derive(Debug, Clone)]
pub struct EventTypeEntry {
    /// Its name, such as `order.paid`.
    pub name: EventType,
    /// Its description, schema and example.
    pub definition: EventTypeDefinition,
    /// When it was first saved.
    pub created_at: Timestamp,
    /// When it was last saved.
    pub updated_at: Timestamp,
}

writable_row! {
    impl EventTypeEntry {
        name: EventType,
        definition: EventTypeDefinition,
        created_at: Timestamp,
        updated_at: Timestamp,
    }
}

writable_row! {
    struct EventTypeRow {
        tenant: TenantKey = "tenant_key",
        entry: EventTypeEntry,
    }
}

row! {
    struct StoredEventType {
        key: i64,
        entry: EventTypeEntry,
    }
}

row! {
    struct SchemaRow {
        tenant: TenantKey = "tenant_key",
        name: EventType,
        schema: Box<RawValue> = "json_schema",
    }
}

fn select_named(tenant: TenantKey, name: &EventType) -> Sql {
    select!(EventTypeEntry, "FROM event_types WHERE tenant_key = ? AND name = ?", tenant, name)
}

/// Saves, reads and deletes event types.
#[derive(Clone)]
pub struct EventTypeStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl EventTypeStore {
    /// Creates or replaces an event type. Returns `None` if the tenant has been deleted.
    pub async fn put(
        &self,
        tenant: TenantKey,
        name: &EventType,
        definition: &EventTypeDefinition,
        now: Timestamp,
    ) -> Result<Option<EventTypeEntry>> {
        self.put_if(tenant, name, definition, now, |_| true).await
    }

    /// Like [`Self::put`], but first passes the stored definition to `allows`, in the same
    /// transaction. If that returns false, nothing changes and the result is `None`.
    pub async fn put_if(
        &self,
        tenant: TenantKey,
        name: &EventType,
        definition: &EventTypeDefinition,
        now: Timestamp,
        allows: impl FnOnce(Option<&EventTypeDefinition>) -> bool,
    ) -> Result<Option<EventTypeEntry>> {
        let mut tx = self.writer.begin().await?;
        let stored: Option<EventTypeEntry> = tx.first(select_named(tenant, name)).await?;
        if !allows(stored.as_ref().map(|stored| &stored.definition)) {
            return Ok(None);
        }
        let entry = EventTypeEntry {
            name: name.clone(),
            definition: definition.clone(),
            created_at: now,
            updated_at: now,
        };
        let upsert = EventTypeRow { tenant, entry }
            .insert_where("event_types")
            .then(sql!("AND EXISTS (SELECT 1 FROM tenants WHERE key = ?)", tenant))
            .then(sql!("ON CONFLICT (tenant_key, name) DO UPDATE SET updated_at = ?,", now))
            .then(definition.assignment())
            .then(EventTypeEntry::returning());
        let saved = tx.first(upsert).await?;
        tx.execute(change_log::record(Change::EventType(tenant, name.clone()))).await?;
        let had_schema = stored.is_some_and(|stored| stored.definition.checks_events());
        if had_schema != definition.checks_events() {
            tx.execute(change_log::record(Change::TypesWithSchema(tenant))).await?;
        }
        tx.commit().await?;
        Ok(saved)
    }

    /// Returns the tenant's event type with this name.
    pub async fn get(&self, tenant: TenantKey, name: &EventType) -> Result<Option<EventTypeEntry>> {
        self.db.read().await?.first(select_named(tenant, name)).await
    }

    /// Returns the schemas of those of the event types that enforce one, to fill a cache. `types`
    /// must not be empty.
    pub async fn look_up_schemas(
        &self,
        types: &[(TenantKey, EventType)],
    ) -> Result<HashMap<(TenantKey, EventType), Box<RawValue>>> {
        let select = select!(SchemaRow, "FROM")
            .values_table(types.iter().map(|(tenant, name)| sql!("?, ?", tenant, name)))
            .then(sql!("CROSS JOIN event_types WHERE tenant_key = column1 AND name = column2"))
            .then(sql!("AND json_schema IS NOT NULL AND enforce = 1"));
        let rows: Vec<SchemaRow> = self.db.read_for_cache().await?.all(select).await?;
        Ok(rows.into_iter().map(|row| ((row.tenant, row.name), row.schema)).collect())
    }

    /// Returns a page of event types, by their age. The page ends early once its schemas and
    /// examples add up to 4 MiB.
    pub async fn list(
        &self,
        filter: EventTypeFilter,
        page: PageRequest,
    ) -> Result<Page<EventTypeEntry>> {
        self.read_page(page, |page| page.restrict(filter.rows())).await
    }

    /// Like [`Self::list`], but by their names. It continues from `after`, and not from a cursor.
    pub async fn list_by_name(
        &self,
        filter: EventTypeFilter,
        after: Option<&EventType>,
        page: PageRequest,
    ) -> Result<Page<EventTypeEntry>> {
        let (direction, follows) = page.direction();
        let rows = |page: PageRequest| {
            let order = sql!(format!("ORDER BY name {direction} LIMIT ?"), page.rows_to_read());
            filter.rows().and(&format!("name {follows} ?"), after).then(order)
        };
        self.read_page(page, rows).await
    }

    /// `rows` returns the part of a page's statement that starts with `FROM`.
    async fn read_page(
        &self,
        page: PageRequest,
        rows: impl Fn(PageRequest) -> Sql,
    ) -> Result<Page<EventTypeEntry>> {
        let lengths = "SELECT coalesce(length(json_schema), 0) + coalesce(length(example), 0)
            + coalesce(length(schema_versions), 0)";
        let mut session = self.db.read().await?;
        let lengths: Vec<usize> = session.values(sql!(lengths).then(rows(page))).await?;
        let mut sum = 0;
        let last = lengths.iter().position(|length| {
            sum += length;
            sum >= MAX_PAGE_CHARS
        });
        let limit = last.map_or(page.limit, |index| page.limit.min(index + 1));
        let page = PageRequest { limit, ..page };
        let rows: Vec<StoredEventType> =
            session.all(select!(StoredEventType, "").then(rows(page))).await?;
        Ok(page.page(rows, |row| row.key).map(|row| row.entry))
    }

    /// Returns the names of the newest event types that are not deprecated, newest first.
    pub async fn current_names(
        &self,
        filter: EventTypeFilter,
        limit: usize,
    ) -> Result<Vec<EventType>> {
        let order = sql!("AND deprecated = 0 ORDER BY key DESC LIMIT ?", limit);
        self.db.read().await?.values(sql!("SELECT name").then(filter.rows()).then(order)).await
    }

    /// Returns those of these names that the catalog has.
    pub async fn known_names(
        &self,
        filter: EventTypeFilter,
        names: &[EventType],
    ) -> Result<Vec<EventType>> {
        let select = sql!("SELECT name").then(filter.rows()).then(sql!("AND name IN")).list(names);
        self.db.read().await?.values(select).await
    }

    /// Returns the names of the tenant's event types that enforce a schema, to fill a cache.
    pub async fn names_with_schema(&self, tenant: TenantKey) -> Result<Vec<EventType>> {
        let select = "SELECT name FROM event_types
            WHERE tenant_key = ? AND json_schema IS NOT NULL AND enforce = 1";
        self.db.read_for_cache().await?.values(sql!(select, tenant)).await
    }

    /// Deletes an event type. Returns whether it was found.
    pub async fn delete(&self, tenant: TenantKey, name: &EventType) -> Result<bool> {
        let delete = "DELETE FROM event_types WHERE tenant_key = ? AND name = ?
                      RETURNING json_schema IS NOT NULL";
        let mut tx = self.writer.begin().await?;
        let had_schema: Option<bool> = tx.first_value(sql!(delete, tenant, name)).await?;
        if had_schema == Some(true) {
            tx.execute(change_log::record(Change::EventType(tenant, name.clone()))).await?;
            tx.execute(change_log::record(Change::TypesWithSchema(tenant))).await?;
        }
        tx.commit().await?;
        Ok(had_schema.is_some())
    }
}
