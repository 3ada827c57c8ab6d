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
    #[error("the database failed: {0}")]
    Unavailable(Box<dyn Error + Send + Sync>),
    #[error("the database holds {0} that can't be read")]
    Unreadable(&'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("another Hookpost is using {}; stop it first, or choose another folder", .0.display())]
    InUse(PathBuf),
    #[error("can't open {}: {cause}", .path.display())]
    File { path: PathBuf, cause: Box<dyn Error + Send + Sync> },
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
    #[error("the database URL must be like postgres://user@host/database ({0})")]
    BadUrl(String),
    #[error(
        "Hookpost needs PostgreSQL 15 or later and a UTF8 database; this is {version}, with {encoding}"
    )]
    UnfitServer { version: i64, encoding: String },
    #[error(
        "notices sent through the database don't come back; behind a pooler, give the same database's own URL as --database-direct"
    )]
    NoSession,
    #[error(transparent)]
    Store(#[from] StoreError),
}
