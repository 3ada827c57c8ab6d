//! Copies the database as it is at one moment, even while a server is writing to it.

use super::error::DriverError;
use super::files::{self, DATABASE_FILE, LOCK_FILE, PARTIAL_BACKUP_FILE, connect_reader};
use crate::error::{Cause, OpenError};
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Why a backup failed.
#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    /// There is no SQLite database at this path.
    #[error(
        "there is no SQLite database at {}; --data must be the data folder, and PostgreSQL is \
         backed up with its own tools",
        .0.display()
    )]
    NoSource(PathBuf),
    /// The copy could not be written, or is damaged.
    #[error("can't copy the database to {}", .path.display())]
    Failed {
        /// The file that was being written.
        path: PathBuf,
        /// The error of the operating system or of SQLite.
        #[source]
        cause: Cause,
    },
    /// The source can't be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
}

/// Returns whether neither a server nor a backup has begun to create a database in `folder`.
pub fn is_unused_folder(folder: &Path) -> bool {
    ![DATABASE_FILE, PARTIAL_BACKUP_FILE, LOCK_FILE].iter().any(|name| folder.join(name).exists())
}

/// A SQLite database that can be backed up.
pub struct BackupSource(PathBuf);

/// A backup that has begun. Until it is finished, no server can open its folder.
pub struct PartialBackup {
    source: PathBuf,
    folder: PathBuf,
    file: File,
}

impl BackupSource {
    /// Finds the database in a data folder.
    pub fn find(folder: &Path) -> Result<Self, BackupError> {
        files::reject_unfinished_backup(folder)?;
        let path = folder.join(DATABASE_FILE);
        if path.exists() { Ok(Self(path)) } else { Err(BackupError::NoSource(path)) }
    }

    /// Marks `folder` as an unfinished backup. Call it before any other file is written there.
    pub fn begin(self, folder: &Path) -> Result<PartialBackup, BackupError> {
        let path = folder.join(PARTIAL_BACKUP_FILE);
        let created = File::options().write(true).create_new(true).mode(0o600).open(&path);
        match created.and_then(|file| File::open(folder)?.sync_all().map(|()| file)) {
            Ok(file) => Ok(PartialBackup { source: self.0, folder: folder.into(), file }),
            Err(cause) => Err(BackupError::Failed { path, cause: cause.into() }),
        }
    }
}

impl PartialBackup {
    /// Copies the database, and returns the size of the copy in bytes. The file gets its final name
    /// only when it is complete, checked and on disk. This call blocks.
    pub fn finish(self) -> Result<u64, BackupError> {
        let (partial, path) =
            (self.folder.join(PARTIAL_BACKUP_FILE), self.folder.join(DATABASE_FILE));
        let copy = || -> Result<u64, Cause> {
            // SQLite would interpret a name that begins with `file:` as a URL.
            let name = std::path::absolute(&partial)?;
            let name = name.to_str().ok_or("its path is not valid UTF-8")?;
            let copy_and_check = || -> rusqlite::Result<String> {
                connect_reader(&self.source)?.execute("VACUUM INTO ?", [name])?;
                connect_reader(&partial)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))
            };
            let status = copy_and_check().map_err(DriverError)?;
            if status != "ok" {
                return Err(format!("the copy is damaged ({status})").into());
            }
            self.file.sync_all()?;
            fs::rename(&partial, &path)?;
            File::open(&self.folder)?.sync_all()?;
            Ok(self.file.metadata()?.len())
        };
        copy().map_err(|cause| {
            // The file is emptied to free its space, and stays to mark the backup as unfinished.
            if partial.exists() {
                let _ = self.file.set_len(0);
            }
            BackupError::Failed { path, cause }
        })
    }
}
