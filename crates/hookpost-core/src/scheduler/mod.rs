//! Decides what is sent when. A driver tells it what happened, then calls [`Scheduler::poll`] and
//! carries out the actions.
//!
//! It relies on one order of news: the driver must report commits, recorded results and loads in
//! the order in which the store made them.

mod circuits;
mod drop_pace;
mod lane;
mod news;
mod pace;
mod review;
mod slots;
mod target;

pub use circuits::StoredCircuit;
pub use target::Target;

use crate::breaker::BreakerPermit;
use crate::delivery::{Attempt, Outcome};
use crate::ids::LaneId;
use crate::queue::{DeliveryResult, PendingDelivery, WindowRequest};
use crate::shard::ShardSet;
use crate::time::Timestamp;
use circuits::Circuits;
use foldhash::HashMap;
use lane::{BodyCache, Lane};
use slots::{Pool, Slots};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Attempts in flight, in each of three pools.
    pub pool_attempts: usize,
    /// Body bytes in flight, in each of three pools.
    pub pool_bytes: usize,
    /// Body bytes of deliveries that wait in memory.
    pub cached_bytes: usize,
    /// No attempt starts while this many results await their commit.
    pub unrecorded: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { pool_attempts: 1024, pool_bytes: 32 << 20, cached_bytes: 16 << 20, unrecorded: 4096 }
    }
}

pub enum Action<T> {
    /// Answer with [`Scheduler::endpoint_loaded`].
    LoadEndpoint(LaneId, Generation),
    /// Answer with [`Scheduler::window_loaded`].
    LoadWindow(WindowRequest, Generation),
    /// Answer with [`Scheduler::finished`] or [`Scheduler::abandoned`], and before that, if it is
    /// paced, with [`Scheduler::sent`].
    Send(Dispatch<T>),
    /// Answer with [`Scheduler::recorded`], once it has committed.
    Record(DeliveryResult),
}

/// Ties the answer to a load to the state of the lane that asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Generation(u64);

pub enum LoadedEndpoint<T> {
    Known(Arc<Target<T>>, StoredCircuit),
    Deleted,
    /// Its app is deleted or it can't be read, so its deliveries are left alone.
    Unavailable,
}

/// An attempt that has been given a slot.
pub struct Dispatch<T> {
    pub target: Arc<Target<T>>,
    pub pending: PendingDelivery,
    pub started_at: Timestamp,
    /// Whether it counts against a rate limit.
    pub is_rate_limited: bool,
    pool: Pool,
    permit: Option<BreakerPermit>,
}

pub struct AttemptReport {
    pub outcome: Outcome,
    pub duration: Duration,
    pub attempt: Attempt,
}

impl<T> Dispatch<T> {
    pub fn attempt_number(&self) -> u32 {
        self.pending.attempt_count + 1
    }

    pub fn is_probe(&self) -> bool {
        self.permit.is_some_and(|permit| permit.is_probe)
    }
}

pub struct Scheduler<T> {
    limits: Limits,
    lanes: HashMap<LaneId, Lane<T>>,
    /// The same lanes in order, which keeps an app's together.
    ids: BTreeSet<LaneId>,
    circuits: Circuits,
    pools: [Slots; Pool::ALL.len()],
    cache: BodyCache,
    timers: BTreeSet<(Timestamp, LaneId)>,
    to_review: Vec<LaneId>,
    actions: Vec<Action<T>>,
    unrecorded: usize,
    last_generation: u64,
    owned: ShardSet,
    /// When it last took a shard over, whose last owner may have used up a rate limit.
    took_over_at: Timestamp,
    stopping: bool,
}

impl<T> Scheduler<T> {
    /// It sends nothing until it is told which shards it owns.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            lanes: HashMap::default(),
            ids: BTreeSet::new(),
            circuits: Circuits::default(),
            pools: Default::default(),
            cache: BodyCache { free_bytes: limits.cached_bytes },
            timers: BTreeSet::new(),
            to_review: Vec::new(),
            actions: Vec::new(),
            unrecorded: 0,
            last_generation: 0,
            owned: ShardSet::NONE,
            took_over_at: Timestamp(0),
            stopping: false,
        }
    }

    /// What to do now.
    pub fn poll(&mut self, now: Timestamp) -> Vec<Action<T>> {
        while let Some(&(at, id)) = self.timers.first().filter(|(at, _)| *at <= now) {
            self.timers.remove(&(at, id));
            self.touch(id, now).wake_at = None;
        }
        if !self.stopping {
            self.review_lanes(now);
            while self.start_one_from_each_pool(now) {
                self.review_lanes(now);
            }
        }
        self.take_actions()
    }

    /// Whether a poll has anything to decide.
    pub fn needs_poll(&self, now: Timestamp) -> bool {
        !self.to_review.is_empty() || self.next_wake().is_some_and(|at| at <= now)
    }

    /// In place of a poll, while what is known of the endpoints may be out of date: gives the
    /// results to record, and decides nothing.
    pub fn take_actions(&mut self) -> Vec<Action<T>> {
        std::mem::take(&mut self.actions)
    }

    pub fn owned_shards(&self) -> ShardSet {
        self.owned
    }

    /// When to poll again if nothing happens.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Starts nothing more.
    pub fn stop(&mut self) {
        self.stopping = true;
    }

    /// Whether it was stopped, and every attempt has ended and been recorded.
    pub fn has_stopped(&self) -> bool {
        self.stopping && self.unrecorded == 0 && self.pools.iter().all(|pool| pool.attempts == 0)
    }

    /// The lane, made if need be, and marked to be looked at in the next poll.
    fn touch(&mut self, id: LaneId, now: Timestamp) -> &mut Lane<T> {
        let lane = self.lanes.entry(id).or_insert_with(|| {
            self.ids.insert(id);
            self.last_generation += 1;
            Lane::new(self.last_generation, now)
        });
        if !lane.needs_review {
            lane.needs_review = true;
            self.to_review.push(id);
        }
        lane
    }

    fn record(&mut self, settlement: DeliveryResult) {
        self.unrecorded += 1;
        self.actions.push(Action::Record(settlement));
    }
}
