//! Drives the real scheduler against a store and receivers that live in memory. Time jumps from
//! one deadline to the next.

use crate::store::{MemoryStore, tenant_of};
use bytes::Bytes;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::{Attempt, AttemptError, ErrorKind, Outcome};
use hookpost_core::endpoint::{Endpoint, EndpointSettings, EndpointStatus};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, EventKey, LaneId, UrlKey};
use hookpost_core::queue::{DeliveryResult, NewDelivery, NextState, PendingDelivery};
use hookpost_core::response::{HttpPolicy, Reply};
use hookpost_core::scheduler::{self, Action, AttemptReport, CommitNumber, Dispatch, Limits};
use hookpost_core::secret::Secret;
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeMap, HashMap, VecDeque};

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;

/// The simulated transport needs only the profile's HTTP policy, to classify each reply.
type Scheduler = scheduler::Scheduler<HttpPolicy>;
type HttpResult = Result<Reply, AttemptError>;

/// How a receiver answers, and after how many milliseconds. With no result the attempt is lost.
#[derive(Clone)]
pub struct Behaviour(pub Option<HttpResult>, pub i64);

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

type SchedulerEvent = Box<dyn FnOnce(&mut Scheduler, Timestamp)>;

pub struct Rig {
    scheduler: Scheduler,
    limits: Limits,
    pub store: MemoryStore,
    pub now: i64,
    pub random: f64,
    pub body_len: usize,
    /// How long the store's events take to reach the scheduler.
    pub lag: i64,
    pub sent: Vec<Sent>,
    pub ended: HashMap<DeliveryKey, NextState>,
    pub window_loads: usize,
    /// While set, results wait in it for their commit.
    pub stalled: Option<Vec<DeliveryResult>>,
    events: VecDeque<(i64, SchedulerEvent)>,
    receivers: HashMap<LaneId, Behaviour>,
    in_flight: BTreeMap<(i64, usize), (Dispatch<HttpPolicy>, Option<HttpResult>)>,
    last_key: i64,
    last_commit: CommitNumber,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(Limits::default())
    }

    pub fn with(limits: Limits) -> Self {
        Self {
            scheduler: owning_all(limits, 0),
            limits,
            store: MemoryStore::default(),
            now: 0,
            random: 0.5,
            body_len: 100,
            lag: 0,
            sent: Vec::new(),
            ended: HashMap::new(),
            window_loads: 0,
            stalled: None,
            events: VecDeque::new(),
            receivers: HashMap::new(),
            in_flight: BTreeMap::new(),
            last_key: 0,
            last_commit: CommitNumber(0),
        }
    }

    /// An app's tenant is its key divided by 100.
    pub fn endpoint(&mut self, app: i64, profile: &str, behaviour: Behaviour) -> LaneId {
        self.last_key += 1;
        let endpoint = Endpoint {
            held_until: None,
            hold_generation: 0,
            key: EndpointKey(self.last_key),
            id: format!("ep_{}", self.last_key).parse().unwrap(),
            app: AppKey(app),
            settings: EndpointSettings::new(
                "https://example.com/".parse::<hookpost_core::callback_url::CallbackUrl>().unwrap(),
                profile.parse().unwrap(),
                Secret::new("oldSecret000"),
            ),
            revision: 0,
            failure_count: 0,
            is_regrouping: false,
            failing_since: None,
            url_key: UrlKey(0),
            created_at: Timestamp(0),
            updated_at: Timestamp(0),
        };
        let lane = endpoint.lane();
        self.store.endpoints.insert(lane, endpoint);
        self.answer(lane, behaviour);
        lane
    }

    pub fn answer(&mut self, lane: LaneId, behaviour: Behaviour) {
        self.receivers.insert(lane, behaviour);
    }

    pub fn change(&mut self, lane: LaneId, change: impl FnOnce(&mut Endpoint)) {
        change(self.store.endpoints.get_mut(&lane).unwrap());
        self.scheduler.endpoint_changed(lane, Timestamp(self.now));
    }

    pub fn set_status(&mut self, lane: LaneId, status: EndpointStatus) {
        self.change(lane, |endpoint| endpoint.settings.status = status);
    }

    pub fn delete(&mut self, lane: LaneId) {
        self.store.endpoints.remove(&lane);
        self.scheduler.endpoint_changed(lane, Timestamp(self.now));
    }

    pub fn reset_circuits(&mut self, app: AppKey) {
        self.store.circuits.retain(|id, _| id.app != app);
        *self.store.resets.entry(app).or_default() += 1;
        self.scheduler.app_changed(app, Timestamp(self.now));
    }

    /// Stores a delivery that is due now, and lets the scheduler act.
    pub fn publish(&mut self, lane: LaneId) -> DeliveryKey {
        self.publish_many(lane, 1)[0]
    }

    pub fn publish_many(&mut self, lane: LaneId, count: usize) -> Vec<DeliveryKey> {
        let keys = (0..count).map(|_| self.schedule(lane, self.now)).collect();
        self.run_for(0);
        keys
    }

    pub fn schedule(&mut self, lane: LaneId, due_at: i64) -> DeliveryKey {
        let pending = self.new_delivery(due_at);
        let delivery = pending.delivery;
        self.store.pending.insert(delivery, (lane, pending.clone()));
        self.last_commit.0 += 1;
        let (commit, new) =
            (self.last_commit, NewDelivery { tenant: tenant_of(lane), lane, pending });
        self.scheduler.commits_began(commit);
        self.report_later(move |scheduler, now| scheduler.commit_ended(commit, vec![new], now));
        delivery
    }

    pub fn publish_in_group(&mut self, lane: LaneId, group: u32) -> DeliveryKey {
        let pending = self.new_delivery(self.now);
        let delivery = pending.delivery;
        if let Some(due_at) = self.store.join((lane, group), pending) {
            self.report_later(move |scheduler, now| scheduler.wake(lane, due_at, now));
        }
        delivery
    }

    fn new_delivery(&mut self, due_at: i64) -> PendingDelivery {
        self.last_key += 1;
        PendingDelivery {
            pending_since: Timestamp(self.now),
            delivery: DeliveryKey(self.last_key),
            event: EventKey(0),
            due_at: Timestamp(due_at),
            attempt_count: 0,
            body_len: self.body_len,
            is_ordered: false,
            payload: None,
        }
    }

    /// Loses everything but the store.
    pub fn restart(&mut self) {
        self.scheduler = owning_all(self.limits, self.now);
        self.in_flight.clear();
        self.events.clear();
        self.last_commit = CommitNumber(0);
        self.stalled = None;
        self.wake_all_lanes();
    }

    /// Returns the shards that are still busy.
    pub fn own(&mut self, shards: ShardSet) -> ShardSet {
        let busy = self.scheduler.set_owned_shards(shards, Timestamp(self.now));
        self.wake_all_lanes();
        busy
    }

    fn wake_all_lanes(&mut self) {
        for (lane, pending) in self.store.pending.values() {
            self.scheduler.wake(*lane, pending.due_at, Timestamp(self.now));
        }
    }

    pub fn resume_recording(&mut self) {
        for result in self.stalled.take().unwrap_or_default() {
            self.record(result);
        }
    }

    pub fn times_of(&self, delivery: DeliveryKey) -> Vec<i64> {
        self.sent.iter().filter(|sent| sent.delivery == delivery).map(|sent| sent.at).collect()
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn circuit_state(&self, lane: LaneId) -> CircuitState {
        let (circuit, _) = self.store.target(lane).unwrap().circuit.unwrap();
        CircuitState::at(Timestamp(self.now), self.store.circuits.get(&circuit).copied())
    }

    pub fn run_for(&mut self, duration: i64) {
        self.run_until(self.now + duration);
    }

    pub fn run_until(&mut self, end: i64) {
        loop {
            while let Some((_, event)) = self.events.pop_front_if(|(at, _)| *at <= self.now) {
                event(&mut self.scheduler, Timestamp(self.now));
            }
            let actions = self.scheduler.poll(Timestamp(self.now));
            if !actions.is_empty() {
                actions.into_iter().for_each(|action| self.carry_out(action));
                continue;
            }
            let next_reply = self.in_flight.first_key_value().map(|((at, _), _)| *at);
            let next_wake = self.scheduler.next_wake().map(|at| at.0);
            let next_event = self.events.front().map(|(at, _)| *at);
            match [next_reply, next_wake, next_event].into_iter().flatten().min() {
                Some(at) if at <= end => self.now = at,
                _ => break,
            }
            if next_reply == Some(self.now) {
                self.end_attempt();
            }
        }
        self.now = end;
    }

    fn end_attempt(&mut self) {
        let (_, (dispatch, response)) = self.in_flight.pop_first().unwrap();
        let now = Timestamp(self.now);
        match response {
            Some(response) => {
                let report = report(&dispatch, response, now);
                self.scheduler.finished(dispatch, report, self.random, now)
            }
            None => self.scheduler.abandoned(dispatch, now),
        }
    }

    fn report_later(&mut self, event: impl FnOnce(&mut Scheduler, Timestamp) + 'static) {
        self.events.push_back((self.now + self.lag, Box::new(event)));
    }

    fn carry_out(&mut self, action: Action<HttpPolicy>) {
        match action {
            Action::WakeConsumers(lane) => panic!("{lane:?} is not a pull endpoint"),
            Action::LoadEndpoint(lane, _, generation) => {
                let loaded = self.store.load_endpoint(lane);
                self.report_later(move |to, now| to.endpoint_loaded(lane, generation, loaded, now));
            }
            Action::LoadWindow(request, generation) => {
                self.window_loads += 1;
                let window = self.store.window(&request);
                self.report_later(move |to, now| {
                    to.window_loaded(request.lane, generation, window, now)
                });
            }
            Action::Send(dispatch) => self.send(dispatch),
            Action::Record(result) => match &mut self.stalled {
                Some(waiting) => waiting.push(*result),
                None => self.record(*result),
            },
        }
    }

    fn send(&mut self, dispatch: Dispatch<HttpPolicy>) {
        let (lane, delivery) = (dispatch.target.endpoint.lane(), dispatch.pending.delivery);
        let Behaviour(response, delay) = self.receivers[&lane].clone();
        let sent = Sent {
            at: self.now,
            lane,
            delivery,
            is_probe: dispatch.is_probe(),
            secret: dispatch.target.endpoint.settings.secret.expose().into(),
        };
        if dispatch.is_rate_limited {
            self.scheduler.sent(lane, Timestamp(self.now));
        }
        self.in_flight.insert((self.now + delay, self.sent.len()), (dispatch, response));
        self.sent.push(sent);
    }

    fn record(&mut self, result: DeliveryResult) {
        let (lane, head) = (result.lane, self.store.record(&result));
        if result.next.retry_at().is_none() {
            self.ended.insert(result.delivery, result.next);
        }
        self.report_later(move |scheduler, now| scheduler.recorded(&result, now));
        if let Some(due_at) = head {
            self.report_later(move |scheduler, now| scheduler.wake(lane, due_at, now));
        }
    }
}

