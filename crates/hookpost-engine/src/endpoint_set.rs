//! An app's endpoints, arranged so that routing visits only those that subscribe to an event.
//!
//! They are kept in blocks, each with its own index of event types. Changing an endpoint builds one
//! new block, and shares all others with the previous set.

use crate::blocking::block_if_large;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::endpoint::{Endpoint, TypePattern};
use hookpost_core::event::Topic;
use hookpost_core::filter::{Filter, FilterSet};
use hookpost_core::ids::{EndpointKey, EventType};
use hookpost_core::profile::Profiles;
use hookpost_core::transformation::Transformation;
use hookpost_store::Route;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// Has one bit for each endpoint of a block.
type Mask = u128;

const BLOCK_LEN: usize = Mask::BITS as usize;
/// The cost of handling one endpoint, pattern or filter, as a number of bytes that take as long to
/// read.
const ITEM_COST: usize = 128;
/// The cost of merging or evaluating one byte of a filter, in the same unit.
const FILTER_BYTE_COST: usize = 4;
/// Roughly the memory of an endpoint without its texts.
const ENDPOINT_BYTES: usize = 512;
/// A filter is kept as its text, compiled, and merged with the others.
const FILTER_COPIES: usize = 4;

/// The endpoints of one app, oldest first.
#[derive(Default)]
pub struct EndpointSet {
    /// None is empty.
    blocks: Vec<Arc<Block>>,
    /// It is built when the first event needs it, and may also contain filters that were removed.
    filters: Arc<OnceLock<FilterSet>>,
}

struct Block {
    members: Vec<Arc<Member>>,
    memory_bytes: usize,
    any_type: Mask,
    by_type: BTreeMap<EventType, Mask>,
    by_prefix: BTreeMap<Box<str>, Mask>,
}

struct Member {
    endpoint: Endpoint,
    route: Route,
}

/// Returns the route of an event that the endpoint's filter accepts.
pub fn route_to(profiles: &Profiles, endpoint: &Endpoint) -> Route {
    Route {
        endpoint: endpoint.key,
        ordering: endpoint.settings.ordering,
        is_disabled: !endpoint.settings.is_active(),
        is_filtered: false,
        circuit_delay: profiles.circuit_of(endpoint).map(|(id, policy)| (id, policy.open_for)),
    }
}

impl EndpointSet {
    /// `endpoints` must be in the order of their keys.
    pub(crate) fn new(profiles: &Profiles, endpoints: Vec<Endpoint>) -> Self {
        let blocks = block_if_large(endpoints.iter().map(indexing_cost).sum(), || {
            let members = endpoints.into_iter().map(|endpoint| Member::new(profiles, endpoint));
            Vec::from_iter(members).chunks(BLOCK_LEN).map(Block::new).collect()
        });
        Self { blocks, filters: Arc::default() }
    }

    /// Returns a set in which each of these endpoints is added or replaced, or removed if it is
    /// `None`.
    pub(crate) fn updated(
        &self,
        profiles: &Profiles,
        changes: Vec<(EndpointKey, Option<Endpoint>)>,
    ) -> Self {
        let mut filters = self.filters.clone();
        let mut edited = BTreeMap::<usize, BTreeMap<_, _>>::new();
        for (key, endpoint) in changes {
            let after = self.blocks.partition_point(|block| block.members[0].endpoint.key <= key);
            let members = edited.entry(after.saturating_sub(1)).or_insert_with_key(|index| {
                let members = self.blocks.get(*index).into_iter().flat_map(|block| &block.members);
                members.map(|member| (member.endpoint.key, member.clone())).collect()
            });
            let previous = members.remove(&key);
            let Some(mut endpoint) = endpoint else { continue };
            if let Some(filter) = &mut endpoint.settings.controls.filter {
                // The merged filters recognise only clones of those that they were built from.
                match previous.as_ref().and_then(|previous| previous.filter()) {
                    Some(known) if known == filter => *filter = known.clone(),
                    _ => filters = Arc::default(),
                }
            }
            members.insert(key, Member::new(profiles, endpoint));
        }
        let members = edited.values().flat_map(BTreeMap::values);
        let cost = members.map(|member| indexing_cost(&member.endpoint)).sum();
        let mut blocks = self.blocks.clone();
        block_if_large(cost, || {
            for (index, members) in edited.into_iter().rev() {
                let members = Vec::from_iter(members.into_values());
                let replaced = index..(index + 1).min(self.blocks.len());
                blocks.splice(replaced, members.chunks(BLOCK_LEN).map(Block::new));
            }
        });
        Self { blocks, filters }
    }

