//! Decides which rows a round's publishes become. Repeats and conflicts are settled here, before
//! anything is written, so one publish never fails its neighbours.

use super::arrival::{Inbox, Routed};
use super::lines::{Line, Waiting};
use super::{AcceptedEvent, IdConflict, NewEvent, PublishResult, PublishStatus, WriteBatch};
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::{DeliveryStatus, Reason};
use hookpost_core::event::Fingerprint;
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{
    AppKey, DeliveryKey, EventId, EventKey, EventType, ReplayKey, SourceKey, TenantKey,
};
use hookpost_core::inbound::Recency;
use hookpost_core::queue::PendingDelivery;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// What the database says of the ids and circuits that a round names.
#[derive(Default)]
pub struct Known {
    pub events: HashMap<(TenantKey, EventId), KnownEvent>,
    pub unclosed_circuits: HashSet<CircuitId>,
    pub inbox: Inbox,
}

#[derive(Clone, Copy)]
pub struct KnownEvent {
    pub app: AppKey,
    pub fingerprint: Fingerprint,
    pub delivery_count: u32,
}

pub struct EventRow {
    pub key: EventKey,
    pub event: Arc<NewEvent>,
    pub drop_reason: Option<Reason>,
    pub delivery_count: i64,
    inbox_keys: Vec<String>,
}

impl EventRow {
    pub fn source(&self) -> Option<SourceKey> {
        self.event.origin.as_ref().map(|arrival| arrival.source)
    }

    pub fn source_event_id(&self) -> Option<&str> {
        Some(&self.event.payload.inbound.as_ref()?.source_event_id)
    }

    pub fn content_type(&self) -> Option<&str> {
        self.event.payload.inbound.as_ref()?.content_type.as_deref()
    }

    pub fn headers(&self) -> Option<&[u8]> {
        Some(&self.event.payload.inbound.as_ref()?.headers.0)
    }
}

pub struct DeliveryRow {
    pub tenant: TenantKey,
    pub lane: LaneId,
    pub pending: PendingDelivery,
    pub event_type: EventType,
    pub line: Option<Arc<str>>,
    pub is_scheduled: bool,
    /// With one, it goes into the log as dropped, and not into the queue.
    pub drop_reason: Option<Reason>,
    pub replay: Option<ReplayKey>,
    pub created_at: Timestamp,
}

impl DeliveryRow {
    pub fn waiting(&self) -> Waiting {
        match self.line {
            None => Waiting::No,
            Some(_) if self.is_scheduled => Waiting::Scheduled,
            Some(_) => Waiting::InLine,
        }
    }

    pub fn status(&self) -> DeliveryStatus {
        if self.drop_reason.is_some() { DeliveryStatus::Dropped } else { DeliveryStatus::Pending }
    }

    pub fn reason(&self) -> Option<&'static str> {
        self.drop_reason.map(|reason| reason.as_str())
    }

    pub fn ended_at(&self) -> Option<i64> {
        self.drop_reason.map(|_| self.created_at.0)
    }
}

/// The lines that these deliveries join.
pub fn lines_of(rows: &[DeliveryRow]) -> BTreeSet<Line> {
    let joining = rows.iter().filter(|row| row.drop_reason.is_none() && !row.is_scheduled);
    joining.filter_map(|row| Some(Line { lane: row.lane, name: row.line.clone()? })).collect()
}

#[derive(Default)]
pub struct Plan {
    pub ages: HashMap<Routed, Recency>,
    /// Filled in once the lines have advanced.
    pub heads: Vec<(LaneId, Timestamp)>,
    pub publish_results: Vec<PublishResult>,
    pub events: Vec<EventRow>,
    pub deliveries: Vec<DeliveryRow>,
}

impl Plan {
    /// `keys` has as many as the round needs, in ascending order.
    pub fn new(round: &WriteBatch, mut known: Known, keys: impl IntoIterator<Item = i64>) -> Self {
        let mut plan = Self::default();
        let mut keys = keys.into_iter();
        let mut next_key = || keys.next().expect("a key for every row");
        for publish in &round.publishes {
            let mut answer = known.admit(publish);
            for (event, accepted) in publish.iter().zip(answer.iter_mut().flatten()) {
                let mut inbox_keys = Vec::new();
                if let Some(arrival) = &event.origin {
                    (accepted.status, inbox_keys) = known.inbox.admit(arrival);
                }
                if accepted.status != PublishStatus::New {
                    continue;
                }
                let (key, first) = (EventKey(next_key()), plan.deliveries.len());
                plan.add_deliveries(event, key, &mut known, &mut next_key);
                let (delivery_count, drop_reason) = outcome(event, &plan.deliveries[first..]);
                if drop_reason == Some(Reason::Stale) {
                    accepted.status = PublishStatus::Stale;
                }
                let event = event.clone();
                plan.events.push(EventRow { key, event, drop_reason, delivery_count, inbox_keys });
            }
            plan.publish_results.push(answer);
        }
        plan.ages = known.inbox.advanced;
        plan
    }

