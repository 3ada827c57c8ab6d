//! What a server does to be left alone: it prunes the log, keeps its files small, and follows
//! its clock.

use crate::clock;
use crate::dispatch::Dispatcher;
use crate::metrics::METRICS;
use crate::service::Service;
use hookpost_core::shard::Shard;
use hookpost_store::{Expiry, Store, StoreError, Sweep};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::sleep;

const TICK: Duration = Duration::from_secs(1);
/// Short, so that under steady load a pass is a trickle and not a burst.
const LONGEST_PAUSE_BETWEEN_PASSES: Duration = Duration::from_secs(10);
const LONGEST_PAUSE_BETWEEN_LEFTOVERS: Duration = Duration::from_secs(600);
/// Old events that must stay get at most one part in this many of the time.
const SHARE_FOR_SURVIVORS: u32 = 20;
/// Each try holds up commits for a moment, and a backup can keep the WAL for many minutes.
const LONGEST_PAUSE_BETWEEN_WAL_TRIES: Duration = Duration::from_secs(60);
const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(10);

pub struct Upkeep {
    pub store: Store,
    pub dispatcher: Dispatcher,
    pub service: Arc<Service>,
    pub retention: Duration,
}

impl Upkeep {
    /// It ends only if the server must stop, and says why.
    pub async fn run(self) -> anyhow::Error {
        let chores = async { tokio::join!(self.prune(), self.limit_wal(), self.follow_clock()) };
        tokio::select! {
            (never, ..) = chores => match never {},
            reason = self.watch_master_key() => reason,
        }
    }

    async fn prune(&self) -> Infallible {
        let pause = (self.retention / 20).clamp(TICK, LONGEST_PAUSE_BETWEEN_PASSES);
        let mut leftovers_due = Instant::now();
        loop {
            sleep(pause).await;
            if !self.is_pruner() {
                continue;
            }
            let now = clock::now();
            let mut sweep = Sweep::new(Expiry::by(now, self.retention, |age| clock::ago(now, age)));
            if let Err(error) = self.pass(&mut sweep, pause, &mut leftovers_due).await {
                METRICS.retention_failures.inc();
                tracing::error!(%error, "can't remove what has expired");
            }
            sleep(sweep.spent_in_vain * SHARE_FOR_SURVIVORS).await;
        }
    }

    /// One node has the first shard, so no other does the same work.
    fn is_pruner(&self) -> bool {
        Shard::from_number(0).is_some_and(|first| self.dispatcher.owned().borrow().contains(first))
    }

    async fn pass(
        &self,
        sweep: &mut Sweep,
        pause: Duration,
        leftovers_due: &mut Instant,
    ) -> Result<(), StoreError> {
        let mut goes_on = true;
        while goes_on {
            if !self.is_pruner() {
                return Ok(());
            }
            goes_on = self.store.prune_events(sweep).await? | self.store.prune_inbox(sweep).await?;
            METRICS.pruned_events.inc_by(std::mem::take(&mut sweep.removed_events));
        }
        if Instant::now() >= *leftovers_due {
            self.store.prune_leftovers(sweep).await?;
            *leftovers_due = Instant::now() + self.retention.min(LONGEST_PAUSE_BETWEEN_LEFTOVERS);
        }
        let began = Instant::now();
        while began.elapsed() < pause && self.store.shrink().await? {}
        Ok(())
    }

    async fn limit_wal(&self) -> Infallible {
        let mut pause = TICK;
        loop {
            sleep(pause).await;
            match self.store.limit_wal().await {
                Ok(true) => {
                    pause = TICK;
                    continue;
                }
                Ok(false) => tracing::warn!("a long read, such as a backup, makes the WAL grow"),
                Err(error) => tracing::error!(%error, "can't empty the WAL"),
            }
            pause = (pause * 2).min(LONGEST_PAUSE_BETWEEN_WAL_TRIES);
        }
    }

    /// A node that was stalled during a rotation would keep its shards, and could send nothing.
    async fn watch_master_key(&self) -> anyhow::Error {
        while self.store.has_current_key().await.unwrap_or(true) {
            sleep(KEY_CHECK_INTERVAL).await;
        }
        anyhow::anyhow!("the master key has been replaced; start again with the new one")
    }
}
