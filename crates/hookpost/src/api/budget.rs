//! Bounds the memory of inbound bodies. Anyone can send one, and it must be read whole before it
//! can be refused.

use crate::error::{Code, Error, Result};
use hookpost_core::ids::SourceKey;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// This much of each body is free, so large bodies can't shut out the usual ones.
const FREE_BYTES: usize = 32 << 10;
/// Has room for the largest body that may be allowed.
const TOTAL_BYTES: usize = 256 << 20;
/// So that one source's URL is not enough to shut out the others.
const SOURCE_BYTES: usize = TOTAL_BYTES / 2;

static DRAWN: Mutex<BTreeMap<SourceKey, usize>> = Mutex::new(BTreeMap::new());

fn drawn() -> MutexGuard<'static, BTreeMap<SourceKey, usize>> {
    DRAWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One body's share, which is given back when this is dropped.
pub struct Allowance {
    source: SourceKey,
    bytes: usize,
}

impl Allowance {
    pub fn new(source: SourceKey) -> Self {
        Self { source, bytes: 0 }
    }

    /// Call it as the body arrives, so that merely declaring a length takes nothing from others.
    pub fn grow_to(&mut self, body_len: usize) -> Result<()> {
        let more = body_len.saturating_sub(FREE_BYTES + self.bytes);
        if more == 0 {
            return Ok(());
        }
        let mut drawn = drawn();
        let of_source = drawn.get(&self.source).copied().unwrap_or(0);
        let is_alone = of_source == self.bytes;
        if drawn.values().sum::<usize>() + more > TOTAL_BYTES
            || (of_source + more > SOURCE_BYTES && !is_alone)
        {
            let error =
                Error::unavailable("too many large requests are under way; try again shortly");
            return Err(Error { code: Code::Overloaded, ..error });
        }
        drawn.insert(self.source, of_source + more);
        self.bytes += more;
        Ok(())
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        if self.bytes == 0 {
            return;
        }
        let mut drawn = drawn();
        let left = drawn.remove(&self.source).unwrap_or(0).saturating_sub(self.bytes);
        if left > 0 {
            drawn.insert(self.source, left);
        }
    }
}
