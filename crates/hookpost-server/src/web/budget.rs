//! Bounds the memory of request bodies, each of which must be read whole before it can be judged.

use crate::metrics::METRICS;
use hookpost_core::ids::{SourceKey, TenantKey};
use hookpost_service::error::Overload;
use hookpost_service::error::Result;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This much of each body is free, so large bodies can't shut out the usual ones.
const FREE_BYTES: usize = 32 << 10;

/// Each gets half of the memory at most, so that none can shut out the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sender {
    Publisher(TenantKey),
    Source(SourceKey),
    /// Of any other request, whose body is read before its token is.
    Anyone,
}

static DRAWN: Mutex<BTreeMap<Sender, usize>> = Mutex::new(BTreeMap::new());

fn drawn() -> MutexGuard<'static, BTreeMap<Sender, usize>> {
    DRAWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One body's share, which is given back when this is dropped.
pub struct Allowance {
    sender: Sender,
    total_bytes: usize,
    bytes: usize,
}

impl Allowance {
    pub fn new(sender: Sender, total_bytes: usize) -> Self {
        Self { sender, total_bytes, bytes: 0 }
    }

    pub fn is_free(&self) -> bool {
        self.bytes == 0
    }

    /// Call it as the body arrives, so that merely declaring a length takes nothing from others.
    pub fn grow_to(&mut self, len: usize) -> Result<()> {
        let more = len.saturating_sub(FREE_BYTES + self.bytes);
        if more == 0 {
            return Ok(());
        }
        let mut drawn = drawn();
        let of_sender = drawn.get(&self.sender).copied().unwrap_or(0);
        // A body that is larger than a share must be able to pass by itself.
        let exceeds = |taken: usize, limit| taken + more > limit && taken > self.bytes;
        if exceeds(drawn.values().sum(), self.total_bytes)
            || exceeds(of_sender, self.total_bytes / 2)
        {
            return Err(Overload::Bodies.error());
        }
        drawn.insert(self.sender, of_sender + more);
        self.bytes += more;
        METRICS.body_bytes.inc_by(more as i64);
        Ok(())
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        if self.is_free() {
            return;
        }
        METRICS.body_bytes.dec_by(self.bytes as i64);
        let mut drawn = drawn();
        let left = drawn.remove(&self.sender).unwrap_or(0).saturating_sub(self.bytes);
        if left > 0 {
            drawn.insert(self.sender, left);
        }
    }
}
