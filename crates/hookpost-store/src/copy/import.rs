//! The PostgreSQL end of a copy. One transaction creates the schema and fills it.
//!
//! An interrupted copy would leave an empty database, on which a node would start a new
//! installation. So the import first commits the table `unfinished_copy` as a marker, and only its
//! final commit removes that again.

use super::error::CopyError;
use super::table::{CopiedTable, LastKey};
use crate::backend::{Dialect, SchemaConnection, SqlConnection};
use crate::error::{OpenError, Result};
use crate::postgres::Postgres;
use crate::postgres::client::Client;
use crate::postgres::parameters::Parameter;
use crate::postgres::pool::PooledConnection;
use crate::schema::MIGRATIONS;
use crate::sql::Value;
use std::pin::pin;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

const QUIET_WAIT: Duration = Duration::from_secs(2);

/// Fails if the database has the marker of an interrupted copy. It first waits, however long, for
/// a copy or another node's upgrade to end, because their locks would make other reads time out.
pub async fn reject_unfinished_copy(postgres: &Postgres) -> Result<(), OpenError> {
    let mut locking = pin!(postgres.lock_schema());
    let mut connection = match timeout(QUIET_WAIT, &mut locking).await {
        Ok(locked) => locked?,
        Err(_) => {
            tracing::info!("waiting for another process to upgrade or copy the database");
            locking.await?
        }
    };
    let marker = "SELECT TRUE FROM pg_tables
                  WHERE schemaname = current_schema() AND tablename = 'unfinished_copy'";
    if connection.has_schema().await? || connection.query(sql!(marker)).await?.is_empty() {
        return Ok(connection.commit().await?);
    }
    Err(OpenError::UnfinishedCopy)
}

pub struct Import(PooledConnection);

impl Import {
    pub async fn begin(postgres: &Postgres) -> Result<Self, CopyError> {
        let mut marking = lock_empty_database(postgres).await?;
        marking.run_script("CREATE TABLE IF NOT EXISTS unfinished_copy ()").await?;
        marking.commit().await?;
        drop(marking);

        let mut connection = lock_empty_database(postgres).await?;
        connection.run_script("DROP TABLE IF EXISTS unfinished_copy").await?;
        connection.run_script("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        for migration in MIGRATIONS {
            connection.run_script(migration.script(Dialect::Postgres)).await?;
        }
        Ok(Self(connection))
    }

    /// Stores the rows, and returns how many the server counted.
    pub async fn fill(
        &mut self,
        table: &CopiedTable,
        rows: mpsc::Receiver<Vec<Value>>,
        progress: &dyn Fn(),
    ) -> Result<u64> {
        self.0.call(|client| copy_in(client, table, rows, progress)).await
    }

    /// Makes a sequence continue after the source's last key, so that no key is reused.
    pub async fn continue_keys(&mut self, LastKey { table, key }: LastKey) -> Result<()> {
        let set =
            "SELECT setval(coalesce(pg_get_serial_sequence(?, 'key'), 'log_keys'), greatest(?, 1))";
        self.0.execute(sql!(set, table, key)).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.0.run_script("ANALYZE events, deliveries, attempts, pending, endpoints, apps").await?;
        self.0.commit().await
    }
}

async fn lock_empty_database(postgres: &Postgres) -> Result<PooledConnection, CopyError> {
    let mut connection = postgres.lock_schema().await?;
    if connection.has_schema().await? {
        return Err(CopyError::TargetInUse);
    }
    Ok(connection)
}

async fn copy_in(
    client: &Client,
    table: &CopiedTable,
    mut rows: mpsc::Receiver<Vec<Value>>,
    progress: &dyn Fn(),
) -> Result<u64> {
    let (driver, name, columns) = (client.driver(), &table.name, table.columns.join(", "));
    let select = driver.prepare(&format!("SELECT {columns} FROM {name}")).await?;
    let types: Vec<Type> = select.columns().iter().map(|column| column.type_().clone()).collect();
    let sink = driver.copy_in(&format!("COPY {name} ({columns}) FROM STDIN BINARY")).await?;
    let mut writer = std::pin::pin!(BinaryCopyInWriter::new(sink, &types));
    while let Some(mut row) = rows.recv().await {
        // SQLite's nulls have no type, so they arrive as integers.
        for (value, kind) in row.iter_mut().zip(&types) {
            match (&*value, kind) {
                (Value::Integer(None), &Type::TEXT) => *value = Value::Text(None),
                (Value::Integer(None), &Type::BYTEA) => *value = Value::Blob(None),
                _ => {}
            }
        }
        let parameters: Vec<Parameter<'_>> = row.iter().map(Parameter::of).collect();
        writer.as_mut().write_raw(parameters.iter().map(Parameter::value)).await?;
        progress();
    }
    Ok(writer.finish().await?)
}
