//! The breakers, the lanes behind each, and whose turn it is to probe.

use crate::breaker::{Breaker, BreakerPolicy, CircuitId};
use crate::ids::LaneId;
use crate::time::Timestamp;
use foldhash::HashMap;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

/// A circuit as the store has it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StoredCircuit {
    pub open_until: Option<Timestamp>,
    /// How often a person has reset the app's circuits.
    pub resets: i64,
}

pub struct Circuit {
    id: CircuitId,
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

/// A lane finds its circuit several times for each attempt, so that goes by a number, not a name.
#[derive(Default)]
pub struct Circuits {
    circuits: HashMap<u64, Circuit>,
    by_id: HashMap<CircuitId, u64>,
    by_lane: HashMap<LaneId, u64>,
    last_number: u64,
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
        self.last_number += 1;
        let number = *self.by_id.entry(id.clone()).or_insert(self.last_number);
        let circuit = self.circuits.entry(number).or_insert_with(|| Circuit {
            id: id.clone(),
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
        self.by_lane.insert(lane, number);
    }

    pub fn leave(&mut self, lane: LaneId) {
        let Some(number) = self.by_lane.remove(&lane) else { return };
        if let Some(circuit) = self.circuits.get_mut(&number) {
            circuit.lanes.remove(&lane);
            if circuit.lanes.is_empty() {
                self.by_id.remove(&circuit.id);
                self.circuits.remove(&number);
            }
        }
    }

    pub fn of(&self, lane: LaneId) -> Option<&Circuit> {
        self.circuits.get(self.by_lane.get(&lane)?)
    }

    pub fn of_mut(&mut self, lane: LaneId) -> Option<&mut Circuit> {
        self.circuits.get_mut(self.by_lane.get(&lane)?)
    }
}
