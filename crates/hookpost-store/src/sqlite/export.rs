//! The sending end of a copy. It changes nothing in the data folder.

use super::pool::{Lease, Pool};
use super::{DATABASE_FILE, Lock, lock};
use crate::Result;
use crate::backend::Connection as _;
use crate::copy::{CopiedTable, CopyError};
use crate::sql::{Row, Sql, Value};
use rusqlite::{Connection, OpenFlags};
use std::path::Path;
use tokio::sync::mpsc;

/// Other databases have no use for these. The sequence is carried over by itself.
const OWN_TABLES: [&str; 2] = ["log_spans", "span_types"];

pub struct Export {
    lease: Lease,
    _lock: Lock,
}

/// Even a reader would create a WAL, or rewrite the index of one that a crash has left.
fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let url = std::path::absolute(path).ok().and_then(|path| url::Url::from_file_path(path).ok());
    let url = url.ok_or_else(|| rusqlite::Error::InvalidPath(path.into()))?;
    let option = match ["db-wal", "db-shm"].map(|extension| path.with_extension(extension).exists())
    {
        [false, _] => "immutable=1",
        [true, true] => "readonly_shm=1",
        // A WAL can't be read with no index at all, so here SQLite must make one.
        [true, false] => "mode=ro",
    };
    Connection::open_with_flags(
        format!("{url}?{option}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}

impl Export {
    pub async fn open(folder: &Path) -> Result<Self, CopyError> {
        super::backup::refuse_unfinished(folder)?;
        let path = folder.join(DATABASE_FILE);
        if !path.exists() {
            return Err(CopyError::NoSource(path));
        }
        Ok(Self { _lock: lock(folder)?, lease: Pool::new(&path, 1, connect).lease().await })
    }

    pub async fn schema_version(&mut self) -> Result<usize> {
        Ok(self
            .all(sql!("SELECT version FROM schema_version"), Row::take)
            .await?
            .pop()
            .unwrap_or(0))
    }

    /// From the schema itself, so none can be missed, and in the order of their creation, so each
    /// comes after those that it refers to.
    pub async fn tables(&mut self) -> Result<Vec<CopiedTable>> {
        let select = "SELECT name FROM sqlite_schema
                      WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT IN (?, ?) ORDER BY rowid";
        let mut tables = Vec::new();
        for name in self
            .all(
                sql!(select, OWN_TABLES[0].to_owned(), OWN_TABLES[1].to_owned()),
                Row::take::<String>,
            )
            .await?
        {
            let columns =
                self.all(sql!("SELECT name FROM pragma_table_info(?)", name), Row::take).await?;
            let rows = self
                .all(sql!(format!("SELECT count(*) FROM {name}")), Row::take)
                .await?
                .pop()
                .unwrap_or(0);
            tables.push(CopiedTable { name, columns, rows });
        }
        Ok(tables)
    }

    /// The last key given out for each table, and with no table, for the log.
    pub async fn last_keys(&mut self) -> Result<Vec<(Option<String>, i64)>> {
        let select = "SELECT name, seq FROM sqlite_sequence
                      UNION ALL SELECT NULL, coalesce(max(last_key), 0) FROM log_spans";
        self.all(sql!(select), |row| Ok((row.take()?, row.take()?))).await
    }

    /// Stops early if nobody takes the rows.
    pub async fn send_rows(
        &mut self,
        table: &CopiedTable,
        rows: mpsc::Sender<Vec<Value>>,
    ) -> Result<()> {
        let (select, width) = (
            format!("SELECT {} FROM {}", table.columns.join(", "), table.name),
            table.columns.len(),
        );
        let read = move |connection: &Connection| {
            let mut statement = connection.prepare(&select)?;
            let mut found = statement.query([])?;
            while let Some(row) = found.next()?
                && rows
                    .blocking_send(
                        (0..width).map(|column| row.get(column)).collect::<Result<_, _>>()?,
                    )
                    .is_ok()
            {}
            Ok(())
        };
        self.lease.run(read).await
    }

    async fn all<T>(
        &mut self,
        select: Sql,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.lease.query(select).await?.iter_mut().map(read).collect()
    }
}
