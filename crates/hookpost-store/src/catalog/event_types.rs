//! A tenant's catalog of event types. It inherits the types that other tenants share, unless it has
//! its own of the same name.

use super::changes::CatalogWriter;
use crate::backend::{Connections, Transaction};
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::sql::{Row, Sql, WritableRow};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::audit::{AuditAction, Author, changed_fields};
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
        /// Whether all other tenants inherit it.
        pub shared: bool,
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
        Self {
            description,
            schema,
            example,
            enforce: true,
            deprecated,
            hidden,
            shared: false,
            group,
            svix,
        }
    }

    /// Returns the JSON names of the settings that are different in `other`.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let differ = |one: &Option<Box<RawValue>>, other: &Option<Box<RawValue>>| {
            one.as_deref().map(RawValue::get) != other.as_deref().map(RawValue::get)
        };
        changed_fields([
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
            ("shared", self.shared != other.shared),
        ])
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
#[derive(Debug, Clone)]
pub struct EventTypeFilter {
    /// The tenant.
    pub tenant: TenantKey,
    /// Leaves out those that are hidden.
    pub is_for_customer: bool,
    /// Leaves out those that are archived.
    pub omits_archived: bool,
    /// Leaves out those that are not allowed, if there is a list.
    pub allowed: Option<AllowedTypes>,
}

/// Returns the `FROM` and `WHERE` clauses for the tenant's own types and those that it inherits.
fn in_catalog_of(tenant: TenantKey) -> Sql {
    let rows = "FROM event_types WHERE (tenant_key = ? OR shared = 1 AND NOT EXISTS (
        SELECT 1 FROM event_types own WHERE own.tenant_key = ? AND own.name = event_types.name))";
    sql!(rows, tenant, tenant)
}

impl EventTypeFilter {
    fn rows(&self) -> Sql {
        in_catalog_of(self.tenant)
            .and_type_matches("name", self.allowed.as_ref().map(AllowedTypes::patterns))
            .and("hidden = ?", self.is_for_customer.then_some(false))
            .and("archived = ?", self.omits_archived.then_some(false))
    }
}

/// An event type in a tenant's catalog.
#[derive(Debug, Clone)]
pub struct EventTypeEntry {
    /// The tenant that it belongs to, which is another if it is inherited.
    pub tenant: TenantKey,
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
        tenant: TenantKey = "tenant_key",
        name: EventType,
        definition: EventTypeDefinition,
        created_at: Timestamp,
        updated_at: Timestamp,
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
        tenant: TenantKey = "column1",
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
    /// Creates or replaces one of the tenant's own types, if `allows` accepts the stored definition
    /// in the same transaction. Returns `None` if it doesn't, or if the tenant has been deleted.
    /// Fails with [`Exists`](crate::StoreError::Exists) if another tenant shares the same name.
    pub async fn put_if(
        &self,
        tenant: TenantKey,
        name: &EventType,
        definition: &EventTypeDefinition,
        by: &Author,
        allows: impl FnOnce(Option<&EventTypeDefinition>) -> bool,
    ) -> Result<Option<EventTypeEntry>> {
        let now = by.at;
        let mut tx = self.writer.begin().await?;
        let stored: Option<EventTypeEntry> = tx.first(select_named(tenant, name)).await?;
        if !allows(stored.as_ref().map(|stored| &stored.definition)) {
            return Ok(None);
        }
        let entry = EventTypeEntry {
            tenant,
            name: name.clone(),
            definition: definition.clone(),
            created_at: now,
            updated_at: now,
        };
        let upsert = entry
            .insert_where("event_types")
            .then(sql!("AND EXISTS (SELECT 1 FROM tenants WHERE key = ?)", tenant))
            .then(sql!("ON CONFLICT (tenant_key, name) DO UPDATE SET updated_at = ?,", now))
            .then(definition.assignment())
            .then(EventTypeEntry::returning());
        let saved = tx.first(upsert).await?;
        if saved.is_some() {
            let stored = stored.map(|stored| stored.definition);
            record_change(&mut tx, (tenant, name), stored.as_ref(), Some(definition), by).await?;
        }
        tx.commit().await?;
        Ok(saved)
    }

