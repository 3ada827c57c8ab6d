//! Limits the total memory of request bodies. A body must be read in full before it can be
//! validated, so many large requests could otherwise use up the server's memory.

use crate::metrics::METRICS;
use hookpost_core::ids::{SourceKey, TenantKey};
use hookpost_service::error::Overload;
use hookpost_service::error::Result;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This much of each body is not counted, so that large bodies can't block those of a typical size.
const FREE_BYTES: usize = 32 << 10;

/// Who a body is counted for. One sender can use at most half of the budget, so that it can't block
/// the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sender {
    Publisher(TenantKey),
    Source(SourceKey),
    /// Shared by all other requests, whose bodies are read before they are authenticated.
    Unauthenticated,
}

static RESERVED: Mutex<BTreeMap<Sender, usize>> = Mutex::new(BTreeMap::new());

fn reserved() -> MutexGuard<'static, BTreeMap<Sender, usize>> {
    RESERVED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The memory that is reserved for one body. It is released when this is dropped.
pub struct Reservation {
    sender: Sender,
    total_bytes: usize,
    bytes: usize,
}

impl Reservation {
    pub fn new(sender: Sender, total_bytes: usize) -> Self {
        Self { sender, total_bytes, bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Reserves memory for `len` bytes in total. Call it as the body arrives, so that a client
    /// can't reserve memory just by declaring a large length.
    pub fn grow_to(&mut self, len: usize) -> Result<()> {
        let more = len.saturating_sub(FREE_BYTES + self.bytes);
        if more == 0 {
            return Ok(());
        }
        let mut reserved = reserved();
        let by_sender = reserved.get(&self.sender).copied().unwrap_or(0);
        // A body that is larger than the limit is allowed if no other body is using that memory.
        let exceeds = |taken: usize, limit| taken + more > limit && taken > self.bytes;
        if exceeds(reserved.values().sum(), self.total_bytes)
            || exceeds(by_sender, self.total_bytes / 2)
        {
            return Err(Overload::Bodies.error());
        }
        reserved.insert(self.sender, by_sender + more);
        self.bytes += more;
        METRICS.body_bytes.inc_by(more as i64);
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.is_empty() {
            return;
        }
        METRICS.body_bytes.dec_by(self.bytes as i64);
        let mut reserved = reserved();
        let left = reserved.remove(&self.sender).unwrap_or(0).saturating_sub(self.bytes);
        if left > 0 {
            reserved.insert(self.sender, left);
        }
    }
}
