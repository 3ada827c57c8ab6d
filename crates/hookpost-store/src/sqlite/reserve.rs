//! Reserves disk space for the writes that free disk space.
//!
//! Deleting needs space too: it goes through the WAL, which can be emptied only if the database
//! file can take its pages. So new events are rejected while a reserve is still left. A file
//! occupies that reserve, to keep other programs from taking it, and is shrunk for the writes that
//! may use it. A limit on the size of files is treated as a disk of that size.

use super::space;
use crate::batch::WriteBatch;
use rusqlite::Connection;
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_RESERVE_BYTES: i64 = 16 << 20;
/// On a small disk, the reserve is the disk's size divided by this.
const RESERVE_DIVISOR: i64 = 8;
/// Stands for no limit, and is small enough that sums of it don't overflow.
const UNLIMITED_BYTES: i64 = i64::MAX / 4;

/// Estimates of what a commit stores. If one is too low, a little of the reserve is used.
const BYTES_PER_ROW: usize = 1 << 10;
const BYTES_PER_RESULT: usize = 6 << 10;
const PAGE_BYTES: i64 = 4096;
/// Moving one page rewrites its parent and the lists that refer to it.
const WAL_BYTES_PER_MOVED_PAGE: i64 = 4 * PAGE_BYTES;
const MAX_PAGES_PER_STEP: i64 = 1024;
/// Commits wait while space is reclaimed, so after this many steps the next write continues.
const MAX_STEPS: usize = 16;

/// What a write is for, which decides how much of the reserve it may use.
#[derive(Debug, Clone, Copy)]
pub enum WriteKind {
    /// About this many bytes of new events or deliveries. They may use none of it.
    Growth(i64),
    /// About this many bytes of attempts' results. They may use half, so that sending goes on.
    Results(i64),
    /// Every other write, such as cancelling, deleting or logging in. It is always attempted.
    Control,
    /// A control write after a failure that the file system's figures did not predict, for example
    /// because of a quota. The whole reserve is released for it.
    ControlAfterFailure,
}

impl WriteKind {
    pub fn of(batch: &WriteBatch) -> Self {
        let results = batch.results.len() * BYTES_PER_RESULT;
        if batch.events().next().is_none() {
            return Self::Results(results as i64);
        }
        let bodies: usize = batch.events().map(|event| event.payload.body.len()).sum();
        Self::Growth((results + bodies + batch.keys_needed() * BYTES_PER_ROW) as i64)
    }

    pub fn of_rows(count: usize) -> Self {
        Self::Growth((count * BYTES_PER_ROW) as i64)
    }
}

/// The available space at one moment, in bytes.
struct FreeSpace {
    /// The reserve's file.
    path: PathBuf,
    /// How large the reserve should be.
    reserve: i64,
    /// How large its file is.
    file_len: i64,
    /// The free space plus the reserve's file, less what the WAL has yet to add to the database.
    on_disk: i64,
    /// How much the database may grow under the limit on the size of files.
    in_database: i64,
    /// How much the WAL may grow under that limit.
    in_wal: i64,
    has_wal: bool,
}

impl FreeSpace {
    /// `pages` is the database's size as of the last commit.
    fn measure(database: &Path, pages: i64) -> Self {
        let bytes = |count: u64| count.min(UNLIMITED_BYTES as u64) as i64;
        let len = |path: &Path| bytes(path.metadata().map_or(0, |file| file.len()));
        // Some file systems report no figures.
        let disk = statvfs(database).ok().filter(|disk| disk.f_blocks > 0);
        let [capacity, free] = disk.map_or([UNLIMITED_BYTES; 2], |disk| {
            [disk.f_blocks, disk.f_bavail].map(|blocks| bytes(blocks.saturating_mul(disk.f_frsize)))
        });
        let file_limit = getrlimit(Resource::Fsize).current.map_or(UNLIMITED_BYTES, bytes);
        let path = database.with_extension("reserve");
        let (file_len, size) = (len(&path), pages * PAGE_BYTES);
        let wal = len(&database.with_extension("db-wal"));
        Self {
            path,
            reserve: MAX_RESERVE_BYTES.min(capacity.min(file_limit) / RESERVE_DIVISOR),
            file_len,
            on_disk: free + file_len - (size - len(database)).max(0),
            in_database: file_limit - size,
            in_wal: file_limit - wal,
            has_wal: wal > 0,
        }
    }

    fn of(connection: &Connection, database: &Path) -> rusqlite::Result<Self> {
        Ok(Self::measure(database, space::total_pages(connection)?))
    }

    /// Returns the space that `write` needs, and the space that must be left after it. Everything
    /// is written twice: to the WAL, and then to the database.
    fn requirements(&self, write: WriteKind) -> (i64, i64) {
        match write {
            WriteKind::Growth(bytes) => (2 * bytes, self.reserve),
            WriteKind::Results(bytes) => (2 * bytes, self.reserve / 2),
            WriteKind::Control | WriteKind::ControlAfterFailure => (self.reserve, 0),
        }
    }

    fn fits(&self, write: WriteKind) -> bool {
        let (needed, left) = self.requirements(write);
        self.on_disk.min(self.in_database).min(self.in_wal) >= needed + left
    }

