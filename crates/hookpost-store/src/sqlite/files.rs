//! The files in the data folder, and how they are locked and opened.

use super::space::WAL_LIMIT_BYTES;
use crate::error::OpenError;
use rusqlite::{Connection, OpenFlags};
use std::fs::{File, TryLockError};
use std::path::Path;

pub const DATABASE_FILE: &str = "hookpost.db";
pub const LOCK_FILE: &str = "hookpost.lock";
/// A backup has this name until it is complete.
pub const PARTIAL_BACKUP_FILE: &str = "hookpost.db.partial";

/// Keeps other processes out of the data folder until it is dropped.
pub struct FolderLock(File);

impl FolderLock {
    pub fn acquire(folder: &Path) -> Result<Self, OpenError> {
        let failed =
            |error: std::io::Error| OpenError::File { path: folder.into(), cause: error.into() };
        let path = folder.join(LOCK_FILE);
        let file =
            if path.exists() { File::open(path) } else { File::create(path) }.map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(OpenError::InUse(folder.into())),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }
}

impl Drop for FolderLock {
    /// Closing the file is not enough, because a child process that is just starting shares it.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Without this check, an unfinished backup would look like the folder of a new installation.
pub fn reject_unfinished_backup(folder: &Path) -> Result<(), OpenError> {
    if folder.join(PARTIAL_BACKUP_FILE).exists() && !folder.join(DATABASE_FILE).exists() {
        return Err(OpenError::UnfinishedBackup(folder.into()));
    }
    Ok(())
}

pub fn connect_reader(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}

pub fn connect_checkpointer(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")?;
    Ok(connection)
}

pub fn connect_writer(path: &Path) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.set_prepared_statement_cache_capacity(32);
    // The automatic checkpoint delays a commit, and is only for writes that `Checkpointer` misses.
    connection.execute_batch(
        "PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA foreign_keys = ON;
         PRAGMA cache_size = -8192;
         PRAGMA temp_store = MEMORY;
         PRAGMA wal_autocheckpoint = 8192;",
    )?;
    connection.pragma_update(None, "journal_size_limit", WAL_LIMIT_BYTES as i64)?;
    Ok(connection)
}
