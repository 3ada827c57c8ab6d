//! What can be asked of a database as a whole. Each trait is one job, and each of the store's types
//! holds only the traits that it uses.

use super::session::{Session, Transaction};
use crate::batch::WriteBatch;
use crate::batch::loaded::PayloadRow;
use crate::batch::plan::BatchPlan;
use crate::error::Result;
use crate::scan::Scan;
use crate::sql::Sql;
use async_trait::async_trait;
use hookpost_core::ids::EventKey;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use hookpost_core::time::Timestamp;

/// A statement, and the number of rows that it must change, if that is known.
pub struct CheckedStatement {
    pub sql: Sql,
    pub expected_rows: Option<u64>,
}

/// Provides connections for the SQL that is the same on every database.
#[async_trait]
pub trait Connections: Send + Sync {
    /// For reads that need not be consistent with each other.
    async fn read(&self) -> Result<Session>;

    /// For the short reads that publishing and sending wait for. These have their own pool, so they
    /// never wait behind a search of the log.
    async fn read_urgently(&self) -> Result<Session>;

    /// For the short reads that fill the caches. Any client can cause them, so they have their own
    /// pool, which sending never waits for.
    async fn read_for_cache(&self) -> Result<Session>;

    /// For reads that must use an index, and stop at their limit, whatever the planner believes
    /// about a table. Its statistics of `pending` are usually out of date, and so are those of
    /// the log after a burst. Each step of bulk work could then read and sort all rows that are left.
    async fn read_by_index(&self) -> Result<Session> {
        self.read().await
    }

    /// For reads that must all see the database at the same moment.
    async fn snapshot(&self) -> Result<Session>;

    async fn begin(&self) -> Result<Transaction>;

    /// Runs the statements in one transaction, and commits only if each of them changed the
    /// expected number of rows. Returns whether it committed.
    async fn execute_checked(&self, statements: Vec<CheckedStatement>) -> Result<bool> {
        let mut tx = self.begin().await?;
        for CheckedStatement { sql, expected_rows } in statements {
            let changed = tx.execute(sql).await?;
            if expected_rows.is_some_and(|expected| expected != changed) {
                return Ok(false);
            }
        }
        tx.commit().await.map(|()| true)
    }
}

/// Which form of SQL a database runs, where there are two.
#[derive(Debug, Clone, Copy)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// Runs migrations.
#[async_trait]
pub trait Migrator: Connections {
    fn dialect(&self) -> Dialect;

    /// Returns whether an erasure is waiting for [`Self::rewrite_files`].
    async fn must_rewrite(&self) -> Result<bool> {
        Ok(false)
    }

    /// Rewrites the files so that they have nothing of deleted rows. It blocks every write, and
    /// changes nothing if it fails.
    async fn rewrite_files(&self) -> Result<()> {
        Ok(())
    }

    /// Begins a transaction during which no other node can migrate.
    async fn begin_migration(&self) -> Result<Transaction>;

    /// Makes sure that what a committed migration has erased is gone from the files too.
    async fn finish_migration(&self) -> Result<()> {
        Ok(())
    }
}

/// The connections for loads: one for deliveries, and one for payloads.
pub const LOADS_AT_ONCE: usize = 2;

/// How many commits a database runs at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// Commits take turns, so events and results should share them. A commit blocks the thread
    /// that calls it. A very wide one works in steps, and others can run in between, but they must
    /// not have events of its tenants.
    One,
    /// One commit of results can run beside this many commits of events.
    Several(usize),
}

impl Writers {
    /// With one writer, a batch that has more deliveries than this is committed in steps.
    pub const MAX_DELIVERIES_AT_ONCE: usize = 2048;
}

/// Runs the statements that every event needs. Each database has its own, tuned for it.
#[async_trait]
pub trait QueueBackend: Send + Sync {
    fn writers(&self) -> Writers;

    /// Writes the batch, and returns what was written.
    async fn commit_batch(&self, batch: &WriteBatch) -> Result<BatchPlan>;

    /// Finishes the commits in steps that a crash or a failure has interrupted.
    async fn finish_interrupted_commits(&self) -> Result<()> {
        Ok(())
    }

    /// Returns once every event that is visible has its deliveries.
    async fn wait_for_deliveries(&self) -> Result<()> {
        Ok(())
    }

    /// Returns, for each request, the lane's first `limit + 1` deliveries that are not skipped,
    /// whether or not they are due. Those that are due may come with their payloads.
    async fn earliest_pending(
        &self,
        requests: &[WindowRequest],
    ) -> Result<Vec<Vec<PendingDelivery>>>;

    /// Returns a row, which may be damaged, for each of the events that is still stored.
    async fn payloads(&self, events: Vec<EventKey>) -> Result<Vec<Result<PayloadRow>>>;
}

/// Walks the log by the database's own indexes.
#[async_trait]
pub trait LogIndex: Send + Sync {
    /// Returns a statement that selects the keys that `scan` describes.
    fn select_keys(&self, scan: &Scan) -> Sql;

    /// Removes the index's entries for rows that were created before this time and are gone.
    async fn prune_index(&self, _before: Timestamp) -> Result<()> {
        Ok(())
    }
}

/// How far the files have been cleared of deleted rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wipe {
    /// Nothing is left of any row that was deleted before.
    Done,
    /// The files may have old copies of rows, which only a rewrite at the next start removes.
    NeedsRewrite,
    /// There is more to clear.
    Unfinished,
    /// A long read, such as a backup, still needs the old rows.
    Blocked,
}

/// Keeps the database's files small. The defaults suit a server, which does that by itself.
#[async_trait]
pub trait Disk: Send + Sync {
    /// Returns a little unused space to the file system, and returns whether there may be more.
    async fn shrink(&self) -> Result<bool> {
        Ok(false)
    }

    /// Clears a little of what deleted rows have left in the files.
    async fn wipe(&self) -> Result<Wipe> {
        Ok(Wipe::Done)
    }

    /// Waits until the write-ahead log should be moved into the database, and does that.
    async fn next_checkpoint(&self) -> Result<()> {
        std::future::pending().await
    }

    /// Empties the write-ahead log if it is too large. Returns whether it is within its limit.
    async fn limit_wal(&self) -> Result<bool> {
        Ok(true)
    }
}

/// Reports facts about the database itself.
#[async_trait]
pub trait DatabaseInfo: Send + Sync {
    async fn size_bytes(&self) -> Result<u64>;

    /// Returns an SQL expression for a number that changes when the server restarts or fails over.
    fn server_start_sql(&self) -> &'static str {
        "0"
    }
}

/// A database that can do all of these jobs.
pub trait Backend: Migrator + QueueBackend + LogIndex + Disk + DatabaseInfo {}

impl<T: Migrator + QueueBackend + LogIndex + Disk + DatabaseInfo> Backend for T {}
