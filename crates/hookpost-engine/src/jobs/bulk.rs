//! Regroups backlogs, runs replays and erasures, and purges deleted apps.
//!
//! Each tenant has one task for each kind of work, on the node that owns the tenant's shard. The
//! tasks take turns at their steps, so how much one tenant has waiting doesn't affect another.

use super::erasures::ErasureRunner;
use super::polling::POLL_INTERVAL;
use crate::clock;
use crate::regrouping::Regrouper;
use crate::waker::Waker;
use hookpost_core::Causes;
use hookpost_core::ids::{EndpointKey, TenantKey};
use hookpost_store::{BulkThrottle, PurgePass, ReplayStore, ReplayTurns, Retention, StoreError};
use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// The kinds have separate tasks, because a full disk stops replays, and must not stop the purge
/// that frees space.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Work {
    Regroup,
    Replay,
    Erase,
    Purge,
}

#[derive(Clone)]
pub struct BulkRunner {
    pub regrouper: Regrouper,
    pub replays: ReplayStore,
    pub erasures: ErasureRunner,
    pub retention: Retention,
    pub throttle: BulkThrottle,
    pub waker: Waker,
}

impl BulkRunner {
    pub async fn run(self) -> Infallible {
        let mut tasks = JoinSet::new();
        // For each task, whether it must run again, because it may have missed newer work.
        let mut running = HashMap::new();
        let mut poll = interval(POLL_INTERVAL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                Some(ended) = tasks.join_next() => {
                    let task = ended.expect("a panic ends the process");
                    if running.remove(&task) == Some(true) {
                        running.insert(task, false);
                        tasks.spawn(self.clone().finish(task));
                    }
                    continue;
                }
                _ = poll.tick() => {}
                () = self.waker.signals.bulk_work.notified() => {}
            }
            let found = self.find_work().await.unwrap_or_else(|error| {
                tracing::error!(error = %Causes(&error), "can't look for background work");
                Vec::new()
            });
            for task in found {
                running.entry(task).and_modify(|again| *again = true).or_insert_with(|| {
                    tasks.spawn(self.clone().finish(task));
                    false
                });
            }
        }
    }

    async fn find_work(&self) -> Result<Vec<(Work, TenantKey)>, StoreError> {
        let found = [
            (Work::Regroup, self.regrouper.store.tenants().await?),
            (Work::Replay, self.replays.tenants().await?),
            (Work::Erase, self.erasures.store.tenants().await?),
            (Work::Purge, self.retention.tenants_to_purge().await?),
        ];
        let tasks = (found.into_iter())
            .flat_map(|(work, tenants)| tenants.into_iter().map(move |tenant| (work, tenant)));
        Ok(tasks.filter(|(_, tenant)| self.owns(*tenant)).collect())
    }

    fn owns(&self, tenant: TenantKey) -> bool {
        self.waker.scheduler.owned_shards().has_tenant(tenant)
    }

    /// Runs steps until the tenant has no more of this work, or belongs to another node.
    async fn finish(self, (work, tenant): (Work, TenantKey)) -> (Work, TenantKey) {
        let (mut last_endpoint, mut turns) = (EndpointKey(0), ReplayTurns::default());
        let (mut pass, mut last_erasure) = (PurgePass::new(tenant), None);
        while self.owns(tenant) {
            let (job, has_more) = match work {
                Work::Regroup => {
                    ("regrouping a backlog", self.regroup(tenant, &mut last_endpoint).await)
                }
                Work::Replay => {
                    let step = self.replay(tenant, &mut turns);
                    ("a replay", self.throttle.job_step(tenant, step).await)
                }
                Work::Erase => ("an erasure", self.erasures.step(tenant, &mut last_erasure).await),
                Work::Purge => {
                    let step = self.retention.purge_deleted_apps(&mut pass, clock::now());
                    ("deleting an app", self.throttle.job_step(tenant, step).await)
                }
            };
            match has_more {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    tracing::error!(error = %Causes(&error), "can't continue {job}");
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
        (work, tenant)
    }

    async fn regroup(&self, tenant: TenantKey, last: &mut EndpointKey) -> Result<bool, StoreError> {
        let Some(regrouping) = self.regrouper.store.next(tenant, *last).await? else {
            return Ok(false);
        };
        *last = regrouping.lane.endpoint;
        if regrouping.has_begun() {
            self.throttle.job_step(tenant, self.regrouper.step(&regrouping)).await?;
        } else {
            // This mostly waits, so it takes no turn.
            self.regrouper.begin(&regrouping).await?;
        }
        Ok(true)
    }

    async fn replay(&self, tenant: TenantKey, turns: &mut ReplayTurns) -> Result<bool, StoreError> {
        let Some(replay) = self.replays.next(tenant, turns).await? else { return Ok(false) };
        self.waker.deliveries_changed(self.replays.advance(&replay, clock::now()).await?);
        Ok(true)
    }
}
