//! Moves a stopped SQLite installation into an empty PostgreSQL database.

use crate::postgres::Postgres;
use crate::schema::MIGRATIONS;
use crate::sqlite::export::Export;
use crate::{OpenError, PostgresAddress, StoreError};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use tokio::sync::mpsc;

/// Rows can be large, so few are on their way at once.
const ROWS_IN_FLIGHT: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CopiedTable {
    pub name: String,
    pub(crate) columns: Vec<String>,
    pub rows: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("there is no database at {}; --from is the data folder", .0.display())]
    NoSource(PathBuf),
    #[error(
        "the source has schema version {0}, and this Hookpost has {known}; start and stop the newer \
         version on it once, and copy with that one",
        known = MIGRATIONS.len()
    )]
    OtherVersion(usize),
    #[error(
        "the PostgreSQL database holds a Hookpost installation already, from a finished copy or \
         from a node; copy into an empty one"
    )]
    TargetInUse,
    #[error("the table {0} did not arrive whole")]
    Incomplete(String),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// It is one transaction, so an interruption leaves only a mark on which no node starts. Secrets
/// stay encrypted, and need no key here. `progress` is told the rows done, and the rows in all.
pub async fn copy(
    from: &Path,
    to: &PostgresAddress,
    progress: impl Fn(u64, u64),
) -> Result<Vec<CopiedTable>, CopyError> {
    let mut source = Export::open(from).await?;
    let version = source.schema_version().await?;
    if version != MIGRATIONS.len() {
        return Err(CopyError::OtherVersion(version));
    }
    let tables = source.tables().await?;
    let postgres = Postgres::connect(to, to, "copy".parse().expect("a valid id")).await?;
    let mut target = postgres.begin_import().await?;

    let (done, total) = (Cell::new(0), tables.iter().map(|table| table.rows).sum());
    let count_row = || {
        done.set(done.get() + 1);
        progress(done.get(), total);
    };
    for table in &tables {
        let (sender, rows) = mpsc::channel(ROWS_IN_FLIGHT);
        let ((), copied) = futures_util::try_join!(
            source.send_rows(table, sender),
            target.fill(table, rows, &count_row)
        )?;
        if copied != table.rows {
            return Err(CopyError::Incomplete(table.name.clone()));
        }
    }
    for (table, last) in source.last_keys().await? {
        target.continue_keys(table, last).await?;
    }
    target.commit().await?;
    Ok(tables)
}
