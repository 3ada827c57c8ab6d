//! The ways in which the store fails.
//!
//! An error keeps its cause as its source. The exceptions are causes whose text could quote a
//! secret or a stored row, and each of those is explained where the cause is left out.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

/// The result of a call to the store.
pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// The source of an error.
pub type Cause = Box<dyn Error + Send + Sync>;

/// Why a read or a write failed.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The write would violate a unique constraint. Nothing was written.
    #[error("it exists already")]
    Exists,
    /// The transaction conflicted with another, for example in a deadlock. Nothing was written, and
    /// the call can be repeated.
    #[error("the database rolled the transaction back")]
    RolledBack,
    /// The database can't be reached, or reported an error. After a write, it is unknown whether
    /// the write was committed.
    #[error("the database failed")]
    Unavailable(#[source] Cause),
    /// Nothing was written. The remaining disk space is reserved for the writes that free space.
    #[error("the disk is full; free some space, delete an app, or shorten --retention")]
    DiskFull,
    /// The app already has this many endpoints, which is the limit. Nothing was written.
    #[error("an app can have at most {0} endpoints")]
    TooManyEndpoints(usize),
    /// A stored value is missing, is not valid, or can't be decrypted.
    #[error("can't read {column} from the database")]
    Unreadable {
        /// The column's name, or a description of the value.
        column: String,
        /// Why the value is not valid, if that is known and safe to log.
        #[source]
        cause: Option<Cause>,
    },
}

impl StoreError {
    pub(crate) fn unavailable(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::Unavailable(Box::new(cause))
    }

    pub(crate) fn unreadable(column: &str, cause: Option<Cause>) -> Self {
        Self::Unreadable { column: column.into(), cause }
    }
}

/// The causes of [`StoreError::Unavailable`] that the store detects itself.
#[derive(Debug, thiserror::Error)]
pub enum Unavailability {
    #[error("no answer within {0:?}")]
    TimedOut(Duration),
    #[error("the connection was closed")]
    ConnectionClosed,
    #[error("its master key has been replaced")]
    MasterKeyReplaced,
    #[error("an event was removed before its deliveries were written")]
    EventRemoved,
}

impl From<Unavailability> for StoreError {
    fn from(cause: Unavailability) -> Self {
        Self::unavailable(cause)
    }
}

/// Why a database can't be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// Another process has locked this data folder.
    #[error("another Hookpost is using {}; stop it first, or choose another folder", .0.display())]
    InUse(PathBuf),
    /// The data folder or the SQLite database in it can't be opened.
    #[error("can't open {}", .path.display())]
    File {
        /// The folder or the file.
        path: PathBuf,
        /// The error of the operating system or of SQLite.
        #[source]
        cause: Cause,
    },
    /// This folder contains a backup that was interrupted or is still running.
    #[error(
        "{} is a backup that did not finish, and contains no database; use another backup, or \
         wait for this one if it is still running",
        .0.display()
    )]
    UnfinishedBackup(PathBuf),
    /// A copy from SQLite into this PostgreSQL database was interrupted.
    #[error(
        "a `hookpost copy` into this database did not finish, so it contains none of the data; \
         run the copy again, or drop the table unfinished_copy to start with an empty database"
    )]
    UnfinishedCopy,
    /// The upgrade would leave nodes running that can't work with the new schema.
    #[error(
        "this version must upgrade the database, but these older nodes are still running: {0}; \
         nothing was changed, so stop them all, and start this one again"
    )]
    OlderNodes(String),
    /// A newer release has migrated the schema in a way that this one can't work with.
    #[error(
        "the database needs a newer version of Hookpost (its schema is {needed} or later, and \
         this version knows {known}); nothing was changed, so upgrade Hookpost"
    )]
    NeedsNewer {
        /// The oldest schema version whose release can work with the database.
        needed: u32,
        /// This release's schema version.
        known: u32,
    },
    /// The database's secrets are encrypted with a different key.
    #[error(
        "the master key is not the one that this database was encrypted with; restore master.key \
         or set HOOKPOST_MASTER_KEY to the right one"
    )]
    WrongMasterKey,
    /// The PostgreSQL URL breaks this rule. The text never quotes a value from the URL, which could
    /// be part of a password.
    #[error("the database URL can't be used: {0}")]
    InvalidUrl(String),
    /// The password file that the PostgreSQL URL names can't be read.
    #[error("the database URL can't be used: can't read its passfile")]
    Passfile(#[source] std::io::Error),
    /// The PostgreSQL server is too old, or the database has the wrong encoding.
    #[error(
        "Hookpost needs PostgreSQL 15 or later and a UTF8 database; this is {version}, with {encoding}"
    )]
    UnsupportedServer {
        /// The server's major version.
        version: i64,
        /// The database's encoding.
        encoding: String,
    },
    /// The direct connection goes through a pooler, or to a different database.
    #[error(
        "notifications sent through the database don't arrive; if you use a connection pooler, \
         set --database-direct to a URL that reaches the same database without it"
    )]
    NoNotifications,
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}
