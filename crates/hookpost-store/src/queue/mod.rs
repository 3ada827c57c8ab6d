//! The queue: what is committed for every event, and what the scheduler loads.

pub(crate) mod arrival;
mod backlog;
pub(crate) mod consequences;
pub(crate) mod control;
mod lanes;
pub(crate) mod lines;
mod outages;

pub(crate) mod rows;
pub(crate) mod tally;

pub use arrival::InboundOrigin;
pub use backlog::BacklogSelection;
pub use consequences::{Alert, AlertApp};
pub use control::PendingChange;
pub use lanes::LaneEndpoint;
pub use outages::Outage;
pub use tally::AttemptTotals;

use crate::Result;
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::Ordering;
use hookpost_core::event::{Fingerprint, Payload};
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{AppKey, EndpointKey, EventId, TenantKey};
use hookpost_core::queue::{DeliveryResult, PendingDelivery};
use hookpost_core::time::Timestamp;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

#[derive(Debug, Clone)]
pub struct NewEvent {
    pub tenant: TenantKey,
    pub app: AppKey,
    pub payload: Arc<Payload>,
    /// Only an id that the publisher chose can have been used before.
    pub id_was_given: bool,
    pub fingerprint: Fingerprint,
    pub resource_id: Option<Arc<str>>,
    pub created_at: Timestamp,
    pub deliver_at: Option<Timestamp>,
    pub routes: Vec<Route>,
    /// Set for a test event, which must never reach another endpoint.
    pub only_endpoint: Option<EndpointKey>,
    pub origin: Option<InboundOrigin>,
}

/// An endpoint that wants an event.
#[derive(Debug, Clone)]
pub struct Route {
    pub endpoint: EndpointKey,
    pub ordering: Ordering,
    /// With either of these two, the delivery is logged as dropped, so that a replay can find it.
    pub is_disabled: bool,
    pub is_filtered: bool,
    /// Its circuit, and how much later the delivery is due if that is not closed.
    pub circuit_delay: Option<(CircuitId, Duration)>,
}

/// All that has gathered for one transaction.
#[derive(Debug, Default)]
pub struct WriteBatch {
    /// Each is stored whole or not at all, whatever becomes of the others. An inbound event is one
    /// by itself.
    pub publishes: Vec<Vec<Arc<NewEvent>>>,
    pub results: Vec<DeliveryResult>,
    /// Each is published only if what it tells of takes effect.
    pub alerts: Vec<Alert>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AcceptedEvent {
    pub delivery_count: u32,
    pub status: PublishStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PublishStatus {
    New,
    /// It is stored, and no active endpoint gets it, since those that want it have a newer one.
    Stale,
    /// Nothing is stored for these two.
    DuplicateEvent,
    DuplicateMessage,
}

/// The event at this place of a publish has the id of a different one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IdConflict(pub usize);

pub type PublishResult = Result<Vec<AcceptedEvent>, IdConflict>;

#[derive(Debug)]
pub struct CommittedBatch {
    /// One for each publish, in order.
    pub publish_results: Vec<PublishResult>,
    /// The new deliveries that wait in no line.
    pub deliveries: Vec<(LaneId, PendingDelivery)>,
    /// The lanes in which a line has a new head, and when that is due.
    pub new_heads: Vec<(LaneId, Timestamp)>,
}

impl crate::Queue {
    /// A round's results can safely be committed again, if it is unknown whether they were.
    pub async fn commit(&self, round: &Arc<WriteBatch>) -> Result<CommittedBatch> {
        if !round.publishes.is_empty() {
            self.last_publish.note();
        }
        let plan = self.backend.commit(round).await?;
        let deliveries = plan
            .deliveries
            .into_iter()
            .filter(|row| row.line.is_none() && row.drop_reason.is_none())
            .map(|row| (row.lane, row.pending))
            .collect();
        Ok(CommittedBatch {
            publish_results: plan.publish_results,
            deliveries,
            new_heads: plan.heads,
        })
    }
}

impl Route {
    pub(crate) fn drop_reason(&self) -> Option<Reason> {
        let disabled = self.is_disabled.then_some(Reason::EndpointDisabled);
        self.is_filtered.then_some(Reason::Filtered).or(disabled)
    }
}

impl NewEvent {
    pub fn lanes(&self) -> impl Iterator<Item = LaneId> {
        self.routes
            .iter()
            .filter(|route| route.drop_reason().is_none())
            .map(|route| LaneId { app: self.app, endpoint: route.endpoint })
    }

    /// Whether [`Store::release_scheduled`] may have work from it.
    pub fn is_scheduled_and_ordered(&self) -> bool {
        self.deliver_at.is_some()
            && self.routes.iter().any(|route| route.ordering != Ordering::None)
    }

    pub(crate) fn delivery_count(&self) -> u32 {
        self.lanes().count() as u32
    }

    pub(crate) fn is_always_ordered(&self) -> bool {
        self.origin.as_ref().is_some_and(|arrival| arrival.age.is_some())
    }
}

impl WriteBatch {
    pub(crate) fn of(events: Vec<Arc<NewEvent>>) -> Self {
        Self { publishes: vec![events], ..Self::default() }
    }

    pub fn events(&self) -> impl Iterator<Item = &Arc<NewEvent>> {
        self.publishes.iter().flatten()
    }

    pub(crate) fn keys_needed(&self) -> usize {
        self.events().map(|event| 1 + event.routes.len()).sum()
    }

    pub(crate) fn given_ids(&self) -> impl Iterator<Item = (TenantKey, &EventId)> {
        let given = self.events().filter(|event| event.id_was_given);
        given.map(|event| (event.tenant, &event.payload.event_id))
    }

    pub(crate) fn arrivals(&self) -> impl Iterator<Item = &InboundOrigin> {
        self.events().filter_map(|event| event.origin.as_ref())
    }

    pub(crate) fn circuits(&self) -> HashSet<&CircuitId> {
        let routes = self.events().flat_map(|event| &event.routes);
        routes.filter_map(|route| Some(&route.circuit_delay.as_ref()?.0)).collect()
    }
}
