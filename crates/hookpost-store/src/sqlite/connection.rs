//! Runs the shared statements on SQLite.

use super::pool::Lease;
use super::reserve::{self, Write};
use super::{hot, lines, spans};
use crate::backend::Connection;
use crate::queue::lines::Line;
use crate::queue::rows::{DeliveryRow, lines_of};
use crate::sql::{Row, Sql, Value};
use crate::{Result, StoreError, WriteBatch};
use async_trait::async_trait;
use bytes::Bytes;
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{ToSql, params_from_iter};
use std::collections::BTreeSet;
use std::path::Path;

const RELEASED_PAGES_A_STEP: i64 = 4096;

impl ToSql for Value {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Value::Integer(number) => number.to_sql(assign),
            Value::Text(text) => text.to_sql(assign),
            Value::Blob(bytes) => bytes.as_deref().to_sql(assign),
        }
    }
}

impl FromSql for Value {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Text(_) => Value::Text(Some(value.as_str()?.into())),
            ValueRef::Blob(bytes) => Value::Blob(Some(Bytes::copy_from_slice(bytes))),
            _ => Value::Integer(value.as_i64_or_null()?),
        })
    }
}

pub fn execute(connection: &rusqlite::Connection, sql: &Sql) -> rusqlite::Result<u64> {
    connection.execute(&sql.text, params_from_iter(&sql.values)).map(|changed| changed as u64)
}

#[async_trait]
impl Connection for Lease {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Row>> {
        self.run(move |connection| {
            let mut statement = connection.prepare(&sql.text)?;
            let width = statement.column_count();
            let read = |row: &rusqlite::Row<'_>| {
                (0..width).map(|column| row.get(column)).collect::<Result<_, _>>().map(Row::new)
            };
            statement.query_map(params_from_iter(&sql.values), read)?.collect()
        })
        .await
    }

    async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.run(move |connection| execute(connection, &sql)).await
    }

    async fn script(&mut self, statements: &'static str) -> Result<()> {
        self.run(|connection| connection.execute_batch(statements)).await
    }

    async fn has_schema(&mut self) -> Result<bool> {
        let select = sql!("SELECT 1 FROM sqlite_schema WHERE name = 'schema_version'");
        Ok(!self.query(select).await?.is_empty())
    }

    async fn log_keys(&mut self, count: usize, now: Timestamp) -> Result<Vec<i64>> {
        self.run(move |connection| Ok(spans::take_keys(connection, count, now, now)?.collect()))
            .await
    }

    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()> {
        let insert = move |connection: &rusqlite::Connection, path: &Path| {
            if !rows.is_empty() && !reserve::fits(connection, path, Write::of_rows(rows.len()))? {
                return Ok(Err(StoreError::DiskFull));
            }
            let mut find = connection.prepare_cached("SELECT 1 FROM events WHERE key = ?")?;
            for row in &rows {
                if !find.exists([row.pending.event.0])? {
                    return Ok(Err(StoreError::RolledBack));
                }
            }
            hot::insert_deliveries(connection, &rows).map(Ok)
        };
        self.run_at(insert).await?
    }

    async fn publish(&mut self, round: WriteBatch) -> Result<()> {
        self.run(move |connection| {
            let plan = hot::publish(connection, &round)?;
            lines::advance(connection, &lines_of(&plan.deliveries)).map(drop)
        })
        .await
    }

    /// There is only one writer.
    async fn lock_lines(&mut self, _: AppKey) -> Result<()> {
        Ok(())
    }

    async fn advance_lines(&mut self, lines: BTreeSet<Line>) -> Result<()> {
        self.run(move |connection| lines::advance(connection, &lines).map(drop)).await
    }

    /// On a disk that is nearly full, the next writes do it instead, in steps that fit.
    async fn release_space(&mut self) -> Result<()> {
        self.run_at(|connection, path| {
            if reserve::may_move(connection, path, RELEASED_PAGES_A_STEP)? {
                connection.pragma(None, "incremental_vacuum", RELEASED_PAGES_A_STEP, |_| Ok(()))?;
            }
            Ok(())
        })
        .await
    }

    async fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").await
    }
}
