use std::error::Error;
use std::path::PathBuf;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// A unique constraint refused the write.
    #[error("it exists already")]
    Exists,
    #[error("the database rolled the transaction back")]
    RolledBack,
    /// After a write, this leaves it unknown whether the write was committed.
    #[error("the database failed")]
    Unavailable(#[source] Box<dyn Error + Send + Sync>),
    /// Nothing was written. What is left of the disk is kept for the writes that free room.
    #[error("the disk is full; free some of it, or delete an app, or shorten --retention")]
    DiskFull,
    #[error("can't read {column} from the database")]
    Unreadable {
        column: String,
        #[source]
        cause: Option<Box<dyn Error + Send + Sync>>,
    },
}

impl StoreError {
    pub(crate) fn unreadable(column: &str) -> Self {
        Self::Unreadable { column: column.into(), cause: None }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another Hookpost is using {}; stop it first, or choose another folder", .0.display())]
    InUse(PathBuf),
    #[error("can't open {}", .path.display())]
    File {
        path: PathBuf,
        #[source]
        cause: Box<dyn Error + Send + Sync>,
    },
    #[error(
        "{} is a backup that did not finish, and holds no database; use another backup, or wait \
         for this one if it is still being made",
        .0.display()
    )]
    UnfinishedBackup(PathBuf),
    #[error(
        "a `hookpost copy` into this database did not finish, so it holds none of the data; run the \
         copy again, or to start empty, drop the table unfinished_copy"
    )]
    UnfinishedCopy,
    #[error(
        "the database needs a newer version of Hookpost (its schema is {needed} or later, and \
         this version knows {known}); nothing was changed, so upgrade Hookpost"
    )]
    NeedsNewer { needed: u32, known: u32 },
    #[error(
        "the master key is not the one that this database was encrypted with; restore master.key \
         or set HOOKPOST_MASTER_KEY to the right one"
    )]
    WrongMasterKey,
    #[error("the database URL can't be used: {0}")]
    InvalidUrl(String),
    #[error("the database URL can't be used: can't read its passfile")]
    Passfile(#[source] std::io::Error),
    #[error(
        "Hookpost needs PostgreSQL 15 or later and a UTF8 database; this is {version}, with {encoding}"
    )]
    UnsupportedServer { version: i64, encoding: String },
    #[error(
        "notices sent through the database don't come back; behind a pooler, give the same database's own URL as --database-direct"
    )]
    NoNotifications,
    #[error(transparent)]
    Store(#[from] StoreError),
}
