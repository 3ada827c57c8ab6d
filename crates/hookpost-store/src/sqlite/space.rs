//! Keeps the database file and its write-ahead log (WAL) from staying larger than their contents.

use rusqlite::{Connection, Result};
use std::path::Path;
use std::time::{Duration, Instant};

/// The WAL is truncated to this size whenever it restarts, so a larger one has been unable to.
pub const WAL_LIMIT_BYTES: u64 = 64 << 20;
/// How long commits may be blocked while readers finish with the WAL.
const WAIT_FOR_READERS: Duration = Duration::from_millis(500);
const DEFAULT_BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// Under a steady load, free pages are soon used again, so at least this many are kept.
const MIN_FREE_PAGES_KEPT: i64 = 1024;
/// In a larger database, one page in this many may stay free.
const FREE_PAGES_DIVISOR: i64 = 4;
const SHRINK_STEP: Duration = Duration::from_millis(5);

/// About as much as a batch of publishes writes.
pub const PROBE_BYTES: i64 = 256 << 10;

/// Moves the WAL into the database and truncates it. Returns false if a reader prevented that.
pub fn empty_wal(connection: &Connection) -> Result<bool> {
    connection.busy_timeout(WAIT_FOR_READERS)?;
    let was_blocked =
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get("busy"));
    connection.busy_timeout(DEFAULT_BUSY_TIMEOUT)?;
    was_blocked.map(|was_blocked: bool| !was_blocked)
}

pub fn total_pages(connection: &Connection) -> Result<i64> {
    connection.pragma_query_value(None, "page_count", |row| row.get(0))
}

pub fn free_pages(connection: &Connection) -> Result<i64> {
    connection.pragma_query_value(None, "freelist_count", |row| row.get(0))
}

pub fn is_worth_shrinking(connection: &Connection) -> Result<bool> {
    let kept = MIN_FREE_PAGES_KEPT.max(total_pages(connection)? / FREE_PAGES_DIVISOR);
    Ok(free_pages(connection)? > kept)
}

/// Releases free pages for a short time, and returns whether it released any. The limit is a time
/// and not a count, because moving a page takes longer when more pages are free.
pub fn shrink(connection: &Connection) -> Result<bool> {
    let free = free_pages(connection)?;
    connection.execute_batch("BEGIN IMMEDIATE")?;
    let began = Instant::now();
    while began.elapsed() < SHRINK_STEP {
        connection.pragma(None, "incremental_vacuum", 16, |_| Ok(()))?;
    }
    connection.execute_batch("COMMIT")?;
    Ok(free_pages(connection)? < free)
}

/// Rebuilds the database from its rows. That takes twice its size: for a temporary copy, which is
/// kept beside it and not in memory, and for the WAL.
pub fn rewrite(connection: &Connection, database: &Path) -> Result<()> {
    let folder = database.parent().unwrap_or(database).to_string_lossy();
    connection.pragma_update(None, "temp_store_directory", folder)?;
    let rewritten = connection.execute_batch("PRAGMA temp_store = FILE; VACUUM");
    connection.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA temp_store_directory = ''")?;
    rewritten?;
    mark_old_copies(connection, false)?;
    empty_wal(connection).map(drop)
}

/// Returns whether the file may have copies of deleted rows that only a [`rewrite`] removes.
pub fn has_old_copies(connection: &Connection) -> Result<bool> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Records that in the file's header. It writes nothing if the mark is already right.
pub fn mark_old_copies(connection: &Connection, has_some: bool) -> Result<()> {
    if has_old_copies(connection)? == has_some {
        return Ok(());
    }
    connection.pragma_update(None, "user_version", i32::from(has_some))
}

/// Writes a body and deletes it again, because an empty transaction would commit even on a full
/// disk. No event has the key 0.
pub fn write_probe(connection: &Connection) -> Result<()> {
    let write = "INSERT OR REPLACE INTO bodies (event_key, body) VALUES (0, randomblob(?))";
    connection.execute(write, [PROBE_BYTES])?;
    connection.execute_batch("DELETE FROM bodies WHERE event_key = 0")
}