    /// Returns the number of endpoints.
    pub fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.members.len()).sum()
    }

    /// Estimates the memory that it takes.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.blocks.iter().map(|block| block.memory_bytes).sum()
    }

    /// Returns whether the app has no endpoint.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Returns the endpoint with this key.
    pub(crate) fn get(&self, key: EndpointKey) -> Option<&Endpoint> {
        let after = self.blocks.partition_point(|block| block.members[0].endpoint.key <= key);
        let members = &self.blocks[after.checked_sub(1)?].members;
        let index = members.binary_search_by_key(&key, |member| member.endpoint.key).ok()?;
        Some(&members[index].endpoint)
    }

    /// Returns all the endpoints, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Endpoint> {
        self.members().map(|member| &member.endpoint)
    }

    /// Returns the endpoints that subscribe to the event type, whatever their other settings.
    pub fn subscribed_to(&self, event_type: &EventType) -> impl Iterator<Item = &Endpoint> {
        self.subscribers(event_type).map(|member| &member.endpoint)
    }

    /// Returns the endpoints that subscribe to an event and whose filters accept it, whatever their
    /// status.
    pub fn matching(&self, topic: Topic<'_>, body: &[u8]) -> Vec<&Endpoint> {
        let select = |member, passes: bool| passes.then_some(member);
        let members = self.evaluate(topic, body, select).into_iter().flatten();
        members.map(|member| &member.endpoint).collect()
    }

    /// Returns a route for each endpoint that subscribes to an event.
    pub(crate) fn routes(
        &self,
        topic: Topic<'_>,
        body: &[u8],
        allowed: Option<&AllowedTypes>,
    ) -> Vec<Route> {
        let route =
            |member: &Member, passes: bool| Route { is_filtered: !passes, ..member.route.clone() };
        if allowed.is_none_or(|allowed| allowed.allows(topic.event_type)) {
            return self.evaluate(topic, body, route);
        }
        let reaches = |member: &Member| {
            AllowedTypes::reaches(allowed, &member.endpoint.settings, topic.event_type)
        };
        let routes = self
            .evaluate(topic, body, |member, passes| reaches(member).then(|| route(member, passes)));
        routes.into_iter().flatten().collect()
    }

    /// Calls `map` with each subscriber, and with whether the body passes its filter.
    fn evaluate<'a, T>(
        &'a self,
        topic: Topic<'_>,
        body: &[u8],
        map: impl Fn(&'a Member, bool) -> T,
    ) -> Vec<T> {
        let accepts = |it: &&Member| it.endpoint.settings.controls.accepts(topic);
        let subscribers: Vec<&Member> =
            self.subscribers(topic.event_type).filter(accepts).collect();
        let mut cost = subscribers.len() * ITEM_COST;
        let mut scanned = None;
        if subscribers.iter().any(|member| member.endpoint.settings.controls.has_filter()) {
            let filters = self.filters();
            cost += subscribers.iter().filter_map(|it| it.filter()).map(filter_cost).sum::<usize>();
            cost += body.len() * filters.passes();
            scanned = Some(filters);
        }
        block_if_large(cost, || {
            let scanned = scanned.map(|filters| filters.scan(body));
            let passes = |member: &Member| {
                let controls = &member.endpoint.settings.controls;
                scanned.as_ref().is_none_or(|body| controls.passes_filter(body))
            };
            subscribers.into_iter().map(|member| map(member, passes(member))).collect()
        })
    }

    fn filters(&self) -> &FilterSet {
        self.filters.get().unwrap_or_else(|| {
            let all: Vec<&Filter> = self.members().filter_map(Member::filter).collect();
            let cost = all.iter().copied().map(filter_cost).sum();
            block_if_large(cost, || self.filters.get_or_init(|| all.into_iter().collect()))
        })
    }

    fn members(&self) -> impl Iterator<Item = &Member> {
        self.blocks.iter().flat_map(|block| &block.members).map(Arc::as_ref)
    }

    fn subscribers(&self, event_type: &EventType) -> impl Iterator<Item = &Member> {
        self.blocks.iter().flat_map(move |block| {
            let mut mask = block.subscribers(event_type);
            std::iter::from_fn(move || {
                let member = block.members.get(mask.trailing_zeros() as usize)?;
                mask &= mask - 1;
                Some(&**member)
            })
        })
    }
}

impl Block {
    fn new(members: &[Arc<Member>]) -> Arc<Self> {
        let (mut any_type, mut by_type, mut by_prefix) = (0, BTreeMap::new(), BTreeMap::new());
        for (index, member) in members.iter().enumerate() {
            for pattern in &member.endpoint.settings.event_types {
                let mask: &mut Mask = match pattern {
                    TypePattern::All => &mut any_type,
                    TypePattern::Exact(name) => by_type.entry(name.clone()).or_default(),
                    TypePattern::Prefix(name) => by_prefix.entry(name.as_str().into()).or_default(),
                };
                *mask |= 1 << index;
            }
        }
        let memory_bytes = members.iter().map(|member| member.memory_bytes()).sum();
        Arc::new(Self { members: members.to_vec(), memory_bytes, any_type, by_type, by_prefix })
    }

