//! SQLite in WAL mode: one writer that syncs every commit, and separate readers.

pub mod backup;
mod connection;
pub mod export;
mod hot;
mod inbox;
mod lines;
mod pool;
mod reserve;
mod spans;
mod upkeep;

use crate::backend::Backend;
use crate::log::scan::Scan;
use crate::queue::rows::Plan;
use crate::schema::Migration;
use crate::sql::{Session, Sql};
use crate::{OpenError, Result, StoreError, WriteBatch};
use async_trait::async_trait;
use hookpost_core::queue::{PendingDelivery, WindowRequest};
use hookpost_core::time::Timestamp;
use pool::Pool;
use reserve::Write;
use rusqlite::{Connection, OpenFlags};
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const DATABASE_FILE: &str = "hookpost.db";
const LOCK_FILE: &str = "hookpost.lock";
const READERS: usize = 4;
const URGENT_READERS: usize = 2;

pub struct Sqlite {
    // The writer closes after the readers, so that it can fold the WAL into the database.
    readers: Arc<Pool>,
    urgent_readers: Arc<Pool>,
    writer: Arc<Pool>,
    path: PathBuf,
    /// SQLite failed a commit for which there seemed to be room, and no event was stored since.
    has_commit_failed: AtomicBool,
    _lock: Lock,
}

impl Sqlite {
    /// The writer connects at the first write, so a database that is refused stays untouched.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        backup::refuse_unfinished(folder)?;
        let lock = lock(folder)?;
        let path = folder.join(DATABASE_FILE);
        reserve::release_for_opening(&path);
        // SQLite gives its other files the mode of this one, and bodies are nobody else's business.
        let created = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let probe = if created.map(drop).is_ok() { connect_writer } else { connect_reader };
        probe(&path)
            .and_then(|connection| connection.execute_batch("SELECT 1 FROM sqlite_schema"))
            .map_err(|error| OpenError::File { path: path.clone(), cause: error.into() })?;
        Ok(Self {
            readers: Pool::new(&path, READERS, connect_reader),
            urgent_readers: Pool::new(&path, URGENT_READERS, connect_reader),
            writer: Pool::new(&path, 1, connect_writer),
            path,
            has_commit_failed: AtomicBool::new(false),
            _lock: lock,
        })
    }

    /// The kind of every write but a round's commit.
    fn control(&self) -> Write {
        if self.has_commit_failed.load(Relaxed) {
            Write::ControlAfterFailure
        } else {
            Write::Control
        }
    }
}

/// Keeps other processes out of the folder.
struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough while a child process that is just starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn lock(folder: &Path) -> Result<Lock, OpenError> {
    let failed =
        |error: std::io::Error| OpenError::File { path: folder.into(), cause: error.into() };
    let path = folder.join(LOCK_FILE);
    let file = if path.exists() { File::open(path) } else { File::create(path) }.map_err(failed)?;
    match file.try_lock() {
        Ok(()) => Ok(Lock(file)),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(folder.into())),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    }
}

fn connect_reader(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}

fn connect_writer(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(32);
    // A checkpoint holds up commits, so a longer WAL would show in the slowest publishes.
    connection.execute_batch(
        "PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON;
         PRAGMA secure_delete = FAST;
         PRAGMA cache_size = -8192;
         PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 1024;",
    )?;
    connection.pragma_update(None, "journal_size_limit", upkeep::WAL_LIMIT_BYTES as i64)?;
    Ok(connection)
}

#[async_trait]
impl Backend for Sqlite {
    async fn read(&self) -> Result<Session> {
        Ok(Session::new(self.readers.lease().await))
    }

    async fn read_urgently(&self) -> Result<Session> {
        Ok(Session::new(self.urgent_readers.lease().await))
    }

    async fn snapshot(&self) -> Result<Session> {
        let mut reader = self.readers.lease().await;
        reader.run(|connection| connection.execute_batch("BEGIN")).await?;
        Ok(Session::new(reader))
    }

    async fn begin(&self) -> Result<Session> {
        let mut writer = self.writer.lease().await;
        writer
            .write(self.control(), |connection| connection.execute_batch("BEGIN IMMEDIATE"))
            .await?;
        Ok(Session::new(writer))
    }

    async fn begin_migration(&self) -> Result<Session> {
        self.begin().await
    }

    async fn end_migration(&self) -> Result<()> {
        let checkpoint =
            |connection: &Connection| connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        self.writer.lease().await.run(checkpoint).await
    }

    fn script(&self, migration: &Migration) -> &'static str {
        migration.sqlite
    }

    fn scan(&self, scan: &Scan) -> Sql {
        spans::scan(scan)
    }

    async fn commit(&self, round: &Arc<WriteBatch>) -> Result<Plan> {
        let round = round.clone();
        // An empty round asks whether commits work.
        let is_probe = round.events().next().is_none() && round.results.is_empty();
        let write = if is_probe { Write::Growth(upkeep::PROBE_BYTES) } else { Write::of(&round) };
        let commit = move |connection: &Connection| {
            if is_probe {
                upkeep::prove_room(connection)?;
            }
            hot::commit(connection, &round)
        };
        let committed = self.writer.lease().await.write(write, commit).await;
        match (&committed, write) {
            (Err(StoreError::Unavailable(_)), _) => self.has_commit_failed.store(true, Relaxed),
            (Ok(_), Write::Growth(_)) => self.has_commit_failed.store(false, Relaxed),
            _ => {}
        }
        committed
    }

    /// Read through the writer, whose cache has these pages.
    async fn heads(&self, requests: &[WindowRequest]) -> Result<Vec<Vec<PendingDelivery>>> {
        let requests = requests.to_vec();
        let read = move |connection: &Connection| {
            requests.into_iter().map(|request| hot::head(connection, request)).collect()
        };
        self.writer.lease().await.run(read).await
    }

    /// In one call, so that the writer is never held while the runtime is busy with requests.
    async fn change_exactly(&self, changes: Vec<(Sql, Option<u64>)>) -> Result<bool> {
        let change = move |connection: &Connection| {
            connection.execute_batch("BEGIN IMMEDIATE")?;
            for (statement, expected) in changes {
                let changed = connection::execute(connection, &statement)?;
                if expected.is_some_and(|expected| expected != changed) {
                    return Ok(false);
                }
            }
            connection.execute_batch("COMMIT").map(|()| true)
        };
        self.writer.lease().await.write(self.control(), change).await
    }

    async fn size(&self) -> Result<u64> {
        Ok(self.file_len("db") + self.file_len("db-wal"))
    }

    async fn shrink(&self) -> Result<bool> {
        let mut writer = self.writer.lease().await;
        Ok(writer.run(upkeep::is_worth_shrinking).await?
            && writer.write(self.control(), upkeep::shrink).await?)
    }

    async fn limit_wal(&self) -> Result<bool> {
        // This is called every second, which also suits the reserve.
        if !reserve::is_whole(&self.path) {
            self.writer.lease().await.run_at(reserve::replenish).await?;
        }
        self.restart_long_wal().await
    }

    async fn forget_spans(&self, before: Timestamp) -> Result<()> {
        let mut writer = self.writer.lease().await;
        writer
            .write(self.control(), move |connection| upkeep::forget_spans(connection, before))
            .await
    }
}
