//! The scheduler's state. The methods in `events` update it and mark the affected lanes as dirty,
//! and those in `poll` decide what each dirty lane does next.

use super::action::Action;
use super::circuits::Circuits;
use super::commits::Commits;
use super::lane::Lane;
use super::limits::Limits;
use super::pools::{Pool, PoolKind, Turns};
use crate::fairness::Shares;
use crate::ids::{LaneId, TenantKey};
use crate::queue::DeliveryResult;
use crate::shard::ShardSet;
use crate::time::Timestamp;
use foldhash::HashMap;
use std::collections::BTreeSet;

/// The state machine that the [module](super) describes. `T` is whatever the driver needs to send
/// to one endpoint.
pub struct Scheduler<T> {
    pub(super) limits: Limits,
    pub(super) lanes: HashMap<LaneId, Lane<T>>,
    /// The keys of `lanes` in order, so that an app's lanes can be found as a range.
    pub(super) ids: BTreeSet<LaneId>,
    pub(super) circuits: Circuits,
    pub(super) pools: [Pool; PoolKind::ALL.len()],
    /// How many polls in a row have ended before every attempt had started that could.
    pub(super) polls_behind: usize,
    /// The lanes that have deliveries to drop once more results have been recorded.
    pub(super) dropping: Turns<TenantKey>,
    /// The bytes of the bodies in the lanes' windows.
    pub(super) cache: Shares,
    pub(super) commits: Commits,
    /// When to evaluate each lane again. A lane has at most one entry, which is its `wake_at`.
    pub(super) timers: BTreeSet<(Timestamp, LaneId)>,
    /// The lanes that the next poll evaluates.
    pub(super) dirty: Vec<LaneId>,
    pub(super) actions: Vec<Action<T>>,
    /// The number of results that the driver has yet to report as recorded.
    pub(super) unrecorded: Shares,
    pub(super) last_generation: u64,
    pub(super) owned: ShardSet,
    /// When it last took over a shard. The previous owner may have used up a rate limit just
    /// before.
    pub(super) took_over_at: Timestamp,
    pub(super) stopping: bool,
}

impl<T> Scheduler<T> {
    /// Creates a scheduler that owns no shards. It sends nothing until [`Self::set_owned_shards`]
    /// is called.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            lanes: HashMap::default(),
            ids: BTreeSet::new(),
            circuits: Circuits::default(),
            pools: PoolKind::ALL.map(|_| Pool::new(limits)),
            polls_behind: 0,
            dropping: Turns::default(),
            cache: Shares::new(limits.cached_bytes),
            commits: Commits::default(),
            timers: BTreeSet::new(),
            dirty: Vec::new(),
            actions: Vec::new(),
            unrecorded: Shares::new(limits.unrecorded),
            last_generation: 0,
            owned: ShardSet::NONE,
            took_over_at: Timestamp(0),
            stopping: false,
        }
    }

    /// Returns whether [`Self::poll`] has anything to decide at `now`.
    pub fn needs_poll(&self, now: Timestamp) -> bool {
        self.may_start_more()
            || !self.dirty.is_empty()
            || self.next_wake().is_some_and(|at| at <= now)
    }

    /// Returns whether the last poll left attempts that could start. The driver should let other
    /// work run, and then poll again.
    pub fn may_start_more(&self) -> bool {
        self.polls_behind > 0
    }

    /// Returns the actions that are already queued, such as results to record, and decides nothing
    /// new. Call it instead of [`Self::poll`] while the loaded endpoints may be out of date.
    pub fn take_actions(&mut self) -> Vec<Action<T>> {
        std::mem::take(&mut self.actions)
    }

    /// Returns the shards that it sends for.
    pub fn owned_shards(&self) -> ShardSet {
        self.owned
    }

    /// Returns when to poll again if nothing happens before then.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Begins a shutdown. No more attempts start, but those in flight can still be reported.
    pub fn stop(&mut self) {
        self.stopping = true;
    }

    /// Returns whether it was stopped, and every attempt has ended and been recorded.
    pub fn has_stopped(&self) -> bool {
        self.stopping && self.unrecorded.total() == 0 && self.pools.iter().all(Pool::is_idle)
    }

    /// Queues a lane for evaluation in the next poll and returns it. It creates the lane if
    /// necessary.
    pub(super) fn mark_dirty(&mut self, id: LaneId, now: Timestamp) -> &mut Lane<T> {
        let lane = self.lanes.entry(id).or_insert_with(|| {
            self.ids.insert(id);
            self.last_generation += 1;
            Lane::new(self.last_generation, now)
        });
        if !lane.is_dirty {
            lane.is_dirty = true;
            self.dirty.push(id);
        }
        lane
    }

    pub(super) fn remove_lane(&mut self, id: LaneId) {
        self.circuits.leave(id);
        self.ids.remove(&id);
        if let Some(at) = self.lanes.remove(&id).and_then(|lane| lane.wake_at) {
            self.timers.remove(&(at, id));
        }
    }

    pub(super) fn record(&mut self, result: DeliveryResult) {
        self.unrecorded.take(result.tenant, 1);
        let result = DeliveryResult { is_from_scheduler: true, ..result };
        self.actions.push(Action::Record(Box::new(result)));
    }
}
