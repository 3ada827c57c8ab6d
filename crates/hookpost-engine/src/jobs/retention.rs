//! Removes what is older than `--retention` from the log.

use crate::clock;
use crate::dispatch::SchedulerHandle;
use crate::metrics::METRICS;
use hookpost_core::Causes;
use hookpost_core::shard::Shard;
use hookpost_store::{DiskSpace, Retention, RetentionCutoffs, RetentionPass, StoreError};
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::time::sleep;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// This is short, so that under steady load each pass has little to remove.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const OTHER_TABLES_INTERVAL: Duration = Duration::from_secs(600);
/// After time spent on old events that must be kept, it pauses for this many times as long.
const REST_FACTOR: u32 = 20;

pub struct Pruner {
    pub store: Retention,
    pub disk: DiskSpace,
    pub scheduler: SchedulerHandle,
    pub retention: Duration,
}

impl Pruner {
    pub async fn run(self) -> Infallible {
        let pause = (self.retention / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let mut other_tables_due = Instant::now();
        loop {
            sleep(pause).await;
            if !self.is_responsible() {
                continue;
            }
            let now = clock::now();
            let mut pass =
                RetentionPass::new(RetentionCutoffs::with_clock(now, self.retention, |age| {
                    clock::ago(now, age)
                }));
            if let Err(error) = self.prune(&mut pass, pause, &mut other_tables_due).await {
                METRICS.retention_failures.inc();
                tracing::error!(error = %Causes(&error), "can't remove expired events");
            }
            sleep(pass.unproductive_time * REST_FACTOR).await;
        }
    }

    /// Only the node that owns the first shard prunes, so that no work is done twice.
    fn is_responsible(&self) -> bool {
        Shard::from_number(0).is_some_and(|first| self.scheduler.owned_shards().contains(first))
    }

    /// Prunes until nothing has expired, and then shrinks the files for at most `shrink_for`.
    async fn prune(
        &self,
        pass: &mut RetentionPass,
        shrink_for: Duration,
        other_tables_due: &mut Instant,
    ) -> Result<(), StoreError> {
        let mut has_more = true;
        while has_more {
            if !self.is_responsible() {
                return Ok(());
            }
            has_more = self.store.prune_events(pass).await? | self.store.prune_inbox(pass).await?;
            METRICS.pruned_events.inc_by(std::mem::take(&mut pass.removed_events));
        }
        if Instant::now() >= *other_tables_due {
            self.store.prune_other_tables(pass).await?;
            *other_tables_due = Instant::now() + self.retention.min(OTHER_TABLES_INTERVAL);
        }
        let began = Instant::now();
        while began.elapsed() < shrink_for && self.disk.shrink().await? {}
        Ok(())
    }
}
