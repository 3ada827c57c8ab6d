//! Runs replays and purges deleted apps, for the apps that this node owns.

use super::polling::POLL_INTERVAL;
use crate::clock;
use crate::waker::Waker;
use hookpost_core::Causes;
use hookpost_store::{BulkThrottle, ReplayStore, Retention, StoreError};
use std::convert::Infallible;
use std::time::Instant;
use tokio::time::timeout;

pub struct BulkRunner {
    pub replays: ReplayStore,
    pub retention: Retention,
    pub throttle: BulkThrottle,
    pub waker: Waker,
}

impl BulkRunner {
    pub async fn run(self) -> Infallible {
        let failed = |job: &str, error: StoreError| {
            tracing::error!(error = %Causes(&error), "can't continue {job}");
            false
        };
        loop {
            // A full disk stops replays, and must not stop the purge that frees space.
            let has_replayed =
                self.advance_replays().await.unwrap_or_else(|error| failed("a replay", error));
            let has_purged =
                self.advance_purge().await.unwrap_or_else(|error| failed("deleting an app", error));
            if !has_replayed && !has_purged {
                let _ = timeout(POLL_INTERVAL, self.waker.signals.bulk_work.notified()).await;
            }
        }
    }

    /// Advances each running replay by one step, and returns whether there was any.
    async fn advance_replays(&self) -> Result<bool, StoreError> {
        let owned = self.waker.scheduler.owned_shards();
        let mut replays = self.replays.list_running().await?;
        replays.retain(|replay| owned.has_app(replay.app));
        for replay in &replays {
            let began = Instant::now();
            self.waker.deliveries_changed(self.replays.advance(replay, clock::now()).await?);
            self.throttle.yield_to_publishing(began).await;
        }
        Ok(!replays.is_empty())
    }

    /// Removes a little of a deleted app's data, and returns whether there was any.
    async fn advance_purge(&self) -> Result<bool, StoreError> {
        let (owned, began) = (self.waker.scheduler.owned_shards(), Instant::now());
        let has_purged = self.retention.purge_deleted_apps(owned, clock::now()).await?;
        if has_purged {
            self.throttle.yield_to_publishing(began).await;
        }
        Ok(has_purged)
    }
}