    fn subscribers(&self, event_type: &EventType) -> Mask {
        let name = event_type.as_str();
        let prefixes =
            name.match_indices('.').filter_map(|(end, _)| self.by_prefix.get(&name[..end]));
        prefixes.chain(self.by_type.get(event_type)).fold(self.any_type, |all, mask| all | mask)
    }
}

impl Member {
    fn new(profiles: &Profiles, endpoint: Endpoint) -> Arc<Self> {
        Arc::new(Self { route: route_to(profiles, &endpoint), endpoint })
    }

    fn memory_bytes(&self) -> usize {
        let settings = &self.endpoint.settings;
        let headers =
            settings.headers.iter().map(|(name, value)| name.len() + value.expose().len());
        let tls = settings.method.push().and_then(|push| push.tls.as_ref());
        ENDPOINT_BYTES
            + settings.url().map_or(0, |url| url.typed().expose().len())
            + tls.map_or(0, |tls| tls.byte_len())
            + settings.transformation.as_ref().and_then(Transformation::code).map_or(0, str::len)
            + headers.sum::<usize>()
            + settings.metadata.byte_len()
            + settings.event_types.len() * size_of::<TypePattern>()
            + settings
                .controls
                .source_ids
                .iter()
                .flatten()
                .map(|id| id.as_str().len())
                .sum::<usize>()
            + self.filter().map_or(0, |filter| filter.json().get().len() * FILTER_COPIES)
    }

    fn filter(&self) -> Option<&Filter> {
        self.endpoint.settings.controls.filter.as_ref()
    }
}

fn indexing_cost(endpoint: &Endpoint) -> usize {
    (1 + endpoint.settings.event_types.len()) * ITEM_COST
}

fn filter_cost(filter: &Filter) -> usize {
    ITEM_COST + filter.json().get().len() * FILTER_BYTE_COST
}

#[cfg(test)]
mod tests {
    use super::*;
    use hookpost_core::endpoint::EndpointSettings;
    use hookpost_core::ids::{AppKey, UrlKey};
    use hookpost_core::secret::Secret;
    use hookpost_core::time::Timestamp;

    const PATTERNS: [&str; 6] = ["*", "a", "a.*", "a.b a.b.*", "a.b.c a.* b", "a..*"];
    const FILTERS: [&str; 4] = ["null", r#"{"n":1}"#, r#"{"n":2}"#, r#"{"m":{"n":1}}"#];

    fn endpoint(key: usize, variant: usize) -> Endpoint {
        let (url, profile) = (
            "https://example.com/".parse::<hookpost_core::callback_url::CallbackUrl>().unwrap(),
            "wk".parse().unwrap(),
        );
        let mut settings = EndpointSettings::new(url, profile, Secret::new("secret"));
        let patterns = PATTERNS[variant % PATTERNS.len()].split(' ');
        settings.event_types = patterns.map(|pattern| pattern.parse().unwrap()).collect();
        settings.controls.filter = serde_json::from_str(FILTERS[variant / 7 % 4]).unwrap();
        Endpoint {
            held_until: None,
            hold_generation: 0,
            key: EndpointKey(key as i64),
            id: format!("ep_{key}").parse().unwrap(),
            app: AppKey(1),
            settings,
            revision: 0,
            failure_count: 0,
            failing_since: None,
            is_regrouping: false,
            url_key: UrlKey(1),
            created_at: Timestamp(0),
            updated_at: Timestamp(0),
        }
    }

    #[tokio::test]
    async fn after_any_changes_it_routes_as_each_endpoint_would_decide_alone() {
        let (profiles, body) = (Profiles::built_in(), br#"{"n":1,"m":{"n":2}}"#);
        let mut set = EndpointSet::new(&profiles, Vec::new());
        let mut expected = BTreeMap::new();
        for round in 0..60 {
            let keys =
                (round * 37 % 300..).step_by(round % 3 + 1).take([300, 1, 5, 140][round % 4]);
            let change = |key| (round % 5 != 3).then(|| endpoint(key, key + round));
            let changes: Vec<_> = keys.map(|key| (EndpointKey(key as i64), change(key))).collect();
            expected.extend(changes.clone());
            set = set.updated(&profiles, changes);
            assert_eq!(set.len(), expected.values().flatten().count());
            for name in ["a", "a.b", "a.b.c", "ab", "a..c", "c"] {
                let name = name.parse().unwrap();
                let topic =
                    Topic { event_type: &name, source: None, channels: &Default::default() };
                let alone: Vec<_> = (expected.values().flatten())
                    .filter(|one| one.settings.subscribes_to(topic))
                    .map(|one| (one.key, !one.settings.controls.passes_filter(body)))
                    .collect();
                let routes = set.routes(topic, body, None).into_iter();
                assert_eq!(Vec::from_iter(routes.map(|it| (it.endpoint, it.is_filtered))), alone);
            }
        }
    }
}
