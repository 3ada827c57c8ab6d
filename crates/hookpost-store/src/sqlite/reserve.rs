//! Keeps room on the disk for the writes that free room.
//!
//! Deleting needs room too: it goes through the WAL, which can be emptied only if the database
//! file can take the pages that are in it. So new events are refused while there is still a
//! reserve. A file holds that reserve, which keeps other programs from taking it, and it gives way
//! to the writes that may use it. A limit on the size of files counts as a disk of that size.

use super::upkeep;
use crate::WriteBatch;
use rusqlite::Connection;
use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const LARGEST_RESERVE_BYTES: i64 = 16 << 20;
/// On a small disk, the reserve is one part in this many.
const SHARE_OF_DISK: i64 = 8;
/// It stands for no limit, and leaves room to add to it.
const UNLIMITED_BYTES: i64 = i64::MAX / 4;

/// Estimates of what a commit stores. One that is too low only takes a little of the reserve.
const BYTES_A_ROW: usize = 1 << 10;
const BYTES_A_RESULT: usize = 6 << 10;
const PAGE_BYTES: i64 = 4096;
/// Moving one page rewrites its parent and the lists that name it.
const WAL_BYTES_A_MOVED_PAGE: i64 = 4 * PAGE_BYTES;
const MAX_PAGES_A_STEP: i64 = 1024;
/// Commits wait for these, so the rest is left to the next write.
const MAX_STEPS: usize = 16;

/// What a write is for, which decides how much of the reserve it may use.
#[derive(Debug, Clone, Copy)]
pub enum Write {
    /// About this many bytes of new events or deliveries. They may use none of it.
    Growth(i64),
    /// About this many bytes of attempts' results. They may use half, so that sending goes on.
    Results(i64),
    /// All else, such as cancelling, deleting and signing in. It is always tried.
    Control,
    /// As `Control`, after a failure that the file system's figures did not foretell, as under a
    /// quota. The whole reserve is released for it.
    ControlAfterFailure,
}

impl Write {
    pub fn of(round: &WriteBatch) -> Self {
        let results = round.results.len() * BYTES_A_RESULT;
        if round.events().next().is_none() {
            return Self::Results(results as i64);
        }
        let bodies: usize = round.events().map(|event| event.payload.body.len()).sum();
        Self::Growth((results + bodies + round.keys_needed() * BYTES_A_ROW) as i64)
    }

    pub fn of_rows(count: usize) -> Self {
        Self::Growth((count * BYTES_A_ROW) as i64)
    }
}

/// The room at one moment, in bytes.
struct Room {
    path: PathBuf,
    /// How large the reserve should be, and how large its file is.
    reserve: i64,
    held: i64,
    /// On the disk, with the reserve, and without what the WAL has yet to add to the database.
    on_disk: i64,
    /// What the limit on the size of files leaves to the database, and to the WAL.
    in_database: i64,
    in_wal: i64,
    has_wal: bool,
}

impl Room {
    /// `pages` is the database's size as of the last commit.
    fn measure(database: &Path, pages: i64) -> Self {
        let bytes = |count: u64| count.min(UNLIMITED_BYTES as u64) as i64;
        let len = |path: &Path| bytes(path.metadata().map_or(0, |file| file.len()));
        // Some file systems give no figures.
        let disk = statvfs(database).ok().filter(|disk| disk.f_blocks > 0);
        let [capacity, free] = disk.map_or([UNLIMITED_BYTES; 2], |disk| {
            [disk.f_blocks, disk.f_bavail].map(|blocks| bytes(blocks.saturating_mul(disk.f_frsize)))
        });
        let file_limit = getrlimit(Resource::Fsize).current.map_or(UNLIMITED_BYTES, bytes);
        let path = database.with_extension("reserve");
        let (held, size) = (len(&path), pages * PAGE_BYTES);
        let wal = len(&database.with_extension("db-wal"));
        Self {
            path,
            reserve: LARGEST_RESERVE_BYTES.min(capacity.min(file_limit) / SHARE_OF_DISK),
            held,
            on_disk: free + held - (size - len(database)).max(0),
            in_database: file_limit - size,
            in_wal: file_limit - wal,
            has_wal: wal > 0,
        }
    }

    fn of(connection: &Connection, database: &Path) -> rusqlite::Result<Self> {
        Ok(Self::measure(database, upkeep::pages(connection, "page_count")?))
    }

