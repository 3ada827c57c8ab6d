//! The shards that this node believes it owns.
//!
//! A shard's epoch increases with each new owner. A commit records results only for shards that
//! still have the epoch at which this node acquired them, so a former owner can't overwrite the
//! work of the new one.

use hookpost_core::shard::Shard;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The epoch of each owned shard. Its clones share the same map.
#[derive(Clone, Default)]
pub struct ShardEpochs(Arc<Mutex<BTreeMap<Shard, i64>>>);

impl ShardEpochs {
    pub fn lock(&self) -> MutexGuard<'_, BTreeMap<Shard, i64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
