//! Whether an inbound event is new, a repeat, or stale.

use super::{PublishStatus, Route};
use hookpost_core::ids::{EndpointKey, SourceKey};
use hookpost_core::inbound::{DedupKeys, Recency};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// What makes an event an inbound one.
#[derive(Debug, Clone)]
pub struct InboundOrigin {
    pub source: SourceKey,
    pub keys: DedupKeys,
    /// Its resource and its age, if its source skips what is stale.
    pub age: Option<(Arc<str>, Recency)>,
}

pub type Resource = (SourceKey, Arc<str>);

/// The events of one resource that were routed to one endpoint.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Routed {
    pub resource: Resource,
    pub endpoint: EndpointKey,
    /// These were logged as dropped, and the endpoint gets them only from a replay.
    pub while_disabled: bool,
}

/// What the database says of a round's arrivals, and what they add to it.
#[derive(Default)]
pub struct Inbox {
    pub seen: HashSet<(SourceKey, String)>,
    pub newest: HashMap<Routed, Recency>,
    pub advanced: HashMap<Routed, Recency>,
}

impl InboundOrigin {
    pub(crate) fn resource(&self) -> Option<Resource> {
        self.age.as_ref().map(|(resource, _)| (self.source, resource.clone()))
    }
}

impl Inbox {
    /// Says whether it is a repeat, and otherwise gives the keys to store with the event.
    pub fn admit(&mut self, arrival: &InboundOrigin) -> (PublishStatus, Vec<String>) {
        let has_seen = |key: &String| self.seen.contains(&(arrival.source, key.clone()));
        if arrival.keys.same_event.iter().any(has_seen) {
            return (PublishStatus::DuplicateEvent, Vec::new());
        }
        if arrival.keys.same_message.as_ref().is_some_and(has_seen) {
            return (PublishStatus::DuplicateMessage, Vec::new());
        }
        let is_new = |key: &&String| self.seen.insert((arrival.source, key.to_string()));
        (PublishStatus::New, arrival.keys.remembered.iter().filter(is_new).cloned().collect())
    }

    /// Says whether a newer event was routed to this endpoint, and otherwise notes this one.
    ///
    /// An event that was dropped for a disabled endpoint makes only another such event stale. So a
    /// replay doesn't send the older after the newer, and an active endpoint misses nothing.
    pub fn is_stale(&mut self, arrival: &InboundOrigin, route: &Route) -> bool {
        let Some((resource, (_, age))) = arrival.resource().zip(arrival.age.as_ref()) else {
            return false;
        };
        let sent = Routed { resource, endpoint: route.endpoint, while_disabled: false };
        let own = Routed { while_disabled: route.is_disabled, ..sent.clone() };
        let newest = |routed| self.newest.get(routed).copied().unwrap_or_default();
        if age.is_older_than(newest(&sent)) || age.is_older_than(newest(&own)) {
            return true;
        }
        let newest = newest(&own).merge(*age);
        self.newest.insert(own.clone(), newest);
        self.advanced.insert(own, newest);
        false
    }
}
