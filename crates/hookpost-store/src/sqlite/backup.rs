//! Copies the database as of one moment, whether or not a server is writing to it.

use super::{DATABASE_FILE, LOCK_FILE, connect_reader};
use crate::OpenError;
use std::error::Error;
use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const DRAFT_FILE: &str = "hookpost.db.partial";

type Cause = Box<dyn Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(
        "there is no SQLite database at {}; --data is the data folder, and PostgreSQL is backed up with its own tools",
        .0.display()
    )]
    NoSource(PathBuf),
    #[error("can't copy the database to {}", .path.display())]
    Failed {
        path: PathBuf,
        #[source]
        cause: Cause,
    },
    #[error(transparent)]
    Open(#[from] OpenError),
}

/// Whether no server and no backup has begun to make a database in `folder`.
pub fn is_unused_folder(folder: &Path) -> bool {
    ![DATABASE_FILE, DRAFT_FILE, LOCK_FILE].iter().any(|name| folder.join(name).exists())
}

/// Such a folder would otherwise pass for that of a new installation.
pub(super) fn refuse_unfinished(folder: &Path) -> Result<(), OpenError> {
    if folder.join(DRAFT_FILE).exists() && !folder.join(DATABASE_FILE).exists() {
        return Err(OpenError::UnfinishedBackup(folder.into()));
    }
    Ok(())
}

/// A data folder that holds a database.
pub struct BackupSource(PathBuf);

/// The file that becomes the backup's database. While it exists, the folder can't be opened.
pub struct PartialBackup {
    source: PathBuf,
    folder: PathBuf,
    file: File,
}

impl BackupSource {
    pub fn find(folder: &Path) -> Result<Self, BackupError> {
        refuse_unfinished(folder)?;
        let path = folder.join(DATABASE_FILE);
        if path.exists() { Ok(Self(path)) } else { Err(BackupError::NoSource(path)) }
    }

    /// Marks `folder` as an unfinished backup. Call it before anything else is put there.
    pub fn begin(self, folder: &Path) -> Result<PartialBackup, BackupError> {
        let path = folder.join(DRAFT_FILE);
        let created = File::options().write(true).create_new(true).mode(0o600).open(&path);
        match created.and_then(|file| File::open(folder)?.sync_all().map(|()| file)) {
            Ok(file) => Ok(PartialBackup { source: self.0, folder: folder.into(), file }),
            Err(cause) => Err(BackupError::Failed { path, cause: cause.into() }),
        }
    }
}

impl PartialBackup {
    /// Blocks. The copy gets its name only once it is whole, checked and on disk. Gives its size.
    pub fn finish(self) -> Result<u64, BackupError> {
        let (draft, path) = (self.folder.join(DRAFT_FILE), self.folder.join(DATABASE_FILE));
        let copy = || -> Result<u64, Cause> {
            // SQLite would take a name that begins with `file:` for a URL.
            let name = std::path::absolute(&draft)?;
            let name = name.to_str().ok_or("its path is not valid UTF-8")?;
            connect_reader(&self.source)?.execute("VACUUM INTO ?", [name])?;
            let status: String =
                connect_reader(&draft)?.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if status != "ok" {
                return Err(format!("the copy is damaged ({status})").into());
            }
            self.file.sync_all()?;
            fs::rename(&draft, &path)?;
            File::open(&self.folder)?.sync_all()?;
            Ok(self.file.metadata()?.len())
        };
        copy().map_err(|cause| {
            // The draft stays as the mark, and gives its room back.
            if draft.exists() {
                let _ = self.file.set_len(0);
            }
            BackupError::Failed { path, cause }
        })
    }
}
