//! Drives the real scheduler against a store and receivers that live in memory. Time jumps from
//! one deadline to the next.

use bytes::Bytes;
use hookpost_core::breaker::{CircuitId, CircuitState};
use hookpost_core::delivery::{AttemptError, ErrorKind, Outcome, Reply};
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus, Reenabled};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, EventKey, TenantKey};
use hookpost_core::profile::Profiles;
use hookpost_core::queue::{LaneId, Next, Pending, Settlement, Window, WindowRequest};
use hookpost_core::scheduler::{Action, Launch, Limits, LoadedEndpoint, Scheduler, StoredCircuit};
use hookpost_core::secret::Secret;
use hookpost_core::shard::ShardSet;
use hookpost_core::target::Target;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;

/// How a receiver answers, and after how many milliseconds. With no outcome the attempt is lost.
#[derive(Clone)]
pub struct Behaviour(pub Option<Outcome>, pub i64);

pub fn status(status: u16) -> Behaviour {
    Behaviour(Some(Ok(Reply { status, ..Reply::default() })), 0)
}

pub fn error(kind: ErrorKind) -> Behaviour {
    Behaviour(Some(Err(AttemptError::new(kind, "simulated"))), 0)
}

impl Behaviour {
    pub fn after(self, delay: i64) -> Self {
        Self(self.0, delay)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    pub at: i64,
    pub lane: LaneId,
    pub delivery: DeliveryKey,
    pub is_probe: bool,
    pub secret: String,
}

pub struct Rig {
    scheduler: Scheduler,
    limits: Limits,
    pub now: i64,
    pub random: f64,
    pub body_len: usize,
    pub sent: Vec<Sent>,
    pub ended: HashMap<DeliveryKey, Next>,
    pub window_loads: usize,
    /// While set, results wait in it for their commit.
    pub stalled: Option<Vec<Settlement>>,
    endpoints: HashMap<LaneId, (Endpoint, TenantKey)>,
    receivers: HashMap<LaneId, Behaviour>,
    pending: BTreeMap<DeliveryKey, (LaneId, Pending)>,
    circuits: HashMap<CircuitId, Timestamp>,
    resets: HashMap<AppKey, i64>,
    in_flight: BTreeMap<(i64, usize), (Launch, Option<Outcome>)>,
    last_key: i64,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Limits::default())
    }

    pub fn with(limits: Limits) -> Self {
        Self {
            scheduler: owning_all(limits),
            limits,
            now: 0,
            random: 0.5,
            body_len: 100,
            sent: Vec::new(),
            ended: HashMap::new(),
            window_loads: 0,
            stalled: None,
            endpoints: HashMap::new(),
            receivers: HashMap::new(),
            pending: BTreeMap::new(),
            circuits: HashMap::new(),
            resets: HashMap::new(),
            in_flight: BTreeMap::new(),
            last_key: 0,
        }
    }

    /// The app's hundreds are its tenant.
    pub fn endpoint(&mut self, app: i64, profile: &str, behaviour: Behaviour) -> LaneId {
        self.last_key += 1;
        let endpoint = Endpoint {
            key: EndpointKey(self.last_key),
            id: format!("ep_{}", self.last_key).parse().unwrap(),
            app: AppKey(app),
            settings: EndpointSettings::new(
                "https://example.com/".parse().unwrap(),
                profile.parse().unwrap(),
                Secret::new("oldSecret000"),
            ),
            revision: 0,
            failure_count: 0,
            reenabled: None,
            created_at: Timestamp(0),
            updated_at: Timestamp(0),
        };
        let lane = endpoint.lane();
        self.endpoints.insert(lane, (endpoint, TenantKey(app / 100)));
        self.answer(lane, behaviour);
        lane
    }

    pub fn answer(&mut self, lane: LaneId, behaviour: Behaviour) {
        self.receivers.insert(lane, behaviour);
    }

    pub fn change(&mut self, lane: LaneId, change: impl FnOnce(&mut Endpoint)) {
        change(&mut self.endpoints.get_mut(&lane).unwrap().0);
        self.scheduler.app_changed(lane.app, Timestamp(self.now));
    }

    pub fn set_status(&mut self, lane: LaneId, status: EndpointStatus) {
        let mark = Reenabled { at: Timestamp(self.now), last_delivery: DeliveryKey(self.last_key) };
        self.change(lane, |endpoint| {
            endpoint.settings.status = status;
            endpoint.reenabled = (status == EndpointStatus::Active).then_some(mark);
        });
    }

    pub fn delete(&mut self, lane: LaneId) {
        self.endpoints.remove(&lane);
        self.scheduler.app_changed(lane.app, Timestamp(self.now));
    }

    pub fn reset_circuits(&mut self, app: AppKey) {
        self.circuits.retain(|id, _| id.app != app);
        *self.resets.entry(app).or_default() += 1;
        self.scheduler.app_changed(app, Timestamp(self.now));
    }

    /// Stores a delivery that is due now, and lets the scheduler act.
    pub fn publish(&mut self, lane: LaneId) -> DeliveryKey {
        self.publish_many(lane, 1)[0]
    }

    pub fn publish_many(&mut self, lane: LaneId, count: usize) -> Vec<DeliveryKey> {
        let keys = (0..count).map(|_| self.store(lane)).collect();
        self.run_for(0);
        keys
    }

    fn store(&mut self, lane: LaneId) -> DeliveryKey {
        self.last_key += 1;
        let delivery = DeliveryKey(self.last_key);
        let due_at = Timestamp(self.now);
        let pending = Pending {
            delivery,
            event: EventKey(0),
            due_at,
            attempt_count: 0,
            body_len: self.body_len,
            payload: None,
        };
        self.pending.insert(delivery, (lane, pending.clone()));
        self.scheduler.committed(lane, pending, due_at);
        delivery
    }

    /// Loses everything but the store.
    pub fn restart(&mut self) {
        self.scheduler = owning_all(self.limits);
        self.in_flight.clear();
        self.survey();
    }

    /// Gives the shards that are still busy.
    pub fn own(&mut self, shards: ShardSet) -> ShardSet {
        let busy = self.scheduler.own(shards);
        self.survey();
        busy
    }

    /// As another node would.
    pub fn close_circuits_in_store(&mut self) {
        self.circuits.clear();
    }

    fn survey(&mut self) {
        for (lane, pending) in self.pending.values() {
            self.scheduler.wake(*lane, pending.due_at, Timestamp(self.now));
        }
    }

    pub fn resume_recording(&mut self) {
        for settlement in self.stalled.take().unwrap() {
            self.record(settlement);
        }
    }

    pub fn times_of(&self, delivery: DeliveryKey) -> Vec<i64> {
        self.sent.iter().filter(|sent| sent.delivery == delivery).map(|sent| sent.at).collect()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn circuit_state(&self, lane: LaneId) -> CircuitState {
        let circuit = self.target(lane).unwrap().circuit.unwrap();
        CircuitState::at(Timestamp(self.now), self.circuits.get(&circuit).copied())
    }

    pub fn run_for(&mut self, duration: i64) {
        self.run_until(self.now + duration);
    }

    pub fn run_until(&mut self, end: i64) {
        loop {
            let actions = self.scheduler.poll(Timestamp(self.now));
            if !actions.is_empty() {
                actions.into_iter().for_each(|action| self.carry_out(action));
                continue;
            }
            let next_reply = self.in_flight.first_key_value().map(|((at, _), _)| *at);
            let next_wake = self.scheduler.next_wake().map(|at| at.0);
            match next_reply.into_iter().chain(next_wake).min().filter(|&at| at <= end) {
                Some(at) => self.now = at,
                None => break,
            }
            if next_reply == Some(self.now) {
                let (_, (launch, outcome)) = self.in_flight.pop_first().unwrap();
                let now = Timestamp(self.now);
                match outcome {
                    Some(outcome) => {
                        self.scheduler.finished(launch, outcome, Duration::ZERO, self.random, now)
                    }
                    None => self.scheduler.abandoned(launch, now),
                }
            }
        }
        self.now = end;
    }

    fn target(&self, lane: LaneId) -> Option<Target> {
        let (endpoint, tenant) = self.endpoints.get(&lane)?.clone();

        Some(Target::new(endpoint, tenant, "app".parse().unwrap(), &Profiles::built_in()).unwrap())
    }

    fn carry_out(&mut self, action: Action) {
        let now = Timestamp(self.now);
        match action {
            Action::LoadEndpoint(lane, generation) => {
                let loaded = self.target(lane).map_or(LoadedEndpoint::Deleted, |target| {
                    let open_until =
                        target.circuit.as_ref().and_then(|id| self.circuits.get(id)).copied();
                    let resets = self.resets.get(&lane.app).copied().unwrap_or(0);
                    LoadedEndpoint::Known(Arc::new(target), StoredCircuit { open_until, resets })
                });
                self.scheduler.endpoint_loaded(lane, generation, loaded, now);
            }
            Action::LoadWindow(request, generation) => {
                self.window_loads += 1;
                self.scheduler.window_loaded(request.lane, generation, self.window(&request), now);
            }
            Action::Send(launch) => {
                let lane = launch.target.endpoint.lane();
                let Behaviour(outcome, delay) = self.receivers[&lane].clone();
                self.sent.push(Sent {
                    at: self.now,
                    lane,
                    delivery: launch.pending.delivery,
                    is_probe: launch.is_probe(),
                    secret: launch.target.endpoint.settings.secret.expose().into(),
                });
                self.in_flight.insert((self.now + delay, self.sent.len()), (launch, outcome));
            }
            Action::Record(settlement) => match &mut self.stalled {
                Some(waiting) => waiting.push(settlement),
                None => self.record(settlement),
            },
        }
    }

    fn window(&self, request: &WindowRequest) -> Window {
        let mut rest: Vec<Pending> = (self.pending.values())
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

    fn record(&mut self, settlement: Settlement) {
        let (lane, mut pending) =
            self.pending.remove(&settlement.delivery).expect("settled only once");
        assert_eq!(pending.attempt_count, settlement.attempt_count);
        if let Next::RetryAt(due_at) = settlement.next {
            (pending.due_at, pending.attempt_count) = (due_at, pending.attempt_count + 1);
            self.pending.insert(pending.delivery, (lane, pending));
        } else {
            self.ended.insert(pending.delivery, settlement.next);
        }
        if let Some(change) = &settlement.circuit {
            match change.open_until {
                Some(until) => self.circuits.insert(change.id.clone(), until),
                None => self.circuits.remove(&change.id),
            };
        }
        if settlement.disables_revision.is_some() {
            self.endpoints.get_mut(&lane).unwrap().0.settings.status = EndpointStatus::Disabled;
        }
        self.scheduler.recorded(&settlement, Timestamp(self.now));
    }
}

fn owning_all(limits: Limits) -> Scheduler {
    let mut scheduler = Scheduler::new(limits);
    scheduler.own(ShardSet::ALL);
    scheduler
}

pub fn retry_after(value: &str) -> Behaviour {
    let reply =
        Reply { status: 503, body: Bytes::new(), retry_after: Some(value.into()), location: None };
    Behaviour(Some(Ok(reply)), 0)
}
