//! Opens a SQLite database, and implements the backend's traits for it.

use super::checkpoint::Checkpointer;
use super::deferred::{self, DELIVERIES_PER_STEP};
use super::error::DriverError;
use super::files::{self, DATABASE_FILE, FolderLock, connect_reader, connect_writer};
use super::pool::{Pool, is_disk_failure};
use super::reserve::{self, WriteKind};
use super::{commit, loads, space, spans, values};
use crate::backend::{
    CheckedStatement, Connections, DatabaseInfo, Dialect, Disk, LOADS_AT_ONCE, LogIndex, Migrator,
    QueueBackend, Session, Transaction, Wipe, Writers,
};
use crate::batch::WriteBatch;
use crate::batch::loaded::PayloadRow;
use crate::batch::plan::BatchPlan;
use crate::error::{OpenError, Result, Unavailability};
use crate::scan::Scan;
use crate::sql::Sql;
use async_trait::async_trait;
use hookpost_core::ids::EventKey;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use hookpost_core::time::Timestamp;
use rusqlite::Connection;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const READERS: usize = 4;
const URGENT_READERS: usize = 2;
const CACHE_READERS: usize = 2;
/// How long new searches of the log may be blocked while the running ones end, so that the WAL can
/// be emptied.
const WAIT_FOR_SEARCHES: Duration = Duration::from_secs(30);

pub struct Sqlite {
    // Fields are dropped in order. The writer must close after the readers, so that it can move the
    // WAL into the database.
    readers: Arc<Pool>,
    urgent_readers: Arc<Pool>,
    cache_readers: Arc<Pool>,
    loaders: Arc<Pool>,
    checkpointer: Checkpointer,
    writer: Arc<Pool>,
    path: PathBuf,
    /// Whether a commit has failed although there seemed to be space, and no event has been stored
    /// since.
    has_commit_failed: AtomicBool,
    /// Whether a crash or a failure may have left deferred deliveries that nothing is writing.
    may_have_deferred: AtomicBool,
    /// Locked while deferred deliveries are written.
    deferring: tokio::sync::Mutex<()>,
    _lock: FolderLock,
}

impl Sqlite {
    /// An existing database is opened for writing only at the first write, so one that turns out to
    /// be too new or to have another key is not modified.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        files::reject_unfinished_backup(folder)?;
        let lock = FolderLock::acquire(folder)?;
        let path = folder.join(DATABASE_FILE);
        reserve::release_for_opening(&path);
        // Events' bodies are private, and SQLite gives its other files the mode of this one.
        let created = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let connect = if created.map(drop).is_ok() { connect_writer } else { connect_reader };
        connect(&path)
            .and_then(|connection| connection.execute_batch("SELECT 1 FROM sqlite_schema"))
            .map_err(|error| OpenError::File {
                path: path.clone(),
                cause: DriverError(error).into(),
            })?;
        Ok(Self {
            readers: Pool::new(&path, READERS, connect_reader),
            urgent_readers: Pool::new(&path, URGENT_READERS, connect_reader),
            cache_readers: Pool::new(&path, CACHE_READERS, connect_reader),
            loaders: Pool::new(&path, LOADS_AT_ONCE, connect_reader),
            checkpointer: Checkpointer::new(&path),
            writer: Pool::new(&path, 1, connect_writer),
            path,
            has_commit_failed: AtomicBool::new(false),
            may_have_deferred: AtomicBool::new(true),
            deferring: Default::default(),
            _lock: lock,
        })
    }

    /// Returns the kind of every write that is not the commit of a batch.
    fn control_write(&self) -> WriteKind {
        if self.has_commit_failed.load(Relaxed) {
            WriteKind::ControlAfterFailure
        } else {
            WriteKind::Control
        }
    }

    async fn commit_once(&self, batch: &WriteBatch) -> Result<BatchPlan> {
        // An empty batch checks whether commits work.
        let is_probe = batch.events().next().is_none() && batch.results.is_empty();
        let kind =
            if is_probe { WriteKind::Growth(space::PROBE_BYTES) } else { WriteKind::of(batch) };
        let commit = move |connection: &Connection| {
            if is_probe {
                space::write_probe(connection)?;
            }
            self.checkpointer.before_commit(connection);
            commit::commit(connection, batch)
                .inspect(|_| self.checkpointer.after_commit(connection))
        };
        let committed = self.writer.get().await.write_blocking(kind, commit);
        match (&committed, kind) {
            (Err(error), _) if is_disk_failure(error) => {
                self.has_commit_failed.store(true, Relaxed)
            }
            (Ok(_), WriteKind::Growth(_)) => self.has_commit_failed.store(false, Relaxed),
            _ => {}
        }
        committed
    }

    /// Writes all deferred deliveries, and returns the sum of the steps.
    async fn write_deferred(&self) -> Result<deferred::Step> {
        let (mut all, kind) = (deferred::Step::default(), WriteKind::of_rows(DELIVERIES_PER_STEP));
        while !all.is_last {
            let step = self.writer.get().await.write(kind, deferred::step).await?;
            all.new_heads.extend(step.new_heads);
            all.lost_an_event |= step.lost_an_event;
            all.is_last = step.is_last;
        }
        Ok(all)
    }

    /// Returns false if a reader prevented it.
    async fn empty_wal(&self) -> Result<bool> {
        // The WAL restarts only while nothing reads it, which may never happen by itself.
        let exclusive = async { (self.readers.pause().await, self.writer.get().await) };
        match tokio::time::timeout(WAIT_FOR_SEARCHES, exclusive).await {
            Ok((_paused, mut writer)) => writer.run(space::empty_wal).await,
            Err(_) => Ok(false),
        }
    }

    fn file_len(&self, extension: &str) -> u64 {
        self.path.with_extension(extension).metadata().map_or(0, |file| file.len())
    }
}

