//! Keeps retries and circuits from waiting longer when the clock is set back for good.
//!
//! [`clock::now`] ignores a jump that is soon undone. Once it follows one, or the server starts
//! after one, the stored due times are too late by that much, so this job moves them.

use crate::clock;
use crate::waker::Waker;
use hookpost_core::Causes;
use hookpost_core::clock::MAX_CLOCK_STEP;
use hookpost_core::shard::ShardSet;
use hookpost_store::{ClockCorrection, ClockStep};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct ClockFollower {
    pub store: ClockCorrection,
    pub waker: Waker,
}

impl ClockFollower {
    pub async fn run(self) -> Infallible {
        let before_start = self.step_before_start().await;
        // In a cluster, shards may come to this node some time after it has started.
        let mut unmoved =
            if before_start > MAX_CLOCK_STEP { ShardSet::ALL } else { ShardSet::NONE };
        loop {
            let owned = self.waker.scheduler.owned_shards();
            let gained = owned.without(ShardSet::ALL.without(unmoved));
            unmoved = unmoved.without(owned);
            if !gained.is_empty() {
                self.move_back(before_start, gained).await;
            }
            let back = clock::take_set_back();
            if !back.is_zero() {
                self.move_back(back, owned).await;
            }
            sleep(INTERVAL).await;
        }
    }

    /// If a stored wait began in the future, the clock was set back by at least that much.
    async fn step_before_start(&self) -> Duration {
        loop {
            match self.store.latest_wait_start().await {
                Ok(latest) => return latest.map_or(Duration::ZERO, |at| at.since(clock::now())),
                Err(error) => {
                    tracing::error!(error = %Causes(&error), "can't compare the due times with the clock")
                }
            }
            sleep(INTERVAL).await;
        }
    }

    async fn move_back(&self, by: Duration, shards: ShardSet) {
        tracing::warn!(
            seconds = by.as_secs(),
            "the clock was set back, so the due times are moved back with it"
        );
        let mut step = ClockStep::back(by, shards);
        loop {
            match self.store.apply(&mut step, clock::now()).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    tracing::error!(error = %Causes(&error), "can't move the due times");
                    sleep(INTERVAL).await;
                }
            }
        }
        self.waker.catalog_changed();
        self.waker.poll_queue();
    }
}
