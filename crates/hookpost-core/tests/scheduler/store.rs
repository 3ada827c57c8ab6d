//! What the store does for the scheduler, in memory.

use hookpost_core::breaker::CircuitId;
use hookpost_core::endpoint::{Endpoint, EndpointStatus};
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{AppKey, DeliveryKey, TenantKey};
use hookpost_core::profile::Profiles;
use hookpost_core::queue::{DeliveryResult, NextState, PendingDelivery, Window, WindowRequest};
use hookpost_core::scheduler::{LoadedEndpoint, StoredCircuit};
use hookpost_core::target::Target;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

pub type Line = (LaneId, u32);

#[derive(Default)]
pub struct MemoryStore {
    pub endpoints: HashMap<LaneId, Endpoint>,
    /// All but what waits in a line.
    pub pending: BTreeMap<DeliveryKey, (LaneId, PendingDelivery)>,
    pub circuits: HashMap<CircuitId, Timestamp>,
    pub resets: HashMap<AppKey, i64>,
    /// What waits behind each head.
    behind: HashMap<Line, VecDeque<PendingDelivery>>,
    heads: HashMap<DeliveryKey, Line>,
}

impl MemoryStore {
    /// The app's hundreds are its tenant.
    pub fn target(&self, lane: LaneId) -> Option<Target> {
        let (endpoint, tenant) = (self.endpoints.get(&lane)?.clone(), TenantKey(lane.app.0 / 100));
        Some(Target::new(endpoint, tenant, "app".parse().unwrap(), &Profiles::built_in()).unwrap())
    }

    pub fn load_endpoint(&self, lane: LaneId) -> LoadedEndpoint {
        self.target(lane).map_or(LoadedEndpoint::Deleted, |target| {
            let open_until = target.circuit.as_ref().and_then(|id| self.circuits.get(id)).copied();
            let resets = self.resets_of(lane.app);
            LoadedEndpoint::Known(Arc::new(target), StoredCircuit { open_until, resets })
        })
    }

    pub fn window(&self, request: &WindowRequest) -> Window {
        let mut rest: Vec<PendingDelivery> = (self.pending.values())
            .filter(|(lane, pending)| {
                *lane == request.lane && !request.skip.contains(&pending.delivery)
            })
            .map(|(_, pending)| pending.clone())
            .collect();
        rest.sort_by_key(|pending| pending.due_at);
        let count =
            rest.partition_point(|pending| pending.due_at <= request.due_by).min(request.limit);
        let due = rest.drain(..count).collect();
        Window { due, next_due: rest.first().map(|pending| pending.due_at) }
    }

    /// Gives its due time if it is the head.
    pub fn join(&mut self, line: Line, pending: PendingDelivery) -> Option<Timestamp> {
        let has_head = self.behind.contains_key(&line);
        self.behind.entry(line).or_default().push_back(pending);
        if has_head { None } else { self.advance(line) }
    }

    /// Gives the due time of the new head, if a line has one now.
    pub fn record(&mut self, settlement: &DeliveryResult) -> Option<Timestamp> {
        let (lane, mut pending) =
            self.pending.remove(&settlement.delivery).expect("settled only once");
        assert_eq!(pending.attempt_count, settlement.attempt_count);
        if let Some(change) = &settlement.circuit
            && change.resets == self.resets_of(lane.app)
        {
            match change.open_until {
                Some(until) => self.circuits.insert(change.id.clone(), until),
                None => self.circuits.remove(&change.id),
            };
        }
        if let Some(endpoint) = self.endpoints.get_mut(&lane) {
            if settlement.attempt.is_some() {
                let since = endpoint.failing_since.unwrap_or(settlement.at);
                endpoint.failing_since = (settlement.next != NextState::Succeeded).then_some(since);
            }
            if settlement.disables.is_some() {
                endpoint.settings.status = EndpointStatus::Disabled;
            }
        }
        if let NextState::RetryAt(due_at) = settlement.next {
            (pending.due_at, pending.attempt_count) = (due_at, pending.attempt_count + 1);
            self.pending.insert(pending.delivery, (lane, pending));
            return None;
        }
        let line = self.heads.remove(&pending.delivery)?;
        self.advance(line)
    }

    fn advance(&mut self, line: Line) -> Option<Timestamp> {
        let Some(head) = self.behind.get_mut(&line)?.pop_front() else {
            self.behind.remove(&line);
            return None;
        };
        let due_at = head.due_at;
        self.heads.insert(head.delivery, line);
        self.pending.insert(head.delivery, (line.0, head));
        Some(due_at)
    }

    fn resets_of(&self, app: AppKey) -> i64 {
        self.resets.get(&app).copied().unwrap_or(0)
    }
}
