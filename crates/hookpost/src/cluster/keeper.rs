//! Keeps this node's leases, and its share of the shards even.
//!
//! Each node works out its own quota from the list of living nodes. It takes free shards while it
//! has fewer, and gives up those beyond it: stop starting, keep renewing, record, release.

use crate::dispatch::Dispatcher;
use hookpost_core::shard::ShardSet;
use hookpost_store::{Cluster, Node, Notice, StoreError};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// How long after its last heartbeat a node's shards can be taken from it.
const LEASE: Duration = Duration::from_secs(9);
/// How long after asking for a heartbeat a node goes on sending. The rest of the lease is for it
/// to notice, and to abort its attempts.
const LEASE_AS_TRUSTED: Duration = Duration::from_secs(7);
const HEARTBEAT: Duration = Duration::from_secs(1);
/// While shards are on their way from one node to another.
const QUICK_HEARTBEAT: Duration = Duration::from_millis(100);
const BEAT_TIMEOUT: Duration = Duration::from_secs(3);
/// After an outage every lease has run out. This gives their owners the first chance to renew, and
/// to record the results that they still hold.
const RESTRAINT_AFTER_OUTAGE: Duration = Duration::from_secs(3);

pub struct Keeper {
    cluster: Cluster,
    dispatcher: Dispatcher,
    node: Node,
    /// Rung when another node has come or gone.
    pub rebalance: Arc<Notify>,
    last_failure: Option<Instant>,
}

enum Pace {
    Settled,
    Moving,
    Left,
}

impl Keeper {
    pub async fn join(
        cluster: Cluster,
        dispatcher: Dispatcher,
        node: Node,
    ) -> Result<Self, StoreError> {
        let mut keeper =
            Self { cluster, dispatcher, node, rebalance: Arc::default(), last_failure: None };
        keeper.beat(false).await?;
        keeper.cluster.announce(&Notice::Rebalance).await?;
        Ok(keeper)
    }

    /// Once `leaving`, it hands over each shard as it falls quiet, and ends when it has none.
    pub async fn run(mut self, leaving: CancellationToken) {
        loop {
            let is_leaving = leaving.is_cancelled();
            let beaten = timeout(BEAT_TIMEOUT, self.beat(is_leaving)).await;
            let pause =
                match beaten.unwrap_or_else(|late| Err(StoreError::Unavailable(late.into()))) {
                    Ok(Pace::Left) => return,
                    Ok(Pace::Moving) => QUICK_HEARTBEAT,
                    Ok(Pace::Settled) => HEARTBEAT,
                    Err(error) => {
                        tracing::error!(%error, "can't renew this node's lease");
                        self.last_failure = Some(Instant::now());
                        HEARTBEAT
                    }
                };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = self.rebalance.notified() => {}
                () = leaving.cancelled(), if !is_leaving => {}
            }
        }
    }

    async fn beat(&mut self, leaving: bool) -> Result<Pace, StoreError> {
        // Letting the lease run out hands the shards to nodes that can record their results.
        if self.dispatcher.writer_is_stuck().await {
            return Err(StoreError::Unavailable("this node's writer can't commit".into()));
        }
        let lease_until = Some(Instant::now() + LEASE_AS_TRUSTED);
        let census = self.cluster.heartbeat(&self.node, leaving, LEASE).await?;
        if census.had_expired {
            self.last_failure = Some(Instant::now());
        }
        let quota = if leaving { 0 } else { census.quota };
        let kept: ShardSet = census.held.iter().take(quota).collect();
        let busy = self.dispatcher.own(kept, lease_until).await;

        let surplus = census.held.without(kept);
        if !surplus.without(busy).is_empty() {
            self.cluster.release(surplus.without(busy)).await?;
            self.cluster.announce(&Notice::Rebalance).await?;
        }
        let is_restrained =
            self.last_failure.is_some_and(|at| at.elapsed() < RESTRAINT_AFTER_OUTAGE);
        if census.has_dead && !is_restrained {
            self.cluster.bury_dead().await?;
        }
        if census.has_overlong {
            self.cluster.shorten_leases(LEASE).await?;
        }
        if kept.len() < quota {
            let wanted = ShardSet::ALL.without(kept).without(busy);
            let held =
                self.cluster.acquire(wanted, quota - kept.len(), !is_restrained, LEASE).await?;
            self.dispatcher.own(held, lease_until).await;
        }
        Ok(match surplus.is_empty() {
            true if leaving => Pace::Left,
            true => Pace::Settled,
            false => Pace::Moving,
        })
    }
}
