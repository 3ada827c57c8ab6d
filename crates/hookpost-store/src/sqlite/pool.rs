//! A pool of SQLite connections, whose blocking calls run outside the async runtime's threads.

use super::error::DriverError;
use super::reserve::{self, WriteKind};
use crate::error::{Result, StoreError};
use rusqlite::{Connection, ErrorCode};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const USED_AFTER_CANCEL: &str = "a connection is not used after a call on it was cancelled";

pub type Connect = fn(&Path) -> rusqlite::Result<Connection>;

pub struct Pool {
    path: PathBuf,
    size: usize,
    connect: Connect,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    /// Connections are opened when they are first used.
    pub fn new(path: &Path, size: usize, connect: Connect) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size));
        Arc::new(Self { path: path.into(), size, connect, idle: Mutex::default(), permits })
    }

    /// Waits for a free connection. Callers are served in the order in which they arrived.
    pub async fn get(self: &Arc<Self>) -> PooledConnection {
        let permit =
            self.permits.clone().acquire_owned().await.expect("the semaphore is never closed");
        let connection = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        PooledConnection(Some(Checkout { pool: self.clone(), connection, _permit: permit }))
    }

    /// Waits until no connection is in use, and keeps it so until the result is dropped.
    pub async fn pause(&self) -> SemaphorePermit<'_> {
        self.permits.acquire_many(self.size as u32).await.expect("the semaphore is never closed")
    }
}

/// A connection that returns to its pool when it is dropped. An open transaction is rolled back.
pub struct PooledConnection(Option<Checkout>);

impl PooledConnection {
    /// Runs `work` on a blocking thread. If the caller is cancelled, `work` still runs to its end,
    /// and only then does the connection return to the pool.
    pub async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut checkout = self.0.take().expect(USED_AFTER_CANCEL);
        let task =
            tokio::task::spawn_blocking(move || (checkout.connection().and_then(work), checkout));
        let (result, checkout) = task.await.map_err(StoreError::unavailable)?;
        self.0 = Some(checkout);
        result.map_err(classify)
    }

    /// Like [`Self::run`], and also passes the database's path.
    pub(super) async fn run_with_path<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection, &Path) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool = self.0.as_ref().expect(USED_AFTER_CANCEL).pool.clone();
        self.run(move |connection| work(connection, &pool.path)).await
    }

    /// Like [`Self::run`], but fails if the disk has no space for this kind of write. Call it
    /// outside a transaction.
    pub(super) async fn write<T: Send + 'static>(
        &mut self,
        kind: WriteKind,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let write =
            move |connection: &Connection, path: &Path| if_admitted(connection, path, kind, work);
        self.run_with_path(write).await?.ok_or(StoreError::DiskFull)
    }

    /// Like [`Self::write`], but it blocks the calling thread. That saves the two hand-overs between
    /// threads, during which the database would be idle.
    pub(super) fn write_blocking<T>(
        &mut self,
        kind: WriteKind,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let checkout = self.0.as_mut().expect(USED_AFTER_CANCEL);
        let pool = checkout.pool.clone();
        let written = (checkout.connection())
            .and_then(|connection| if_admitted(connection, &pool.path, kind, work));
        written.map_err(classify)?.ok_or(StoreError::DiskFull)
    }
}

fn if_admitted<T>(
    connection: &Connection,
    path: &Path,
    kind: WriteKind,
    work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
) -> rusqlite::Result<Option<T>> {
    reserve::admit(connection, path, kind)?.then(|| work(connection)).transpose()
}

/// Returns whether the error can mean that the disk is full, as a quota's does.
pub fn is_disk_failure(error: &StoreError) -> bool {
    let StoreError::Unavailable(cause) = error else { return false };
    let code = cause.downcast_ref().and_then(|DriverError(error)| error.sqlite_error_code());
    matches!(code, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::CannotOpen))
}

fn classify(error: rusqlite::Error) -> StoreError {
    match error.sqlite_extended_error_code() {
        Some(rusqlite::ffi::SQLITE_CONSTRAINT_UNIQUE) => StoreError::Exists,
        _ => StoreError::unavailable(DriverError(error)),
    }
}

/// The part of a pooled connection that moves to the blocking thread during a call.
struct Checkout {
    pool: Arc<Pool>,
    connection: Option<Connection>,
    _permit: OwnedSemaphorePermit,
}

impl Checkout {
    fn connection(&mut self) -> rusqlite::Result<&Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => (self.pool.connect)(&self.pool.path)?,
        };
        Ok(self.connection.insert(connection))
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && (connection.is_autocommit() || connection.execute_batch("ROLLBACK").is_ok())
        {
            self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        }
    }
}
