//! Lets scheduled events of ordered endpoints join their lines when they are due. Other scheduled
//! events need no help: the scheduler waits for their due time as for a retry's.

use super::Service;
use crate::clock;
use crate::error::Result;
use std::time::Duration;
use tokio::time::timeout;

/// Due times are wall-clock times and timers are not. This also finds what other nodes stored.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

impl Service {
    pub(super) async fn release_scheduled(&self) {
        loop {
            let wait = self.release_some().await.unwrap_or(PAUSE_AFTER_FAILURE);
            let _ = timeout(wait.min(LONGEST_SLEEP), self.scheduled.notified()).await;
        }
    }

    /// Gives how long nothing more is due.
    async fn release_some(&self) -> Result<Duration> {
        let Some(due_at) = self.store.next_scheduled().await? else { return Ok(LONGEST_SLEEP) };
        let now = clock::now();
        if due_at > now {
            return Ok(due_at.since(now));
        }
        let lanes = self.store.release_scheduled(now).await?;
        self.dispatcher.wake_anywhere(lanes.into_iter().map(|lane| (lane, now)));
        Ok(Duration::ZERO)
    }
}
