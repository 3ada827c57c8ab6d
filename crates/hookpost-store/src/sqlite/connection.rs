//! Implements the traits of one connection for SQLite.

use super::pool::PooledConnection;
use super::reserve::{self, WriteKind};
use super::values::{all_values, execute};
use super::{ordering, publish, spans};
use crate::backend::{DiskConnection, QueueConnection, SchemaConnection, SqlConnection};
use crate::batch::WriteBatch;
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{DeliveryRow, joined_groups};
use crate::error::{Result, StoreError};
use crate::sql::{Sql, Value};
use async_trait::async_trait;
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, params_from_iter};
use std::collections::BTreeSet;
use std::path::Path;

const RELEASED_PAGES_PER_STEP: i64 = 4096;

#[async_trait]
impl SqlConnection for PooledConnection {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Vec<Value>>> {
        self.run(move |connection| {
            let mut statement = connection.prepare(&sql.text)?;
            let width = statement.column_count();
            statement
                .query_map(params_from_iter(&sql.values), |row| all_values(row, width))?
                .collect()
        })
        .await
    }

    async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.run(move |connection| execute(connection, &sql)).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.run_script("COMMIT").await
    }
}

#[async_trait]
impl SchemaConnection for PooledConnection {
    async fn has_schema(&mut self) -> Result<bool> {
        let select = sql!("SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'");
        Ok(!self.query(select).await?.is_empty())
    }

    async fn run_script(&mut self, script: &'static str) -> Result<()> {
        self.run(|connection| connection.execute_batch(script)).await
    }
}

#[async_trait]
impl QueueConnection for PooledConnection {
    async fn allocate_log_keys(&mut self, count: usize, now: Timestamp) -> Result<Vec<i64>> {
        self.run(move |connection| Ok(spans::allocate_keys(connection, count, now, now)?.collect()))
            .await
    }

    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()> {
        let insert = move |connection: &Connection, path: &Path| {
            let kind = WriteKind::of_rows(rows.len());
            if !rows.is_empty() && !reserve::fits(connection, path, kind)? {
                return Ok(Err(StoreError::DiskFull));
            }
            let mut find = connection.prepare_cached("SELECT 1 FROM events WHERE key = ?")?;
            for row in &rows {
                if !find.exists([row.pending.event.0])? {
                    return Ok(Err(StoreError::RolledBack));
                }
            }
            publish::insert_deliveries(connection, &rows).map(Ok)
        };
        self.run_with_path(insert).await?
    }

    async fn publish(&mut self, batch: WriteBatch) -> Result<()> {
        self.run(move |connection| {
            let plan = publish::publish(connection, &batch)?;
            ordering::advance(connection, &joined_groups(&plan.deliveries)).map(drop)
        })
        .await
    }

    /// There is only one writer, so no lock is needed.
    async fn lock_groups(&mut self, _: AppKey) -> Result<()> {
        Ok(())
    }

    async fn advance_groups(&mut self, groups: BTreeSet<OrderingGroup>) -> Result<()> {
        self.run(move |connection| ordering::advance(connection, &groups).map(drop)).await
    }
}

#[async_trait]
impl DiskConnection for PooledConnection {
    /// If the disk is nearly full, it does nothing, and later writes free the space in small steps.
    async fn release_space(&mut self) -> Result<()> {
        self.run_with_path(|connection, path| {
            if reserve::can_move_pages(connection, path, RELEASED_PAGES_PER_STEP)? {
                connection
                    .pragma(None, "incremental_vacuum", RELEASED_PAGES_PER_STEP, |_| Ok(()))?;
            }
            Ok(())
        })
        .await
    }
}
