//! Implements the traits of one connection for SQLite.

use super::pool::PooledConnection;
use super::reserve::{self, WriteKind};
use super::values::{all_values, execute};
use super::{ordering, publish, space, spans};
use crate::backend::{
    DiskConnection, QueueChange, QueueConnection, SchemaConnection, SqlConnection,
};
use crate::batch::WriteBatch;
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{DeliveryRow, joined_groups};
use crate::error::{Result, StoreError};
use crate::sql::{Sql, Value};
use async_trait::async_trait;
use hookpost_core::time::Timestamp;
use rusqlite::{Connection, params_from_iter};
use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

const PAGES_PER_RELEASE: i64 = 32;
const RELEASES_PER_STEP: i64 = 32;
/// Moving a page takes longer when more pages are free, so a step is limited by time as well.
const RELEASE_TIME: Duration = Duration::from_millis(3);

#[async_trait]
impl SqlConnection for PooledConnection {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Vec<Value>>> {
        self.run(move |connection| query(connection, &sql)).await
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
            let mut find = connection
                .prepare_cached("SELECT 1 FROM events WHERE key = ? AND erased_at IS NULL")?;
            for row in &rows {
                if !find.exists([row.pending.event.0])? {
                    return Ok(Err(StoreError::RolledBack));
                }
            }
            publish::insert_deliveries(connection, &rows).map(Ok)
        };
        self.run_with_path(insert).await?
    }

    async fn publish(&mut self, batch: WriteBatch) -> Result<BTreeSet<OrderingGroup>> {
        self.run(move |connection| {
            Ok(joined_groups(&publish::publish(connection, &batch)?.deliveries))
        })
        .await
    }

    /// There is only one writer, so no app needs a lock.
    async fn change(&mut self, change: QueueChange) -> Result<Vec<Vec<Value>>> {
        self.run(move |connection| {
            let mut rows = Vec::new();
            for statement in &change.statements {
                rows = query(connection, statement)?;
            }
            ordering::advance(connection, &change.groups)?;
            if change.commits {
                connection.execute_batch("COMMIT")?;
            }
            Ok(rows)
        })
        .await
    }
}

#[async_trait]
impl DiskConnection for PooledConnection {
    /// If the disk is nearly full, it does nothing, and later writes free the space in small steps.
    async fn release_space(&mut self) -> Result<bool> {
        self.run_with_path(|connection, path| {
            let began = Instant::now();
            if !reserve::can_move_pages(connection, path, RELEASES_PER_STEP * PAGES_PER_RELEASE)? {
                return Ok(false);
            }
            let free = space::free_pages(connection)?;
            for _ in (0..RELEASES_PER_STEP).take_while(|_| began.elapsed() < RELEASE_TIME) {
                connection.pragma(None, "incremental_vacuum", PAGES_PER_RELEASE, |_| Ok(()))?;
            }
            Ok((1..free).contains(&space::free_pages(connection)?))
        })
        .await
    }
}

fn query(connection: &Connection, sql: &Sql) -> rusqlite::Result<Vec<Vec<Value>>> {
    let mut statement = connection.prepare(&sql.text)?;
    let width = statement.column_count();
    statement.query_map(params_from_iter(&sql.values), |row| all_values(row, width))?.collect()
}
