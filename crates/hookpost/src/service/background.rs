//! The work that goes on between requests. All of it is found in the store, so a restart forgets
//! none of it.

use super::Service;
use crate::clock;
use crate::error::Result;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

/// Everything here is also prompted by its cause. The poll is the backstop.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

impl Service {
    /// Never ends. A step that fails has been logged, and is tried again.
    pub async fn run_background(&self) {
        tokio::join!(
            self.watch_catalog(),
            self.watch_queue(),
            self.run_jobs(),
            self.release_scheduled(),
            self.watch_outages(),
            self.keep_source_notes()
        );
    }

    pub fn look_for_changes(&self) {
        self.dispatcher.standing().check_wanted.notify_one();
        self.jobs.notify_one();
    }

    pub fn look_for_deliveries(&self) {
        self.survey.notify_one();
    }

    /// Prompts the node that owns the app of a new job, whichever that is.
    pub(super) async fn start_jobs(&self) {
        self.jobs.notify_one();
        self.announce_change().await;
    }

    async fn watch_catalog(&self) {
        loop {
            let _ =
                timeout(POLL_INTERVAL, self.dispatcher.standing().check_wanted.notified()).await;
            if self.directory.catch_up().await.is_err() || !self.dispatcher.standing().holds_lease()
            {
                sleep(PAUSE_AFTER_FAILURE).await;
            }
            self.dispatcher.nudge();
        }
    }

    async fn watch_queue(&self) {
        let mut owned = self.dispatcher.owned();
        loop {
            match self.store.pending_lanes().await {
                Ok(lanes) => self.dispatcher.wake(lanes),
                Err(error) => tracing::error!(%error, "can't look for pending deliveries"),
            }
            self.egress.close_idle_connections();
            tokio::select! {
                () = sleep(POLL_INTERVAL) => {}
                () = self.survey.notified() => {}
                Ok(()) = owned.changed() => self.jobs.notify_one(),
            }
        }
    }

    async fn run_jobs(&self) {
        loop {
            // A full disk stops replays, and must not stop the purge that makes room.
            let has_replayed = self.advance_replays().await.unwrap_or(false);
            if !self.advance_purge().await.unwrap_or(false) && !has_replayed {
                let _ = timeout(POLL_INTERVAL, self.jobs.notified()).await;
            }
        }
    }

    /// Takes each replay of this node's apps one step on, and says whether there was any.
    async fn advance_replays(&self) -> Result<bool> {
        let owned = *self.dispatcher.owned().borrow();
        let mut replays = self.store.running_replays().await?;
        replays.retain(|replay| owned.has_app(replay.app));
        for replay in &replays {
            let (began, now) = (Instant::now(), clock::now());
            let lanes = self.store.advance_replay(replay, now).await?;
            self.dispatcher.wake_anywhere(lanes.into_iter().map(|lane| (lane, now)));
            self.scheduled.notify_one();
            self.store.give_way(began).await;
        }
        Ok(!replays.is_empty())
    }

    /// Removes a little of a deleted app's data, and says whether there was any.
    async fn advance_purge(&self) -> Result<bool> {
        let (owned, began) = (*self.dispatcher.owned().borrow(), Instant::now());
        let has_purged = self.store.purge_step(owned, clock::now()).await?;
        if has_purged {
            self.store.give_way(began).await;
        }
        Ok(has_purged)
    }
}
