//! Bulk work, such as a replay, shares the writer and the CPU with publishing. This makes it pause
//! between its steps while events are being published.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Publishing counts as active for this long after a commit.
const PUBLISHING_ACTIVE_FOR: Duration = Duration::from_secs(1);
/// A pause is this many times as long as the step before it.
const PAUSE_FACTOR: u32 = 3;
/// A step that took very long was probably waiting rather than working.
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// Slows bulk work down while this node is publishing events.
#[derive(Clone)]
pub struct BulkThrottle {
    last_publish: Arc<Mutex<Option<Instant>>>,
}

impl BulkThrottle {
    pub(crate) fn new() -> Self {
        Self { last_publish: Arc::default() }
    }

    pub(crate) fn record_publish(&self) {
        *self.last_publish.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// Pauses in proportion to the step that has just ended. Call it after each step of bulk work.
    /// It returns immediately if nothing is being published.
    pub async fn yield_to_publishing(&self, step_began: Instant) {
        let last_publish = *self.last_publish.lock().unwrap_or_else(PoisonError::into_inner);
        if last_publish.is_some_and(|at| at.elapsed() < PUBLISHING_ACTIVE_FOR) {
            tokio::time::sleep((step_began.elapsed() * PAUSE_FACTOR).min(MAX_PAUSE)).await;
        }
    }
}
