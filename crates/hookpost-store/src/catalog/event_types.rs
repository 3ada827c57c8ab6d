//! A tenant's catalog of event types.

use crate::sql::{Row, Sql};
use crate::{Page, PageRequest, Result, Store};
use hookpost_core::ids::{EventType, Label, TenantKey};
use hookpost_core::time::Timestamp;
use serde_json::value::RawValue;

#[derive(Debug, Clone)]
pub struct TypeDefinition {
    pub description: Label,
    pub schema: Option<Box<RawValue>>,
    pub example: Option<Box<RawValue>>,
}

#[derive(Debug, Clone)]
pub struct CatalogedType {
    key: i64,
    pub name: EventType,
    pub definition: TypeDefinition,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

const COLUMNS: &str = "key, name, description, json_schema, example, created_at, updated_at";

fn select(tenant: TenantKey) -> Sql {
    sql!(format!("SELECT {COLUMNS} FROM event_types WHERE tenant_key = ?"), tenant)
}

fn read(row: &mut Row) -> Result<CatalogedType> {
    Ok(CatalogedType {
        key: row.take()?,
        name: row.take()?,
        definition: TypeDefinition {
            description: row.take()?,
            schema: row.take()?,
            example: row.take()?,
        },
        created_at: row.take()?,
        updated_at: row.take()?,
    })
}

impl Store {
    /// Gives nothing if the tenant is gone.
    pub async fn put_event_type(
        &self,
        tenant: TenantKey,
        name: &EventType,
        TypeDefinition { description, schema, example }: &TypeDefinition,
        now: Timestamp,
    ) -> Result<Option<CatalogedType>> {
        let put = format!(
            "INSERT INTO event_types (tenant_key, name, description, json_schema, example, created_at, updated_at)
             SELECT key, ?, ?, ?, ?, ?, ? FROM tenants WHERE key = ?
             ON CONFLICT (tenant_key, name) DO UPDATE SET description = excluded.description,
                 json_schema = excluded.json_schema, example = excluded.example, updated_at = excluded.updated_at
             RETURNING {COLUMNS}"
        );
        let mut tx = self.begin_change().await?;
        let put = sql!(put, name, description, schema.as_ref(), example.as_ref(), now, now, tenant);
        let saved = tx.first(put, read).await?;
        tx.commit().await?;
        Ok(saved)
    }

    pub async fn event_type(
        &self,
        tenant: TenantKey,
        name: &EventType,
    ) -> Result<Option<CatalogedType>> {
        let select = select(tenant).and("name = ?", Some(name));
        self.backend.read_urgently().await?.first(select, read).await
    }

    pub async fn event_types(
        &self,
        tenant: TenantKey,
        page: PageRequest,
    ) -> Result<Page<CatalogedType>> {
        let types = self.backend.read().await?.all(page.cut(select(tenant), "key"), read).await?;
        Ok(page.page(types, |cataloged| cataloged.key))
    }

    pub async fn types_with_schema(&self, tenant: TenantKey) -> Result<Vec<EventType>> {
        let select =
            "SELECT name FROM event_types WHERE tenant_key = ? AND json_schema IS NOT NULL";
        self.backend.read_urgently().await?.all(sql!(select, tenant), Row::take).await
    }

    /// Says whether there was one.
    pub async fn delete_event_type(&self, tenant: TenantKey, name: &EventType) -> Result<bool> {
        self.change(sql!("DELETE FROM event_types WHERE tenant_key = ? AND name = ?", tenant, name))
            .await
    }
}
