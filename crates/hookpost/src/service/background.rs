//! The work that goes on between requests. All of it is found in the store, so a restart forgets
//! none of it.

use super::Service;
use crate::clock;
use crate::error::Result;
use std::time::Duration;
use tokio::time::timeout;

/// Everything here is also prompted by its cause. The poll is the backstop.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

impl Service {
    /// Never ends. A step that fails has been logged, and is tried again at the next poll.
    pub async fn run_background(&self) {
        tokio::join!(self.watch_store(), self.run_jobs());
    }

    async fn watch_store(&self) {
        loop {
            let _ = self.survey().await;
            self.egress.close_idle_connections();
            let _ = timeout(POLL_INTERVAL, self.dispatcher.endpoint_disabled()).await;
        }
    }

    async fn survey(&self) -> Result<()> {
        self.directory.catch_up(&self.dispatcher).await?;
        self.dispatcher.wake(self.store.pending_lanes().await?);
        Ok(())
    }

    async fn run_jobs(&self) {
        loop {
            if !self.advance_jobs().await.unwrap_or(false) {
                let _ = timeout(POLL_INTERVAL, self.jobs.notified()).await;
            }
        }
    }

    /// Takes each job one step on, and says whether there was any.
    async fn advance_jobs(&self) -> Result<bool> {
        let replays = self.store.running_replays().await?;
        for replay in &replays {
            let now = clock::now();
            let lanes = self.store.advance_replay(replay, now).await?;
            self.dispatcher.wake(lanes.into_iter().map(|lane| (lane, now)));
        }
        Ok(self.store.purge_step(clock::now()).await? || !replays.is_empty())
    }
}
