//! Whether an inbound event is new, a repeat, or stale.

use super::Verdict;
use hookpost_core::ids::SourceKey;
use hookpost_core::inbox::{Age, SeenKeys};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// What makes an event an inbound one.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub source: SourceKey,
    pub keys: SeenKeys,
    /// Its resource and its age, if its source skips what is stale.
    pub age: Option<(Arc<str>, Age)>,
}

pub type Resource = (SourceKey, Arc<str>);

/// What the database says of a round's arrivals, and what they add to it.
#[derive(Default)]
pub struct Inbox {
    pub seen: HashSet<(SourceKey, String)>,
    pub newest: HashMap<Resource, Age>,
    pub advanced: HashMap<Resource, Age>,
}

impl Arrival {
    pub(crate) fn resource(&self) -> Option<Resource> {
        self.age.as_ref().map(|(resource, _)| (self.source, resource.clone()))
    }
}

impl Inbox {
    /// Also gives the keys that are to be stored with the event.
    pub fn admit(&mut self, arrival: &Arrival) -> (Verdict, Vec<String>) {
        let has_seen = |key: &String| self.seen.contains(&(arrival.source, key.clone()));
        if has_seen(&arrival.keys.event) {
            return (Verdict::SameEvent, Vec::new());
        }
        if arrival.keys.message.as_ref().is_some_and(has_seen) {
            return (Verdict::SameMessage, Vec::new());
        }
        let is_new = |key: &&String| self.seen.insert((arrival.source, key.to_string()));
        let keys = arrival.keys.all().filter(is_new).cloned().collect();

        if let Some((resource, (_, age))) = arrival.resource().zip(arrival.age.as_ref()) {
            let newest = self.newest.entry(resource.clone()).or_default();
            if age.is_older_than(*newest) {
                return (Verdict::Stale, keys);
            }
            *newest = newest.newest_with(*age);
            self.advanced.insert(resource, *newest);
        }
        (Verdict::New, keys)
    }
}
