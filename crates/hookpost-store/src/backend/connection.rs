//! What can be asked of one connection. Each trait is one job.

use crate::batch::WriteBatch;
use crate::batch::ordering::OrderingGroup;
use crate::batch::rows::DeliveryRow;
use crate::error::Result;
use crate::sql::{Sql, Value};
use async_trait::async_trait;
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;

/// Runs the SQL that is the same on every database.
#[async_trait]
pub trait SqlConnection: Send {
    async fn query(&mut self, sql: Sql) -> Result<Vec<Vec<Value>>>;

    /// Returns the number of rows changed.
    async fn execute(&mut self, sql: Sql) -> Result<u64>;

    async fn commit(&mut self) -> Result<()>;
}

/// Inspects and changes the schema.
#[async_trait]
pub trait SchemaConnection: Send {
    async fn has_schema(&mut self) -> Result<bool>;

    /// Runs several statements that have no parameters.
    async fn run_script(&mut self, script: &'static str) -> Result<()>;
}

/// Work that is done in the order of these fields, and all in one round trip. The recording of
/// results waits for whoever has an app's lock, so it should be held for few round trips.
#[derive(Default)]
pub struct QueueChange {
    /// The apps to lock until the transaction ends.
    pub apps: BTreeSet<AppKey>,
    pub statements: Vec<Sql>,
    /// In each of these that has no head, the oldest delivery becomes the head.
    pub groups: BTreeSet<OrderingGroup>,
    pub commits: bool,
}

/// Changes the queue as part of a larger transaction.
#[async_trait]
pub trait QueueConnection: Send {
    /// Returns new keys for rows of the log that are created `now`, in ascending order.
    async fn allocate_log_keys(&mut self, count: usize, now: Timestamp) -> Result<Vec<i64>>;

    /// Inserts deliveries of events that are already stored. It fails if one of the events has been
    /// removed or erased, and otherwise protects them from both until this transaction ends.
    async fn insert_deliveries(&mut self, rows: Vec<DeliveryRow>) -> Result<()>;

    /// Stores the events of a batch that has no results, without locking any app. The caller must
    /// advance the ordering groups that it returns.
    async fn publish(&mut self, batch: WriteBatch) -> Result<BTreeSet<OrderingGroup>>;

    /// Returns the rows of the change's last statement.
    async fn change(&mut self, change: QueueChange) -> Result<Vec<Vec<Value>>>;
}

/// Frees disk space as part of a larger transaction.
#[async_trait]
pub trait DiskConnection: Send {
    /// Returns a little of the space of deleted rows to the file system, and returns whether there
    /// is more.
    async fn release_space(&mut self) -> Result<bool>;
}

/// A connection that can do all of these jobs.
pub trait Connection: SqlConnection + SchemaConnection + QueueConnection + DiskConnection {}

impl<T: SqlConnection + SchemaConnection + QueueConnection + DiskConnection> Connection for T {}
