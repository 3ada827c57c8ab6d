//! Gathers what sources didn't forward, and writes it a few times a second, so that a flood of
//! forged requests costs a bounded amount of memory, disk and commits.

use super::Service;
use hookpost_core::ids::SourceKey;
use hookpost_store::SourceNotes;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tokio::sync::Notify;

const PAUSE_BETWEEN_WRITES: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Notebook {
    unwritten: Mutex<HashMap<SourceKey, SourceNotes>>,
    has_news: Notify,
    /// Held while writing, so a reader who waits for it finds every earlier note in the store.
    writing: tokio::sync::Mutex<()>,
}

impl Notebook {
    pub fn note(&self, source: SourceKey, note: impl FnOnce(&mut SourceNotes)) {
        note(
            self.unwritten
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(source)
                .or_default(),
        );
        self.has_news.notify_one();
    }
}

impl Service {
    pub(super) async fn keep_source_notes(&self) {
        loop {
            self.source_notes.has_news.notified().await;
            self.write_source_notes().await;
            tokio::time::sleep(PAUSE_BETWEEN_WRITES).await;
        }
    }

    /// Notes that can't be written are lost. No event depends on them.
    pub async fn write_source_notes(&self) {
        let _writing = self.source_notes.writing.lock().await;
        let unwritten = std::mem::take(
            &mut *self.source_notes.unwritten.lock().unwrap_or_else(PoisonError::into_inner),
        );
        for (source, notes) in unwritten {
            if let Err(error) = self.store.write_source_notes(source, &notes).await {
                return tracing::warn!(%error, "can't write the list of refused requests");
            }
        }
    }
}
