//! The receiving end of a copy: one transaction that makes the schema and fills it.

use super::Postgres;
use super::session::{Link, Loan, Parameter};
use crate::backend::{Backend, Connection};
use crate::copy::{CopiedTable, CopyError};
use crate::schema::MIGRATIONS;
use crate::sql::Value;
use crate::{OpenError, Result, StoreError};
use tokio::sync::mpsc;
use tokio_postgres::binary_copy::BinaryCopyInWriter;
use tokio_postgres::types::Type;

pub struct Import(Loan);

impl Postgres {
    /// It first commits a table that only the copy's own commit removes. Otherwise an interrupted
    /// copy would leave an empty database, on which a node would start a new installation.
    pub(crate) async fn begin_import(&self) -> Result<Import, CopyError> {
        let mut marking = self.lock_empty_database().await?;
        marking.script("CREATE TABLE IF NOT EXISTS unfinished_copy ()").await?;
        marking.commit().await?;
        drop(marking);

        let mut loan = self.lock_empty_database().await?;
        loan.script("DROP TABLE IF EXISTS unfinished_copy").await?;
        loan.script("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        for migration in MIGRATIONS {
            loan.script(migration.postgres).await?;
        }
        Ok(Import(loan))
    }

    async fn lock_empty_database(&self) -> Result<Loan, CopyError> {
        let mut loan = self.migration_loan().await?;
        if loan.has_schema().await? {
            return Err(CopyError::TargetInUse);
        }
        Ok(loan)
    }

    /// If a copy is under way, this waits for its end.
    pub(crate) async fn refuse_unfinished_copy(&self) -> Result<(), OpenError> {
        if self.read().await?.connection().has_schema().await? {
            return Ok(());
        }
        let mut loan = self.migration_loan().await?;
        let mark = "SELECT TRUE FROM pg_tables
                    WHERE schemaname = current_schema() AND tablename = 'unfinished_copy'";
        if loan.has_schema().await? || loan.query(sql!(mark)).await?.is_empty() {
            return Ok(loan.commit().await?);
        }
        Err(OpenError::UnfinishedCopy)
    }
}

impl Import {
    /// Gives the number of rows that the server took.
    pub async fn fill(
        &mut self,
        table: &CopiedTable,
        rows: mpsc::Receiver<Vec<Value>>,
        progress: &dyn Fn(),
    ) -> Result<u64> {
        self.0.call(|client| copy_in(client, table, rows, progress)).await
    }

    /// Makes new keys follow `last`: those of a table, or with none, those of the log.
    pub async fn continue_keys(&mut self, table: Option<String>, last: i64) -> Result<()> {
        let set =
            "SELECT setval(coalesce(pg_get_serial_sequence(?, 'key'), 'log_keys'), greatest(?, 1))";
        self.0.execute(sql!(set, table, last)).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.0.script("ANALYZE events, deliveries, attempts, pending, endpoints, apps").await?;
        self.0.commit().await
    }
}

async fn copy_in(
    client: &Link,
    table: &CopiedTable,
    mut rows: mpsc::Receiver<Vec<Value>>,
    progress: &dyn Fn(),
) -> Result<u64> {
    let (name, columns) = (&table.name, table.columns.join(", "));
    let shape = client.prepare(&format!("SELECT {columns} FROM {name}")).await?;
    let types: Vec<Type> = shape.columns().iter().map(|column| column.type_().clone()).collect();
    let sink = client.copy_in(&format!("COPY {name} ({columns}) FROM STDIN BINARY")).await?;
    let mut writer = std::pin::pin!(BinaryCopyInWriter::new(sink, &types));
    while let Some(mut row) = rows.recv().await {
        // SQLite's nulls have no type.
        for (value, kind) in
            row.iter_mut().zip(&types).filter(|(value, _)| **value == Value::Integer(None))
        {
            match *kind {
                Type::TEXT => *value = Value::Text(None),
                Type::BYTEA => *value = Value::Blob(None),
                _ => {}
            }
        }
        let parameters: Vec<Parameter<'_>> = row.iter().map(Parameter::of).collect();
        writer.as_mut().write_raw(parameters.iter().map(Parameter::value)).await?;
        progress();
    }
    writer.finish().await.map_err(StoreError::from)
}