fn report(dispatch: &Dispatch<HttpPolicy>, result: HttpResult, now: Timestamp) -> AttemptReport {
    let duration = now.since(dispatch.started_at);
    let outcome = result
        .as_ref()
        .map_or(Outcome::RETRY, |reply| dispatch.target.receiver.classify(reply, now));
    let attempt = Attempt {
        headers: None,
        request: None,
        number: dispatch.attempt_number(),
        started_at: dispatch.started_at,
        duration_ms: duration.as_millis() as u32,
        url_key: dispatch.target.endpoint.url_key,
        internal: false,
        response_status: result.as_ref().ok().map(|reply| reply.status),
        response_body: None,
        error: result.map_or_else(Some, |reply| reply.error()),
    };
    AttemptReport { outcome, duration, attempt }
}

fn owning_all(limits: Limits, now: i64) -> Scheduler {
    let mut scheduler = Scheduler::new(limits);
    scheduler.set_owned_shards(ShardSet::ALL, Timestamp(now));
    scheduler
}

pub fn retry_after(value: &str) -> Behaviour {
    let reply = Reply {
        headers: Default::default(),
        status: 503,
        body: Bytes::new(),
        retry_after: Some(value.into()),
        location: None,
    };
    Behaviour(Some(Ok(reply)), 0)
}
