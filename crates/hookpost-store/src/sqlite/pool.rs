//! Lends out SQLite connections, and runs their blocking calls off the async threads.

use super::reserve::{self, Write};
use crate::{Result, StoreError};
use rusqlite::Connection;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

pub type Connect = fn(&Path) -> rusqlite::Result<Connection>;

pub struct Pool {
    path: PathBuf,
    size: usize,
    connect: Connect,
    idle: Mutex<Vec<Connection>>,
    turns: Arc<Semaphore>,
}

/// Goes back to its pool when dropped, rolled back if it is in a transaction.
struct Loan {
    pool: Arc<Pool>,
    connection: Option<Connection>,
    _turn: OwnedSemaphorePermit,
}

pub struct Lease(Option<Loan>);

impl Pool {
    pub fn new(path: &Path, size: usize, connect: Connect) -> Arc<Self> {
        let turns = Arc::new(Semaphore::new(size));
        Arc::new(Self { path: path.into(), size, connect, idle: Mutex::default(), turns })
    }

    /// Callers are served in the order in which they came.
    pub async fn lease(self: &Arc<Self>) -> Lease {
        let turn = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
        let connection = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        Lease(Some(Loan { pool: self.clone(), connection, _turn: turn }))
    }

    /// Waits for all loans to come back, and lends nothing until the answer is dropped.
    pub async fn shut(&self) -> SemaphorePermit<'_> {
        self.turns.acquire_many(self.size as u32).await.expect("the semaphore is never closed")
    }
}

impl Lease {
    /// If the caller goes away, `work` still runs to its end, and only then is the loan returned.
    pub async fn run<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut loan = self.0.take().expect("a session is not used after a cancelled call");
        let task = tokio::task::spawn_blocking(move || (loan.connection().and_then(work), loan));
        let (result, loan) = task.await.map_err(|error| StoreError::Unavailable(error.into()))?;
        self.0 = Some(loan);
        result.map_err(|error| match error.sqlite_extended_error_code() {
            Some(rusqlite::ffi::SQLITE_CONSTRAINT_UNIQUE) => StoreError::Exists,
            _ => StoreError::Unavailable(error.into()),
        })
    }

    /// As `run`, and `work` is also given the path of the database.
    pub async fn run_at<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Connection, &Path) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let pool =
            self.0.as_ref().expect("a session is not used after a cancelled call").pool.clone();
        self.run(move |connection| work(connection, &pool.path)).await
    }

    /// As `run`, outside a transaction, and only if the disk has room for such a write.
    pub async fn write<T: Send + 'static>(
        &mut self,
        write: Write,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let admitted = move |connection: &Connection, path: &Path| {
            reserve::admit(connection, path, write)?.then(|| work(connection)).transpose()
        };
        self.run_at(admitted).await?.ok_or(StoreError::DiskFull)
    }
}

impl Loan {
    fn connection(&mut self) -> rusqlite::Result<&Connection> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => (self.pool.connect)(&self.pool.path)?,
        };
        Ok(self.connection.insert(connection))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take()
            && (connection.is_autocommit() || connection.execute_batch("ROLLBACK").is_ok())
        {
            self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        }
    }
}
