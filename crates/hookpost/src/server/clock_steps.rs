//! Keeps retries and circuits from waiting longer when the time goes back for good.
//!
//! The clock ignores a jump that goes away again. Once it follows one, or the server starts after
//! one, the stored due times are too late by that much, and only moving them can fix it.

use super::upkeep::Upkeep;
use crate::clock;
use hookpost_core::clock::LARGEST_STEP;
use hookpost_core::shard::ShardSet;
use hookpost_store::ClockStep;
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

const TICK: Duration = Duration::from_secs(1);

impl Upkeep {
    pub(super) async fn follow_clock(&self) -> Infallible {
        let before_start = self.step_before_start().await;
        // In a cluster, shards may come to this node some time after it has started.
        let mut unmoved = if before_start > LARGEST_STEP { ShardSet::ALL } else { ShardSet::NONE };
        loop {
            let owned = *self.dispatcher.owned().borrow();
            let gained = owned.without(ShardSet::ALL.without(unmoved));
            unmoved = unmoved.without(owned);
            if !gained.is_empty() {
                self.move_back(before_start, gained).await;
            }
            let back = clock::take_set_back();
            if !back.is_zero() {
                self.move_back(back, owned).await;
            }
            sleep(TICK).await;
        }
    }

    /// The clock was set back at least as far as a stored wait began in the future.
    async fn step_before_start(&self) -> Duration {
        loop {
            match self.store.latest_wait_began().await {
                Ok(latest) => return latest.map_or(Duration::ZERO, |at| at.since(clock::now())),
                Err(error) => tracing::error!(%error, "can't compare what waits with the clock"),
            }
            sleep(TICK).await;
        }
    }

    async fn move_back(&self, by: Duration, shards: ShardSet) {
        tracing::warn!(
            seconds = by.as_secs(),
            "the clock was set back, so what waits moves with it"
        );
        let mut step = ClockStep::back(by, shards);
        loop {
            match self.store.follow_clock(&mut step, clock::now()).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    tracing::error!(%error, "can't move what waits");
                    sleep(TICK).await;
                }
            }
        }
        self.service.look_for_changes();
        self.service.look_for_deliveries();
    }
}