    /// Returns the event type with this name that the tenant has or inherits.
    pub async fn get(&self, tenant: TenantKey, name: &EventType) -> Result<Option<EventTypeEntry>> {
        let select = select!(EventTypeEntry, "").then(in_catalog_of(tenant));
        self.db.read().await?.first(select.then(sql!("AND name = ?", name))).await
    }

    /// Returns the schemas of those of the event types that enforce one, to fill a cache. `types`
    /// must not be empty.
    pub async fn look_up_schemas(
        &self,
        types: &[(TenantKey, EventType)],
    ) -> Result<HashMap<(TenantKey, EventType), Box<RawValue>>> {
        let select = select!(SchemaRow, "FROM")
            .values_table(types.iter().map(|(tenant, name)| sql!("?, ?", tenant, name)))
            .then(sql!(
                "CROSS JOIN event_types WHERE key = coalesce(
                    (SELECT key FROM event_types WHERE tenant_key = column1 AND name = column2),
                    (SELECT key FROM event_types WHERE shared = 1 AND name = column2))"
            ))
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
        let select = sql!("SELECT name").then(in_catalog_of(tenant));
        let select = select.then(sql!("AND json_schema IS NOT NULL AND enforce = 1"));
        self.db.read_for_cache().await?.values(select).await
    }

    /// Deletes one of the tenant's own types, if `allows` accepts its definition in the same
    /// transaction. Returns whether it did.
    pub async fn delete_if(
        &self,
        tenant: TenantKey,
        name: &EventType,
        by: &Author,
        allows: impl FnOnce(&EventTypeDefinition) -> bool,
    ) -> Result<bool> {
        let delete =
            sql!("DELETE FROM event_types WHERE tenant_key = ? AND name = ?", tenant, name);
        let mut tx = self.writer.begin().await?;
        let deleted: Option<EventTypeDefinition> =
            tx.first(delete.then(EventTypeDefinition::returning())).await?;
        let Some(deleted) = deleted.filter(allows) else { return Ok(false) };
        record_change(&mut tx, (tenant, name), Some(&deleted), None, by).await?;
        tx.commit().await.map(|()| true)
    }
}

/// Records that a definition was created, replaced or deleted, for the audit log and the caches.
async fn record_change(
    tx: &mut Transaction,
    (tenant, name): (TenantKey, &EventType),
    old: Option<&EventTypeDefinition>,
    new: Option<&EventTypeDefinition>,
    by: &Author,
) -> Result<()> {
    let (action, fields) = match (old, new) {
        (Some(old), Some(new)) => (AuditAction::EventTypeUpdated, old.differences(new)),
        (None, _) => (AuditAction::EventTypeCreated, Vec::new()),
        (_, None) => (AuditAction::EventTypeDeleted, Vec::new()),
    };
    tx.execute(
        AuditRecord::new(action, Place::Tenant(tenant)).about(name).with_fields(&fields).insert(by),
    )
    .await?;
    tx.execute(change_log::record(Change::EventType(tenant, name.clone()))).await?;
    let is_inheritable =
        sql!("SELECT EXISTS (SELECT 1 FROM event_types WHERE shared = 1 AND name = ?)", name);
    let [had_schema, has_schema] =
        [old, new].map(|it| it.is_some_and(EventTypeDefinition::checks_events));
    // A tenant's own type hides the schema of a shared one.
    if had_schema != has_schema || tx.value(is_inheritable).await? {
        tx.execute(change_log::record(Change::TypesWithSchema(tenant))).await?;
    }
    if old.into_iter().chain(new).any(|definition| definition.shared) {
        tx.execute(change_log::record(Change::SharedEventTypes)).await?;
    }
    Ok(())
}
