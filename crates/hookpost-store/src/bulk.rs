//! Bulk work, such as a replay, shares the writer and the cores with publishing, and gives way to it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Publishing counts as going on for this long after a commit.
const QUIET_AFTER: Duration = Duration::from_secs(1);
const REST_PER_WORK: u32 = 3;
/// A step that took long was probably waiting, not working.
const LONGEST_REST: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct LastPublish(Mutex<Option<Instant>>);

impl LastPublish {
    pub fn note(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    fn is_recent(&self) -> bool {
        let last = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.is_some_and(|at| at.elapsed() < QUIET_AFTER)
    }
}

impl crate::BulkThrottle {
    /// Call it after each step of bulk work. On an idle server it returns at once.
    pub async fn yield_to_publishing(&self, step_began: Instant) {
        if self.last_publish.is_recent() {
            tokio::time::sleep((step_began.elapsed() * REST_PER_WORK).min(LONGEST_REST)).await;
        }
    }
}