#[async_trait]
impl Connections for Sqlite {
    async fn read(&self) -> Result<Session> {
        Ok(Session::new(self.readers.get().await))
    }

    async fn read_urgently(&self) -> Result<Session> {
        Ok(Session::new(self.urgent_readers.get().await))
    }

    async fn read_for_cache(&self) -> Result<Session> {
        Ok(Session::new(self.cache_readers.get().await))
    }

    async fn snapshot(&self) -> Result<Session> {
        let mut reader = self.readers.get().await;
        reader.run(|connection| connection.execute_batch("BEGIN")).await?;
        Ok(Session::new(reader))
    }

    async fn begin(&self) -> Result<Transaction> {
        let begin = |connection: &Connection| connection.execute_batch("BEGIN IMMEDIATE");
        let mut writer = self.writer.get().await;
        writer.write(self.control_write(), begin).await?;
        Ok(Transaction::new(writer))
    }

    /// It is one blocking call, so the writer never sits idle while the runtime serves requests.
    async fn execute_checked(&self, statements: Vec<CheckedStatement>) -> Result<bool> {
        let execute = move |connection: &Connection| {
            connection.execute_batch("BEGIN IMMEDIATE")?;
            for CheckedStatement { sql, expected_rows } in statements {
                let changed = values::execute(connection, &sql)?;
                if expected_rows.is_some_and(|expected| expected != changed) {
                    return Ok(false);
                }
            }
            connection.execute_batch("COMMIT").map(|()| true)
        };
        self.writer.get().await.write(self.control_write(), execute).await
    }
}

#[async_trait]
impl Migrator for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    async fn must_rewrite(&self) -> Result<bool> {
        let select = sql!("SELECT key FROM erasures WHERE completed_at IS NULL AND is_dry_run = 0");
        Ok(self.writer.get().await.run(space::has_old_copies).await?
            && self.read().await?.first_value::<i64>(select).await?.is_some())
    }

    async fn rewrite_files(&self) -> Result<()> {
        self.writer.get().await.run(|connection| space::mark_old_copies(connection, true)).await?;
        tracing::info!("rewriting the database's file, which takes a while if it is large");
        let (path, size) = (self.path.clone(), self.size_bytes().await?);
        let rewrite = move |connection: &Connection| space::rewrite(connection, &path);
        self.writer.get().await.write(WriteKind::Growth(size as i64), rewrite).await
    }

    async fn begin_migration(&self) -> Result<Transaction> {
        self.begin().await
    }

    async fn finish_migration(&self) -> Result<()> {
        let checkpoint =
            |connection: &Connection| connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        self.writer.get().await.run(checkpoint).await
    }
}

