//! The breakers, the lanes behind each, and whose turn it is to probe.

use crate::breaker::{Breaker, BreakerPolicy, CircuitId};
use crate::queue::LaneId;
use crate::time::Timestamp;
use std::collections::{BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Unbounded};

/// A circuit as the store has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StoredCircuit {
    pub open_until: Option<Timestamp>,
    /// How often a person has reset the app's circuits.
    pub resets: i64,
}

pub struct Circuit {
    pub breaker: Breaker,
    pub resets: i64,
    pub lanes: BTreeSet<LaneId>,
    pub last_probed: Option<LaneId>,
}

impl Circuit {
    /// The first lane after the last one probed that has something to send.
    pub fn turn(&self, has_work: impl Fn(&LaneId) -> bool) -> Option<LaneId> {
        let after = self.last_probed.map_or(Unbounded, Excluded);
        self.lanes.range((after, Unbounded)).chain(&self.lanes).copied().find(has_work)
    }
}

#[derive(Default)]
pub struct Circuits {
    circuits: HashMap<CircuitId, Circuit>,
    membership: HashMap<LaneId, CircuitId>,
}

impl Circuits {
    /// Memory is ahead of the store, so `stored` counts only at first, and after a reset.
    pub fn join(
        &mut self,
        lane: LaneId,
        id: &CircuitId,
        policy: BreakerPolicy,
        stored: StoredCircuit,
    ) {
        let circuit = self.circuits.entry(id.clone()).or_insert_with(|| Circuit {
            breaker: Breaker::new(policy, stored.open_until),
            resets: stored.resets,
            lanes: BTreeSet::new(),
            last_probed: None,
        });
        if stored.resets > circuit.resets {
            circuit.resets = stored.resets;
            circuit.breaker.set(stored.open_until);
        }
        circuit.lanes.insert(lane);
        self.membership.insert(lane, id.clone());
    }

    pub fn leave(&mut self, lane: LaneId) {
        let Some(id) = self.membership.remove(&lane) else { return };
        if let Some(circuit) = self.circuits.get_mut(&id) {
            circuit.lanes.remove(&lane);
            if circuit.lanes.is_empty() {
                self.circuits.remove(&id);
            }
        }
    }

    pub fn of(&self, lane: LaneId) -> Option<&Circuit> {
        self.circuits.get(self.membership.get(&lane)?)
    }

    pub fn of_mut(&mut self, lane: LaneId) -> Option<&mut Circuit> {
        self.circuits.get_mut(self.membership.get(&lane)?)
    }
}