    /// Takes in the deliveries of the alerts that were published in the same transaction.
    pub fn absorb(&mut self, alerts: Plan) {
        self.deliveries.extend(alerts.deliveries);
    }

    pub fn inbox_keys(&self) -> impl Iterator<Item = (&str, SourceKey, &EventRow)> {
        let inbound = self.events.iter().filter_map(|row| Some((row.source()?, row)));
        inbound.flat_map(|(source, row)| {
            row.inbox_keys.iter().map(move |name| (name.as_str(), source, row))
        })
    }

    fn add_deliveries(
        &mut self,
        event: &NewEvent,
        key: EventKey,
        known: &mut Known,
        next_key: &mut impl FnMut() -> i64,
    ) {
        for route in &event.routes {
            let is_stale = !route.is_filtered
                && event.origin.as_ref().is_some_and(|it| known.inbox.is_stale(it, route));
            let hold =
                route.circuit_delay.as_ref().filter(|(id, _)| known.unclosed_circuits.contains(id));
            let earliest = hold.map_or(event.created_at, |(_, delay)| event.created_at + *delay);
            self.deliveries.push(DeliveryRow {
                tenant: event.tenant,
                lane: LaneId { app: event.app, endpoint: route.endpoint },
                pending: PendingDelivery {
                    delivery: DeliveryKey(next_key()),
                    event: key,
                    due_at: event.deliver_at.map_or(earliest, |at| at.max(earliest)),
                    attempt_count: 0,
                    body_len: event.payload.body.len(),
                    payload: Some(event.payload.clone()),
                },
                event_type: event.payload.event_type.clone(),
                line: route.ordering.group(event.resource_id.as_ref(), event.is_always_ordered()),
                is_scheduled: event.deliver_at.is_some_and(|at| at > event.created_at),
                drop_reason: is_stale.then_some(Reason::Stale).or(route.drop_reason()),
                replay: None,
                created_at: event.created_at,
            });
        }
    }
}

/// How many of an event's deliveries are queued, and if none is, why. Only active endpoints count.
fn outcome(event: &NewEvent, deliveries: &[DeliveryRow]) -> (i64, Option<Reason>) {
    let reasons = || {
        let of_active = event.routes.iter().zip(deliveries).filter(|(route, _)| !route.is_disabled);
        of_active.map(|(_, delivery)| delivery.drop_reason)
    };
    match reasons().filter(Option::is_none).count() {
        0 if reasons().any(|reason| reason == Some(Reason::Stale)) => (0, Some(Reason::Stale)),
        0 if reasons().next().is_some() => (0, Some(Reason::Filtered)),
        0 => (0, Some(Reason::NoActiveEndpoint)),
        queued => (queued as i64, None),
    }
}

impl Known {
    /// Judges one publish, and remembers its ids only if it is accepted whole.
    fn admit(&mut self, publish: &[Arc<NewEvent>]) -> PublishResult {
        let mut added = HashMap::new();
        let mut answer = Vec::with_capacity(publish.len());
        for (place, event) in publish.iter().enumerate() {
            let id = (event.tenant, event.payload.event_id.clone());
            let (app, fingerprint) = (event.app, event.fingerprint);
            answer.push(match self.events.get(&id).or(added.get(&id)) {
                Some(same) if (same.app, same.fingerprint) == (app, fingerprint) => AcceptedEvent {
                    delivery_count: same.delivery_count,
                    status: PublishStatus::DuplicateEvent,
                },
                Some(_) => return Err(IdConflict(place)),
                None => {
                    let delivery_count = event.delivery_count();
                    if event.id_was_given {
                        added.insert(id, KnownEvent { app, fingerprint, delivery_count });
                    }
                    AcceptedEvent { delivery_count, status: PublishStatus::New }
                }
            });
        }
        self.events.extend(added);
        Ok(answer)
    }
}
