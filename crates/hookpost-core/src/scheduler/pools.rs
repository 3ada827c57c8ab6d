//! Shares the attempts and bytes in flight fairly among lanes.
//!
//! There are three separate pools. Receivers that hang can fill the pool for unhealthy lanes, but
//! they can't enter the pool for healthy lanes, and each takes at most one slot in the pool for
//! first attempts. Within a pool, tenants take turns, and so do the lanes of each tenant.

use crate::ids::LaneId;
use crate::ids::TenantKey;
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PoolKind {
    /// For a lane that has nothing in flight and whose last result, if any, was a success. Such a
    /// lane may also use one of the other pools.
    FirstAttempt,
    /// For a lane whose last result was a success.
    Healthy,
    /// For a lane whose last result was a failure, or that has no result yet.
    Unhealthy,
}

impl PoolKind {
    pub const ALL: [PoolKind; 3] = [PoolKind::FirstAttempt, PoolKind::Healthy, PoolKind::Unhealthy];
}

/// What is in flight in one pool, and the lanes that are waiting for a slot in it.
#[derive(Debug, Default)]
pub struct Pool {
    pub attempts: usize,
    pub bytes: usize,
    tenants: VecDeque<TenantKey>,
    lanes: HashMap<TenantKey, VecDeque<LaneId>>,
    waiting: HashSet<LaneId>,
}

impl Pool {
    /// Queues a lane for a turn, unless it is already waiting.
    pub fn join(&mut self, tenant: TenantKey, lane: LaneId) {
        if !self.waiting.insert(lane) {
            return;
        }
        let lanes = self.lanes.entry(tenant).or_default();
        if lanes.is_empty() {
            self.tenants.push_back(tenant);
        }
        lanes.push_back(lane);
    }

    /// Takes the next lane of the next tenant. The lane must join again to get another turn.
    pub fn next_turn(&mut self) -> Option<LaneId> {
        let tenant = self.tenants.pop_front()?;
        let lanes = self.lanes.get_mut(&tenant)?;
        let lane = lanes.pop_front()?;
        if !lanes.is_empty() {
            self.tenants.push_back(tenant);
        }
        self.waiting.remove(&lane);
        Some(lane)
    }
}
