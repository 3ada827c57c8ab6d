//! Keeps SQLite's files from growing beyond what they hold.

use super::Sqlite;
use super::spans::SPAN_BITS;
use crate::Result;
use hookpost_core::time::Timestamp;
use rusqlite::Connection;
use std::time::{Duration, Instant};

/// The WAL is cut back to this whenever it starts over, so a longer one has not been able to.
pub const WAL_LIMIT_BYTES: u64 = 64 << 20;
/// How long new searches of the log may be held back while the running ones end.
const WAIT_FOR_SEARCHES: Duration = Duration::from_secs(30);
/// How long commits may be held back for all other readers.
const WAIT_FOR_READERS: Duration = Duration::from_millis(500);
const USUAL_BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Under steady load the free pages are soon used again, so some are left.
const FREE_PAGES_LEFT: i64 = 1024;
const FREE_SHARE_LEFT: i64 = 4;
const SHRINK_STEP: Duration = Duration::from_millis(5);

/// About what a round of publishes writes.
pub const PROBE_BYTES: i64 = 256 << 10;

impl Sqlite {
    /// The WAL starts over only at a moment with no reader on it, which may never come by itself.
    pub(super) async fn restart_long_wal(&self) -> Result<bool> {
        if self.file_len("db-wal") <= WAL_LIMIT_BYTES {
            return Ok(true);
        }
        let alone = async { (self.readers.shut().await, self.writer.lease().await) };
        let Ok((_shut, mut writer)) = tokio::time::timeout(WAIT_FOR_SEARCHES, alone).await else {
            return Ok(false);
        };
        writer.run(empty_wal).await
    }

    pub(super) fn file_len(&self, extension: &str) -> u64 {
        self.path.with_extension(extension).metadata().map_or(0, |file| file.len())
    }
}

/// Moves the WAL into the database and cuts it to nothing. Says whether the readers allowed it.
pub fn empty_wal(connection: &Connection) -> rusqlite::Result<bool> {
    connection.busy_timeout(WAIT_FOR_READERS)?;
    let was_blocked = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    connection.busy_timeout(USUAL_BUSY_TIMEOUT)?;
    was_blocked.map(|was_blocked: bool| !was_blocked)
}

/// The answer of a pragma that counts pages.
pub fn pages(connection: &Connection, pragma: &str) -> rusqlite::Result<i64> {
    connection.pragma_query_value(None, pragma, |row| row.get(0))
}

pub fn is_worth_shrinking(connection: &Connection) -> rusqlite::Result<bool> {
    let left = FREE_PAGES_LEFT.max(pages(connection, "page_count")? / FREE_SHARE_LEFT);
    Ok(pages(connection, "freelist_count")? > left)
}

/// Goes by time, as moving a page takes longer the more pages are free.
pub fn shrink(connection: &Connection) -> rusqlite::Result<bool> {
    let free = pages(connection, "freelist_count")?;
    connection.execute_batch("BEGIN IMMEDIATE")?;
    let began = Instant::now();
    while began.elapsed() < SHRINK_STEP {
        connection.pragma(None, "incremental_vacuum", 16, |_| Ok(()))?;
    }
    connection.execute_batch("COMMIT")?;
    Ok(pages(connection, "freelist_count")? < free)
}

pub fn forget_spans(connection: &Connection, before: Timestamp) -> rusqlite::Result<()> {
    let is_empty = |table| {
        format!(
            "NOT EXISTS (SELECT 1 FROM {table}
                 WHERE key >= span << {SPAN_BITS} AND key < (span + 1) << {SPAN_BITS})"
        )
    };
    let delete = format!(
        "DELETE FROM log_spans
         WHERE last_at < ? AND span < (SELECT max(span) FROM log_spans) AND {} AND {}",
        is_empty("events"),
        is_empty("deliveries"),
    );
    connection.execute(&delete, [before.0]).map(drop)
}

/// An empty transaction commits even on a full disk, so this writes something. No event has key 0.
pub fn prove_room(connection: &Connection) -> rusqlite::Result<()> {
    let write = "INSERT OR REPLACE INTO bodies (event_key, body) VALUES (0, randomblob(?))";
    connection.execute(write, [PROBE_BYTES])?;
    connection.execute_batch("DELETE FROM bodies WHERE event_key = 0")
}
