//! Buffers the log of inbound requests that were not forwarded.
//!
//! It is written a few times a second, so that a flood of forged requests costs a limited amount of
//! memory, disk and commits. Entries that can't be written are lost; no event depends on them.

use hookpost_core::Causes;
use hookpost_core::ids::SourceKey;
use hookpost_store::{SourceActivity, SourceRequestLog};
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;

const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(200);

/// Records rejected, duplicate and stale inbound requests, and counts missing ids and types.
#[derive(Clone)]
pub struct SourceLog(Arc<Buffer>);

struct Buffer {
    store: SourceRequestLog,
    unwritten: Mutex<HashMap<SourceKey, SourceActivity>>,
    has_entries: Notify,
    /// Locked during a write, so that a flush also waits for the entries of the flush before it.
    writing: tokio::sync::Mutex<()>,
}

impl SourceLog {
    pub(crate) fn new(store: SourceRequestLog) -> Self {
        let (unwritten, has_entries, writing) = Default::default();
        Self(Arc::new(Buffer { store, unwritten, has_entries, writing }))
    }

    /// Lets `update` add to what will next be written for the source.
    pub fn record(&self, source: SourceKey, update: impl FnOnce(&mut SourceActivity)) {
        update(self.unwritten().entry(source).or_default());
        self.0.has_entries.notify_one();
    }

    /// Writes everything that was recorded so far. Call it before reading the log from the store.
    pub async fn flush(&self) {
        let _writing = self.0.writing.lock().await;
        let unwritten = std::mem::take(&mut *self.unwritten());
        for (source, entries) in unwritten {
            if let Err(error) = self.0.store.record(source, &entries).await {
                return tracing::warn!(error = %Causes(&error), "can't write the list of rejected requests");
            }
        }
    }

    pub(crate) async fn run(self) -> Infallible {
        loop {
            self.0.has_entries.notified().await;
            self.flush().await;
            tokio::time::sleep(PAUSE_BETWEEN_WRITES).await;
        }
    }

    fn unwritten(&self) -> MutexGuard<'_, HashMap<SourceKey, SourceActivity>> {
        self.0.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
