//! Copies the database as of one moment, whether or not a server is writing to it.

use super::{DATABASE_FILE, connect_reader};
use std::error::Error;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(
        "there is no SQLite database at {}; --data is the data folder, and PostgreSQL is backed up with its own tools",
        .0.display()
    )]
    NoSource(PathBuf),
    #[error("can't copy the database to {}: {cause}", .path.display())]
    Failed { path: PathBuf, cause: Cause },
}

/// A data folder that holds a database.
pub struct BackupSource(PathBuf);

impl BackupSource {
    pub fn find(folder: &Path) -> Result<Self, BackupError> {
        let path = folder.join(DATABASE_FILE);
        if path.exists() { Ok(Self(path)) } else { Err(BackupError::NoSource(path)) }
    }

    /// Blocks. The copy gets its name only once it is whole, checked and on disk. Gives its size.
    pub fn copy_into(&self, folder: &Path) -> Result<u64, BackupError> {
        let path = folder.join(DATABASE_FILE);
        let draft = path.with_extension("db.partial");
        let copy = || -> Result<u64, Cause> {
            let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
            // SQLite would take a name that begins with `file:` for a URL.
            let name = std::path::absolute(&draft)?;
            let name = name.to_str().ok_or("its path is not valid UTF-8")?;
            connect_reader(&self.0)?.execute("VACUUM INTO ?", [name])?;
            let verdict: String =
                connect_reader(&draft)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                return Err(format!("the copy is damaged ({verdict})").into());
            }
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(folder)?.sync_all()?;
            Ok(file.metadata()?.len())
        };
        copy().map_err(|cause| {
            let _ = fs::remove_file(&draft);
            BackupError::Failed { path, cause }
        })
    }
}
