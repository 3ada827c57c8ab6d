//! What the writer asks the store to commit.

use hookpost_core::alert::AlertKind;
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::Ordering;
use hookpost_core::event::{Fingerprint, Payload};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, EventId, LaneId, SourceKey, TenantKey};
use hookpost_core::inbound::{DedupKeys, Recency};
use hookpost_core::labels::EventLabels;
use hookpost_core::queue::DeliveryResult;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

/// The events and results that are committed together.
#[derive(Debug, Default)]
pub struct WriteBatch {
    /// Each publish is stored completely or not at all, independently of the others.
    pub publishes: Vec<Vec<Arc<NewEvent>>>,
    /// The results of attempts and drops.
    pub results: Vec<DeliveryResult>,
    /// The alerts that the results may raise.
    pub alerts: Vec<Alert>,
}

/// An event that has been routed, and is ready to be stored.
#[derive(Debug, Clone)]
pub struct NewEvent {
    /// The tenant, within which event ids are unique.
    pub tenant: TenantKey,
    /// The app that it is published to.
    pub app: AppKey,
    /// Its id, type and body.
    pub payload: Arc<Payload>,
    /// Whether the publisher chose the id. Only such an id is checked for duplicates.
    pub id_was_given: bool,
    /// Distinguishes a retry of this event from a different event with the same id.
    pub fingerprint: Fingerprint,
    /// The resource that it is about, which selects its ordering group.
    pub resource_id: Option<Arc<str>>,
    /// The publisher's or the sender's id for the message.
    pub message_id: Option<Arc<str>>,
    /// Its channels and other labels.
    pub labels: EventLabels,
    /// When it was accepted.
    pub created_at: Timestamp,
    /// The earliest time to deliver it, if the publisher scheduled it.
    pub deliver_at: Option<Timestamp>,
    /// One route for each endpoint that subscribes to it.
    pub routes: Vec<Route>,
    /// Set for a test event, which a replay must never send to another endpoint.
    pub only_endpoint: Option<EndpointKey>,
    /// Present if a source received it.
    pub origin: Option<InboundOrigin>,
}

/// An endpoint that subscribes to an event.
#[derive(Debug, Clone)]
pub struct Route {
    /// The endpoint's key.
    pub endpoint: EndpointKey,
    /// The endpoint's ordering setting.
    pub ordering: Ordering,
    /// Whether the endpoint is disabled. If so, the delivery is logged as dropped, so that a replay
    /// can find it.
    pub is_disabled: bool,
    /// Whether the endpoint's filter rejects the event. If so, the delivery is logged as dropped.
    pub is_filtered: bool,
    /// The endpoint's circuit, and how much later the delivery is due if that is not closed.
    pub circuit_delay: Option<(CircuitId, Duration)>,
}

/// Where an inbound event came from, and how to recognize it as a duplicate or as stale.
#[derive(Debug, Clone)]
pub struct InboundOrigin {
    /// The source that received it.
    pub source: SourceKey,
    /// The keys by which the source recognizes a duplicate.
    pub keys: DedupKeys,
    /// Its resource's id and how recent it is. Present only if the source skips stale events.
    pub age: Option<(Arc<str>, Recency)>,
}

/// An alert event that is published only if the change that it reports takes effect.
#[derive(Debug, Clone)]
pub struct Alert {
    /// The delivery whose result causes the change, and the kind of change.
    pub trigger: (DeliveryKey, AlertKind),
    /// The event to publish.
    pub event: Arc<NewEvent>,
}

impl WriteBatch {
    /// Returns the deliveries whose results no scheduler has decided, and that are not `applied`.
    pub(crate) fn stale_results(
        &self,
        applied: impl Iterator<Item = DeliveryKey>,
    ) -> Vec<DeliveryKey> {
        let awaited = self.results.iter().filter(|result| !result.is_from_scheduler);
        let mut stale: BTreeSet<_> = awaited.map(|result| result.delivery).collect();
        for delivery in applied {
            stale.remove(&delivery);
        }
        stale.into_iter().collect()
    }

    /// Returns a batch with one publish and no results.
    pub(crate) fn of(events: Vec<Arc<NewEvent>>) -> Self {
        Self { publishes: vec![events], ..Self::default() }
    }

    /// Returns the events of all publishes, in order.
    pub fn events(&self) -> impl Iterator<Item = &Arc<NewEvent>> {
        self.publishes.iter().flatten()
    }

    /// Returns the tenant of each app that it writes to, including the apps of its alerts.
    pub(crate) fn tenants(&self) -> HashMap<AppKey, TenantKey> {
        let events = self.events().chain(self.alerts.iter().map(|alert| &alert.event));
        let of_results = self.results.iter().map(|result| (result.lane.app, result.tenant));
        events.map(|event| (event.app, event.tenant)).chain(of_results).collect()
    }

    /// Returns the most log keys that it can need: one for each event and each delivery.
    pub(crate) fn keys_needed(&self) -> usize {
        self.events().map(|event| 1 + event.routes.len()).sum()
    }

    pub(crate) fn given_ids(&self) -> impl Iterator<Item = (TenantKey, &EventId)> {
        let given = self.events().filter(|event| event.id_was_given);
        given.map(|event| (event.tenant, &event.payload.event_id))
    }

    pub(crate) fn origins(&self) -> impl Iterator<Item = &InboundOrigin> {
        self.events().filter_map(|event| event.origin.as_ref())
    }

    /// Returns the circuits that can delay its deliveries.
    pub(crate) fn circuits(&self) -> HashSet<&CircuitId> {
        let routes = self.events().flat_map(|event| &event.routes);
        routes.filter_map(|route| Some(&route.circuit_delay.as_ref()?.0)).collect()
    }
}

impl NewEvent {
    /// Returns the lanes of the endpoints that are active and whose filters accept the event.
    pub fn lanes(&self) -> impl Iterator<Item = LaneId> {
        self.routes
            .iter()
            .filter(|route| route.drop_reason().is_none())
            .map(|route| LaneId { app: self.app, endpoint: route.endpoint })
    }

    /// Returns whether it may create work for
    /// [`ScheduledDeliveries::release_due`](crate::ScheduledDeliveries::release_due).
    pub fn is_scheduled_and_ordered(&self) -> bool {
        self.deliver_at.is_some()
            && self.routes.iter().any(|route| route.ordering != Ordering::None)
    }

    /// An event from a source that skips stale events is ordered by its resource, whatever the
    /// endpoint's setting is. Otherwise a newer event could overtake an older one in the queue.
    pub(crate) fn is_always_ordered(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.age.is_some())
    }
}

impl Route {
    pub(crate) fn drop_reason(&self) -> Option<Reason> {
        let disabled = self.is_disabled.then_some(Reason::EndpointDisabled);
        self.is_filtered.then_some(Reason::Filtered).or(disabled)
    }
}
