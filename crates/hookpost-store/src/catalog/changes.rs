//! Gives each change to the catalog a version, and lets caches find out what has changed.

use crate::backend::{Connections, Transaction};
use crate::error::{Result, Unavailability};
use crate::master_key::MasterKeyId;
use crate::sql::Sql;
use crate::statements::change_log::{self, Change, ChangeRow, READABLE_VERSIONS};
use crate::statements::installation;
use crate::throttle::BulkThrottle;
use std::sync::Arc;
use std::time::{Duration, Instant};

const ROWS_PER_STEP: usize = 500;
const MAX_WAIT_TO_BEGIN: Duration = Duration::from_secs(10);

row! {
    /// Identifies a state of the catalog. Every change produces a new version.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct CatalogVersion {
        number: i64 = "catalog_revision",
        /// Distinguishes one run of a database server from another.
        server_start: i64,
    }
}

impl CatalogVersion {
    /// Returns whether this version contains every change of `earlier`. That may be false after a
    /// restore, or after a failover to a replica that lagged, when version numbers are used again.
    pub fn continues(self, earlier: Self) -> bool {
        self.server_start == earlier.server_start && self.number >= earlier.number
    }
}

/// What has changed since an earlier version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogChanges {
    /// The current version.
    pub version: CatalogVersion,
    /// What has changed. A change may be listed more than once.
    pub changes: Vec<Change>,
    /// Whether anything may have changed, because the database has lost changes or the earlier
    /// version is too old. `changes` then lists every app, and nothing else.
    pub is_reset: bool,
}

/// Tells caches and the scheduler what has changed.
#[derive(Clone)]
pub struct ChangeFeed {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) server_start_sql: &'static str,
}

impl ChangeFeed {
    /// Returns the current version.
    pub async fn version(&self) -> Result<CatalogVersion> {
        let start = self.server_start_sql;
        let from = format!("FROM installation, (SELECT {start} AS server_start) AS server");
        self.db.read_urgently().await?.one(select!(CatalogVersion, from)).await
    }

    /// Returns the changes after `seen`.
    pub async fn since(&self, seen: CatalogVersion) -> Result<CatalogChanges> {
        let version = self.version().await?;
        let is_reset = !version.continues(seen) || version.number - seen.number > READABLE_VERSIONS;
        let changes = if is_reset {
            let apps = self.db.read_urgently().await?.values(sql!("SELECT key FROM apps")).await?;
            apps.into_iter().map(Change::App).collect()
        } else if version != seen {
            let select = change_log::select_between(seen.number, version.number);
            let rows = self.db.read_urgently().await?.all(select).await?;
            rows.into_iter().map(ChangeRow::into_change).collect::<Result<_>>()?
        } else {
            Vec::new()
        };
        Ok(CatalogChanges { version, changes, is_reset })
    }
}

/// Begins the transactions that change the catalog.
#[derive(Clone)]
pub struct CatalogWriter {
    pub db: Arc<dyn Connections>,
    pub master_key_id: MasterKeyId,
    pub throttle: BulkThrottle,
    /// Changes run one at a time, and all but the next one wait here. In the database, they would
    /// take every connection on PostgreSQL, and be ahead of every publish on SQLite.
    pub next_to_begin: Arc<tokio::sync::Mutex<()>>,
}

impl CatalogWriter {
    /// Begins a transaction, and increments the version in it. It fails if the master key has been
    /// replaced since the store was opened, so that nothing is encrypted with the old key.
    pub async fn begin(&self) -> Result<Transaction> {
        let waiting = tokio::time::timeout(MAX_WAIT_TO_BEGIN, self.next_to_begin.lock());
        let _next = waiting.await.map_err(|_| Unavailability::TimedOut(MAX_WAIT_TO_BEGIN))?;
        let mut tx = self.db.begin().await?;
        let if_same_key = sql!("WHERE master_key_id = ?", self.master_key_id);
        if tx.execute(installation::increment_version().then(if_same_key)).await? == 0 {
            return Err(Unavailability::MasterKeyReplaced.into());
        }
        Ok(tx)
    }

    /// Shortens a transaction that is about to change all rows of `table` that match `condition`.
    /// It applies `update` to them in steps, until few are left. `update` is a statement that ends
    /// in a `WHERE` clause, and after which a row does not match. Each step records `change`, because
    /// the caller may never get to its own transaction.
    pub async fn reduce(
        &self,
        table: &str,
        condition: Sql,
        update: Sql,
        change: Change,
    ) -> Result<()> {
        let select = sql!(format!("SELECT key FROM {table} WHERE"))
            .then(condition)
            .then(sql!("LIMIT ?", ROWS_PER_STEP));
        loop {
            let began = Instant::now();
            let keys: Vec<i64> = self.db.read().await?.values(select.clone()).await?;
            if keys.len() < ROWS_PER_STEP {
                return Ok(());
            }
            let step = update.clone().then(sql!("AND key IN")).list(keys);
            let statements = vec![step, change_log::record(change.clone())];
            self.begin().await?.commit_locked([], statements).await?;
            self.throttle.yield_to_publishing(began).await;
        }
    }

    /// Like [`Self::reduce`], for rows that are about to be deleted.
    pub async fn delete_most(&self, table: &str, condition: Sql, change: Change) -> Result<()> {
        self.reduce(table, condition, sql!(format!("DELETE FROM {table} WHERE TRUE")), change).await
    }
}