    /// Resizes the reserve's file to as much of the reserve as leaves `needed` bytes free.
    fn leave_free(&self, needed: i64) -> io::Result<()> {
        let wanted = (self.on_disk - needed).clamp(0, self.reserve);
        if wanted == self.file_len {
            return Ok(());
        }
        let open = || {
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.path)
        };
        // A command that ran as root may have created the file, which then has to be replaced.
        let mut file = open().or_else(|_| fs::remove_file(&self.path).and_then(|()| open()))?;
        let (wanted, file_len) = (wanted as u64, file.seek(SeekFrom::End(0))?);
        if wanted <= file_len {
            return file.set_len(wanted);
        }
        match fallocate(&file, FallocateFlags::empty(), 0, wanted) {
            Err(Errno::OPNOTSUPP | Errno::INVAL) => {
                io::copy(&mut io::repeat(0).take(wanted - file_len), &mut file).map(drop)
            }
            allocated => Ok(allocated?),
        }
    }
}

/// Frees what space it can, and returns whether `write` may proceed. Call it before a transaction.
pub fn admit(connection: &Connection, database: &Path, write: WriteKind) -> rusqlite::Result<bool> {
    let mut available = FreeSpace::of(connection, database)?;
    if let WriteKind::ControlAfterFailure = write {
        let _ = available.leave_free(UNLIMITED_BYTES);
        let _ = space::empty_wal(connection);
        return overwrite_freed_pages(connection, false).map(|()| true);
    }
    if !available.fits(write) {
        available = reclaim(connection, database, available, write)?;
    }
    let is_admitted = matches!(write, WriteKind::Control) || available.fits(write);
    // If the file can't be resized, the reserve is merely unprotected, so the write still proceeds.
    let _ = available.leave_free(if is_admitted { available.requirements(write).0 } else { 0 });
    overwrite_freed_pages(connection, available.fits(WriteKind::Growth(available.reserve)))?;
    Ok(is_admitted)
}

/// Unless a freed page is overwritten, its end could survive behind the last bytes of a newer body,
/// where no erasure can find it. But that makes a deletion need as much of the WAL as it frees, so
/// it is skipped on a disk that is nearly full.
fn overwrite_freed_pages(connection: &Connection, has_room: bool) -> rusqlite::Result<()> {
    // If even the mark doesn't fit, a deletion must not be refused for that. The next write tries again.
    if !has_room {
        let _ = space::mark_old_copies(connection, true);
    }
    connection.pragma_update(None, "secure_delete", if has_room { "ON" } else { "FAST" })
}

/// Returns the WAL and the database's free pages to the file system, until `write` fits.
fn reclaim(
    connection: &Connection,
    database: &Path,
    mut available: FreeSpace,
    write: WriteKind,
) -> rusqlite::Result<FreeSpace> {
    let mut free_before = i64::MAX;
    for _ in 0..MAX_STEPS {
        let mut was_blocked = false;
        if available.has_wal {
            let _ = available.leave_free(available.reserve);
            // An error is ignored: it means that the database can't grow, which the next part may fix.
            was_blocked = matches!(space::empty_wal(connection), Ok(false));
            available = FreeSpace::of(connection, database)?;
        }
        let free = space::free_pages(connection)?;
        if available.fits(write) || was_blocked || free == 0 || free >= free_before {
            break;
        }
        free_before = free;
        let _ = available.leave_free(available.reserve);
        let for_wal = available.reserve.min(available.on_disk).min(available.in_wal);
        let pages = (for_wal / WAL_BYTES_PER_MOVED_PAGE).clamp(1, MAX_PAGES_PER_STEP);
        let _ = connection.pragma(None, "incremental_vacuum", pages, |_| Ok(()));
        available = FreeSpace::of(connection, database)?;
    }
    Ok(available)
}

/// Like [`admit`], but for use inside a transaction, where no space can be freed.
pub fn fits(connection: &Connection, database: &Path, write: WriteKind) -> rusqlite::Result<bool> {
    Ok(FreeSpace::of(connection, database)?.fits(write))
}

/// Returns whether this many pages can be moved without the WAL using the reserve.
pub fn can_move_pages(
    connection: &Connection,
    database: &Path,
    pages: i64,
) -> rusqlite::Result<bool> {
    fits(connection, database, WriteKind::Growth(pages * WAL_BYTES_PER_MOVED_PAGE))
}

/// Grows the reserve's file again, as far as the free space allows.
pub fn refill(connection: &Connection, database: &Path) -> rusqlite::Result<()> {
    let _ = FreeSpace::of(connection, database)?.leave_free(0);
    Ok(())
}

pub fn is_full_size(database: &Path) -> bool {
    let available = FreeSpace::measure(database, 0);
    available.file_len == available.reserve
}

/// Opening a database creates the WAL's index, which needs the reserve if the disk is full.
pub fn release_for_opening(database: &Path) {
    let available = FreeSpace::measure(database, 0);
    if available.on_disk - available.reserve < available.file_len {
        let _ = available.leave_free(available.reserve);
    }
}
