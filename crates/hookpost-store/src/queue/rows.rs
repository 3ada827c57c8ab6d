//! Decides which rows a round's publishes become. Repeats and conflicts are settled here, before
//! anything is written, so one publish never fails its neighbours.

use super::{Accepted, Answer, IdConflict, NewEvent, Round};
use hookpost_core::breaker::CircuitId;
use hookpost_core::event::Fingerprint;
use hookpost_core::ids::{AppKey, DeliveryKey, EventId, EventKey, EventType, TenantKey};
use hookpost_core::queue::{LaneId, Pending};
use hookpost_core::time::Timestamp;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// What the database says of the ids and circuits that a round names.
#[derive(Default)]
pub struct Known {
    pub events: HashMap<(TenantKey, EventId), KnownEvent>,
    pub unclosed_circuits: HashSet<CircuitId>,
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
}

pub struct DeliveryRow {
    pub tenant: TenantKey,
    pub lane: LaneId,
    pub pending: Pending,
    pub event_type: EventType,
    pub order_key: Option<Arc<str>>,
    pub created_at: Timestamp,
}

#[derive(Default)]
pub struct Plan {
    pub answers: Vec<Answer>,
    pub events: Vec<EventRow>,
    pub deliveries: Vec<DeliveryRow>,
}

impl Plan {
    /// `keys` has as many as the round needs, in ascending order.
    pub fn new(round: &Round, mut known: Known, keys: impl IntoIterator<Item = i64>) -> Self {
        let mut plan = Self::default();
        let mut keys = keys.into_iter();
        let mut next_key = || keys.next().expect("a key for every row");
        for publish in &round.publishes {
            let answer = known.admit(publish);
            for (event, accepted) in publish.iter().zip(answer.iter().flatten()) {
                if !accepted.duplicate {
                    plan.add(event, &known, &mut next_key);
                }
            }
            plan.answers.push(answer);
        }
        plan
    }

    fn add(&mut self, event: &Arc<NewEvent>, known: &Known, next_key: &mut impl FnMut() -> i64) {
        let key = EventKey(next_key());
        self.events.push(EventRow { key, event: event.clone() });
        for route in &event.routes {
            let hold = route.hold.as_ref().filter(|(id, _)| known.unclosed_circuits.contains(id));
            self.deliveries.push(DeliveryRow {
                tenant: event.tenant,
                lane: LaneId { app: event.app, endpoint: route.endpoint },
                pending: Pending {
                    delivery: DeliveryKey(next_key()),
                    event: key,
                    due_at: hold.map_or(event.created_at, |(_, delay)| event.created_at + *delay),
                    attempt_count: 0,
                    body_len: event.payload.body.len(),
                    payload: Some(event.payload.clone()),
                },
                event_type: event.payload.event_type.clone(),
                order_key: event.resource_id.clone(),
                created_at: event.created_at,
            });
        }
    }
}

impl Known {
    /// Judges one publish, and remembers its ids only if it is accepted whole.
    fn admit(&mut self, publish: &[Arc<NewEvent>]) -> Answer {
        let mut added = HashMap::new();
        let mut answer = Vec::with_capacity(publish.len());
        for (place, event) in publish.iter().enumerate() {
            let id = (event.tenant, event.payload.event_id.clone());
            let (app, fingerprint) = (event.app, event.fingerprint);
            answer.push(match self.events.get(&id).or(added.get(&id)) {
                Some(same) if (same.app, same.fingerprint) == (app, fingerprint) => {
                    Accepted { delivery_count: same.delivery_count, duplicate: true }
                }
                Some(_) => return Err(IdConflict(place)),
                None => {
                    let delivery_count = event.routes.len() as u32;
                    if event.id_was_given {
                        added.insert(id, KnownEvent { app, fingerprint, delivery_count });
                    }
                    Accepted { delivery_count, duplicate: false }
                }
            });
        }
        self.events.extend(added);
        Ok(answer)
    }
}