#[async_trait]
impl QueueBackend for Sqlite {
    fn writers(&self) -> Writers {
        Writers::One
    }

    async fn commit_batch(&self, batch: &WriteBatch) -> Result<BatchPlan> {
        if !batch.publishes.is_empty() {
            self.finish_interrupted_commits().await?;
        }
        if !commit::defers(batch) {
            return self.commit_once(batch).await;
        }
        let _only_one = self.deferring.lock().await;
        let committed = async {
            let mut plan = self.commit_once(batch).await?;
            let steps = self.write_deferred().await?;
            if steps.lost_an_event {
                return Err(Unavailability::EventRemoved.into());
            }
            plan.new_heads.extend(steps.new_heads);
            Ok(plan)
        };
        committed.await.inspect_err(|_| self.may_have_deferred.store(true, Relaxed))
    }

    async fn finish_interrupted_commits(&self) -> Result<()> {
        if self.may_have_deferred.load(Relaxed) {
            let _only_one = self.deferring.lock().await;
            if self.urgent_readers.get().await.run(deferred::has_any).await? {
                self.write_deferred().await?;
            }
            self.may_have_deferred.store(false, Relaxed);
        }
        Ok(())
    }

    async fn wait_for_deliveries(&self) -> Result<()> {
        drop(self.deferring.lock().await);
        self.finish_interrupted_commits().await
    }

    async fn earliest_pending(
        &self,
        requests: &[WindowRequest],
    ) -> Result<Vec<Vec<PendingDelivery>>> {
        let requests = requests.to_vec();
        let read = move |connection: &Connection| loads::earliest_pending(connection, requests);
        self.loaders.get().await.run(read).await
    }

    async fn payloads(&self, events: Vec<EventKey>) -> Result<Vec<Result<PayloadRow>>> {
        let read = move |connection: &Connection| {
            let _snapshot = connection.unchecked_transaction()?;
            let find = |event| loads::find_payload(connection, event).transpose();
            events.into_iter().filter_map(find).collect()
        };
        self.loaders.get().await.run(read).await
    }
}

#[async_trait]
impl LogIndex for Sqlite {
    fn select_keys(&self, scan: &Scan) -> Sql {
        spans::select_keys(scan)
    }

    async fn prune_index(&self, before: Timestamp) -> Result<()> {
        let delete = move |connection: &Connection| spans::delete_empty(connection, before);
        self.writer.get().await.write(self.control_write(), delete).await
    }
}

#[async_trait]
impl Disk for Sqlite {
    async fn shrink(&self) -> Result<bool> {
        let mut writer = self.writer.get().await;
        Ok(writer.run(space::is_worth_shrinking).await?
            && writer.write(self.control_write(), space::shrink).await?)
    }

    /// Pages that are in use have nothing of deleted rows, because of `secure_delete`. That leaves
    /// the free pages and the WAL.
    async fn wipe(&self) -> Result<Wipe> {
        let mut writer = self.writer.get().await;
        if writer.run(space::has_old_copies).await? {
            return Ok(Wipe::NeedsRewrite);
        }
        if writer.run(space::free_pages).await? > 0 {
            writer.write(self.control_write(), space::shrink).await?;
            if writer.run(space::free_pages).await? > 0 || writer.run(space::has_old_copies).await?
            {
                return Ok(Wipe::Unfinished);
            }
        }
        drop(writer);
        Ok(if self.empty_wal().await? { Wipe::Done } else { Wipe::Blocked })
    }

    async fn next_checkpoint(&self) -> Result<()> {
        self.checkpointer.run_next().await
    }

    async fn limit_wal(&self) -> Result<bool> {
        // This is called every second, which is also often enough for refilling the reserve.
        if !reserve::is_full_size(&self.path) {
            self.writer.get().await.run_with_path(reserve::refill).await?;
        }
        if self.file_len("db-wal") <= space::WAL_LIMIT_BYTES {
            return Ok(true);
        }
        self.empty_wal().await
    }
}

#[async_trait]
impl DatabaseInfo for Sqlite {
    async fn size_bytes(&self) -> Result<u64> {
        Ok(self.file_len("db") + self.file_len("db-wal"))
    }
}
