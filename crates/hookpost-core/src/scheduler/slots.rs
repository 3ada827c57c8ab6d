//! Shares attempts and bytes in flight among lanes.
//!
//! There are three separate pools. Receivers that hang can fill the one for doubtful lanes, but
//! never the one for healthy lanes, and each gets only one slot of the first. Within a pool, turns
//! go round by tenant and then by lane.

use crate::ids::LaneId;
use crate::ids::TenantKey;
use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    /// Open as well to a lane with nothing in flight and no recent failure.
    First,
    /// For a lane whose last result was a success.
    Healthy,
    /// For the rest: failing, or not heard from yet.
    Doubtful,
}

impl Pool {
    pub const ALL: [Pool; 3] = [Pool::First, Pool::Healthy, Pool::Doubtful];
}

#[derive(Debug, Default)]
pub struct Slots {
    pub attempts: usize,
    pub bytes: usize,
    tenants: VecDeque<TenantKey>,
    lanes: HashMap<TenantKey, VecDeque<LaneId>>,
    waiting: HashSet<LaneId>,
}

impl Slots {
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
