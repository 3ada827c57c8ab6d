//! The little that differs between databases. All other SQL is written once.

use crate::log::scan::Scan;
use crate::postgres::Postgres;
use crate::queue::lines::Line;
use crate::queue::rows::{DeliveryRow, Plan};
use crate::schema::Migration;
use crate::sql::{Row, Session, Sql};
use crate::{Cluster, OpenError, PostgresAddress, Result, WriteBatch};
use async_trait::async_trait;
use hookpost_core::ids::{AppKey, NodeId};
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

/// A database that has been reached, and not yet written to.
pub struct Database {
    pub(crate) backend: Arc<dyn Backend>,
    /// Present if other nodes may share it.
    pub cluster: Option<Cluster>,
}

impl Database {
    /// The SQLite database in `folder`, which stays locked against other processes.
    pub async fn sqlite(folder: &Path) -> Result<Self, OpenError> {
        Ok(Self { backend: Arc::new(crate::sqlite::Sqlite::open(folder)?), cluster: None })
    }

    /// `direct` is the same database, reached without a pooler.
    pub async fn postgres(
        address: &PostgresAddress,
        direct: &PostgresAddress,
        node: NodeId,
    ) -> Result<Self, OpenError> {
        let postgres = Arc::new(Postgres::connect(address, direct, node).await?);
        postgres.refuse_unfinished_copy().await?;
        let cluster = Cluster(postgres.clone());
        if !cluster.hears_itself().await? {
            return Err(OpenError::NoNotifications);
        }
        Ok(Self { backend: postgres, cluster: Some(cluster) })
    }

    /// Whether it has no schema yet, and so no master key either.
    pub async fn is_new(&self) -> Result<bool> {
        Ok(!self.backend.read().await?.connection().has_schema().await?)
    }
}

#[async_trait]
pub trait Backend: Send + Sync {
    /// For reads that need not agree with each other.
    async fn read(&self) -> Result<Session>;

    /// For the short reads that publishing and sending wait for, which must not queue behind searches of the log.
    async fn read_urgently(&self) -> Result<Session>;

    /// For reads that all see one moment.
    async fn snapshot(&self) -> Result<Session>;

    /// A write transaction, which is rolled back unless it is committed.
    async fn begin(&self) -> Result<Session>;

    /// As `begin`, with every other migration shut out.
    async fn begin_migration(&self) -> Result<Session>;

    /// Makes sure that what a migration has erased is gone from the files too.
    async fn end_migration(&self) -> Result<()> {
        Ok(())
    }

    fn script(&self, migration: &Migration) -> &'static str;

    /// An SQL expression for a number that differs after a restart or a failover of the server.
    fn server_run(&self) -> &'static str {
        "0"
    }

    /// Selects the keys that `scan` asks for.
    fn scan(&self, scan: &Scan) -> Sql;

    async fn commit(&self, round: &Arc<WriteBatch>) -> Result<Plan>;

    /// For each lane, its first `limit + 1` deliveries that are not skipped, due or not.
    async fn heads(&self, requests: &[WindowRequest]) -> Result<Vec<Vec<PendingDelivery>>>;

    /// One transaction, which commits only if each statement changes as many rows as it is given
    /// with. Says whether it did.
    async fn change_exactly(&self, changes: Vec<(Sql, Option<u64>)>) -> Result<bool> {
        let mut tx = self.begin().await?;
        for (statement, expected) in changes {
            let changed = tx.execute(statement).await?;
            if expected.is_some_and(|expected| expected != changed) {
                return Ok(false);
            }
        }
        tx.commit().await.map(|()| true)
    }

    /// The bytes that it takes on disk.
    async fn size(&self) -> Result<u64>;

    /// This and the next two are upkeep that a database server does for itself.
    async fn shrink(&self) -> Result<bool> {
        Ok(false)
    }

    async fn limit_wal(&self) -> Result<bool> {
        Ok(true)
    }

    async fn forget_spans(&self, _before: Timestamp) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
pub trait Connection: Send {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Row>>;

    /// Gives the number of rows changed.
    async fn execute(&mut self, sql: Sql) -> Result<u64>;

    async fn script(&mut self, statements: &'static str) -> Result<()>;

    async fn has_schema(&mut self) -> Result<bool>;

    /// New keys for log rows that are created `now`, in ascending order.
    async fn log_keys(&mut self, count: usize, now: Timestamp) -> Result<Vec<i64>>;

    /// For events that are stored already. It fails if retention has removed one of them, and
    /// otherwise keeps them until this transaction ends.
    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()>;

    /// Stores the events of a round that has no results.
    async fn publish(&mut self, round: WriteBatch) -> Result<()>;

    /// Keeps other transactions from advancing the app's lines until this one ends.
    async fn lock_lines(&mut self, app: AppKey) -> Result<()>;

    /// Gives a head to each of these lines that has none.
    async fn advance_lines(&mut self, lines: BTreeSet<Line>) -> Result<()>;

    /// After many deletes, gives some of their room back to the file system.
    async fn release_space(&mut self) -> Result<()>;

    async fn commit(&mut self) -> Result<()>;
}
