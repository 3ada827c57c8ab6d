//! Implements the traits of one connection for PostgreSQL.

use super::client::{Client, number_placeholders};
use super::locks::{self, AppLock};
use super::parameters::Parameter;
use super::pool::PooledConnection;
use super::{ordering, publish};
use crate::backend::{
    DiskConnection, QueueChange, QueueConnection, SchemaConnection, SqlConnection,
};
use crate::batch::WriteBatch;
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::{DeliveryRow, joined_groups};
use crate::error::{Result, StoreError};
use crate::sql::{Sql, Value};
use async_trait::async_trait;
use futures_util::future::try_join_all;
use futures_util::try_join;
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;

#[async_trait]
impl SqlConnection for PooledConnection {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Vec<Value>>> {
        let text = number_placeholders(&sql.text);
        let parameters = sql.values.iter().map(Parameter::of).collect();
        self.call(|client| client.query(&text, parameters)).await
    }

    async fn execute(&mut self, sql: Sql) -> Result<u64> {
        self.call(|client| client.execute(&sql)).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.run_script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }
}

#[async_trait]
impl SchemaConnection for PooledConnection {
    async fn has_schema(&mut self) -> Result<bool> {
        let select = "SELECT TRUE FROM pg_tables
                      WHERE schemaname = current_schema() AND tablename = 'schema_version'";
        Ok(!self.query(sql!(select)).await?.is_empty())
    }

    async fn run_script(&mut self, script: &'static str) -> Result<()> {
        self.call(|client| client.run_script(script)).await
    }
}

#[async_trait]
impl QueueConnection for PooledConnection {
    async fn allocate_log_keys(&mut self, count: usize, _: Timestamp) -> Result<Vec<i64>> {
        self.call(|client| publish::allocate_keys(client, count)).await
    }

    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()> {
        let events: BTreeSet<i64> = rows.iter().map(|row| row.pending.event.0).collect();
        let lock =
            "SELECT FROM events WHERE key = ANY ($1) AND erased_at IS NULL ORDER BY key FOR SHARE";
        let keys = vec![Parameter::integers(events.iter().copied())];
        if self.call(|client| client.query(lock, keys)).await?.len() < events.len() {
            return Err(StoreError::RolledBack);
        }
        self.call(|client| publish::insert_deliveries(client, &rows)).await
    }

    async fn publish(&mut self, batch: WriteBatch) -> Result<BTreeSet<OrderingGroup>> {
        let plan = self.call(|client| publish::publish(client, &batch)).await?;
        Ok(joined_groups(&plan.deliveries))
    }

    async fn change(&mut self, change: QueueChange) -> Result<Vec<Vec<Value>>> {
        let commits = change.commits;
        let rows = self.call(|client| send_change(client, change)).await?;
        self.in_transaction &= !commits;
        Ok(rows)
    }
}

/// If a statement fails, the server rejects those after it, and treats the commit as a rollback.
async fn send_change(client: &Client, change: QueueChange) -> Result<Vec<Vec<Value>>> {
    let QueueChange { apps, statements, groups, commits } = change;
    let run = |sql: Sql| async move {
        let parameters = sql.values.iter().map(Parameter::of).collect();
        client.query(&number_placeholders(&sql.text), parameters).await
    };
    let ((), mut rows, _, ()) = try_join!(
        locks::lock(client, AppLock::Queue, apps),
        try_join_all(statements.into_iter().map(run)),
        ordering::advance(client, &groups),
        async { if commits { client.run_script("COMMIT").await } else { Ok(()) } }
    )?;
    Ok(rows.pop().unwrap_or_default())
}

#[async_trait]
impl DiskConnection for PooledConnection {
    /// Autovacuum does this.
    async fn release_space(&mut self) -> Result<bool> {
        Ok(false)
    }
}