    /// The room that `write` needs, and the room that must be left after it. What is stored is
    /// written twice, to the WAL and to the database.
    fn terms(&self, write: Write) -> (i64, i64) {
        match write {
            Write::Growth(bytes) => (2 * bytes, self.reserve),
            Write::Results(bytes) => (2 * bytes, self.reserve / 2),
            Write::Control | Write::ControlAfterFailure => (self.reserve, 0),
        }
    }

    fn fits(&self, write: Write) -> bool {
        let (needed, left) = self.terms(write);
        self.on_disk.min(self.in_database).min(self.in_wal) >= needed + left
    }

    /// Has the file hold as much of the reserve as leaves `needed` free on the disk.
    fn leave_free(&self, needed: i64) -> io::Result<()> {
        let wanted = (self.on_disk - needed).clamp(0, self.reserve);
        if wanted == self.held {
            return Ok(());
        }
        let open = || {
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&self.path)
        };
        // A command that ran as root may have made it.
        let mut file = open().or_else(|_| fs::remove_file(&self.path).and_then(|()| open()))?;
        let (wanted, held) = (wanted as u64, file.seek(SeekFrom::End(0))?);
        if wanted <= held {
            return file.set_len(wanted);
        }
        match fallocate(&file, FallocateFlags::empty(), 0, wanted) {
            Err(Errno::OPNOTSUPP | Errno::INVAL) => {
                io::copy(&mut io::repeat(0).take(wanted - held), &mut file).map(drop)
            }
            allocated => Ok(allocated?),
        }
    }
}

/// Call it before a transaction. It makes what room it can, and says whether `write` may go ahead.
pub fn admit(connection: &Connection, database: &Path, write: Write) -> rusqlite::Result<bool> {
    let mut room = Room::of(connection, database)?;
    if let Write::ControlAfterFailure = write {
        let _ = room.leave_free(UNLIMITED_BYTES);
        let _ = upkeep::empty_wal(connection);
        return Ok(true);
    }
    if !room.fits(write) {
        room = reclaim(connection, database, room, write)?;
    }
    let is_admitted = matches!(write, Write::Control) || room.fits(write);
    // Without its file the reserve is only less safe from other programs, so the write goes ahead.
    let _ = room.leave_free(if is_admitted { room.terms(write).0 } else { 0 });
    Ok(is_admitted)
}

/// Gives the WAL and the database's free pages back to the disk, until `write` fits.
fn reclaim(
    connection: &Connection,
    database: &Path,
    mut room: Room,
    write: Write,
) -> rusqlite::Result<Room> {
    let mut free_before = i64::MAX;
    for _ in 0..MAX_STEPS {
        let mut was_blocked = false;
        if room.has_wal {
            let _ = room.leave_free(room.reserve);
            // It fails while the database can't grow, and dropping free pages may cure just that.
            was_blocked = matches!(upkeep::empty_wal(connection), Ok(false));
            room = Room::of(connection, database)?;
        }
        let free = upkeep::pages(connection, "freelist_count")?;
        if room.fits(write) || was_blocked || free == 0 || free >= free_before {
            break;
        }
        free_before = free;
        let _ = room.leave_free(room.reserve);
        let wal_room = room.reserve.min(room.on_disk).min(room.in_wal);
        let pages = (wal_room / WAL_BYTES_A_MOVED_PAGE).clamp(1, MAX_PAGES_A_STEP);
        let _ = connection.pragma(None, "incremental_vacuum", pages, |_| Ok(()));
        room = Room::of(connection, database)?;
    }
    Ok(room)
}

/// As [`admit`], but within a transaction, where no room can be made.
pub fn fits(connection: &Connection, database: &Path, write: Write) -> rusqlite::Result<bool> {
    Ok(Room::of(connection, database)?.fits(write))
}

/// Whether the WAL can take the moving of this many pages without using the reserve.
pub fn may_move(connection: &Connection, database: &Path, pages: i64) -> rusqlite::Result<bool> {
    fits(connection, database, Write::Growth(pages * WAL_BYTES_A_MOVED_PAGE))
}

/// Takes back what writes were given of the reserve and have not used.
pub fn replenish(connection: &Connection, database: &Path) -> rusqlite::Result<()> {
    let _ = Room::of(connection, database)?.leave_free(0);
    Ok(())
}

pub fn is_whole(database: &Path) -> bool {
    let room = Room::measure(database, 0);
    room.held == room.reserve
}

/// Opening a database creates the WAL's index, so on a full disk that needs the reserve too.
pub fn release_for_opening(database: &Path) {
    let room = Room::measure(database, 0);
    if room.on_disk - room.reserve < room.held {
        let _ = room.leave_free(room.reserve);
    }
}
