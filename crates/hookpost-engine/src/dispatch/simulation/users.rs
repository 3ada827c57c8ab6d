//! The requests that users make: publishes, and changes to the catalog. They overlap freely.

use super::bugs::Bug;
use super::environment::{chance, now, pick};
use super::history::{Acknowledgement, Publish};
use super::network::CallKind;
use super::node::check_catalog;
use super::tables::{ChangeNumber, Tables, tenant_of};
use super::world::{NodeHandle, State, World};
use crate::dispatch::Size;
use crate::freshness::CHANGE_WAIT;
use bytes::Bytes;
use hookpost_core::event::{Fingerprint, Payload};
use hookpost_core::ids::{AppKey, LaneId, TenantKey};
use hookpost_core::time::Timestamp;
use hookpost_store::{NewEvent, Route};
use std::sync::{Arc, LazyLock, Weak};
use tokio::task::JoinSet;
use tokio::time::sleep;

pub const MAX_BODY_LEN: usize = 1 << 20;

/// The events of one publish.
#[derive(Clone, Copy)]
pub struct Events<'a> {
    pub app: AppKey,
    /// They are routed to those of these endpoints that are active.
    pub lanes: &'a [LaneId],
    pub count: usize,
    pub body_len: usize,
    pub deliver_at: Option<Timestamp>,
}

pub struct Users {
    world: World,
    requests: JoinSet<()>,
    /// An event lives for as long as it may still be committed, even if its request has timed out.
    submitted: Vec<Weak<NewEvent>>,
}

impl Users {
    pub fn new(world: World) -> Self {
        Self { world, requests: JoinSet::new(), submitted: Vec::new() }
    }

    pub fn are_waiting(&mut self) -> bool {
        while let Some(ended) = self.requests.try_join_next() {
            ended.unwrap();
        }
        !self.requests.is_empty() || self.submitted.iter().any(|event| event.strong_count() > 0)
    }

    pub fn publish(&mut self, node: &NodeHandle, events: Events<'_>) {
        let tenant = tenant_of(events.app);
        let events: Vec<_> = (0..events.count).map(|_| self.route(events)).collect();
        let (world, NodeHandle { id, writer, .. }) = (self.world.clone(), node.clone());
        self.requests.spawn(async move {
            let ids: Vec<_> = events.iter().map(|event| event.payload.event_id.clone()).collect();
            let index = {
                let history = &mut world.lock().history;
                history.publish_of.insert(ids[0].clone(), history.publishes.len());
                history.publishes.push(Publish {
                    node: id,
                    tenant,
                    events: ids.clone(),
                    is_large: Size::of(&events).is_large(),
                    commits_before: history.commits.len(),
                    commit: None,
                    commits_after: usize::MAX,
                    acknowledgement: None,
                });
                history.publishes.len() - 1
            };
            let answer = writer.commit(events, drop).await.ok().and_then(Result::ok);
            let State { tables, history, .. } = &mut *world.lock();
            let was_stored = ids.iter().all(|id| tables.copies.contains_key(id));
            let publish = &mut history.publishes[index];
            publish.commits_after = history.commits.len();
            publish.acknowledgement =
                answer.map(|accepted| Acknowledgement { was_stored, events: accepted.len() });
        });
    }

    /// Writes to the catalog and acknowledges that, as [`crate::CatalogSync::apply`] does. It then
    /// wakes the lanes whose deliveries the write has `reordered`.
    pub fn change(
        &mut self,
        reordered: Option<LaneId>,
        write: impl FnOnce(&mut Tables) -> Option<ChangeNumber> + Send + 'static,
    ) {
        let world = self.world.clone();
        self.requests.spawn(async move {
            let written = world.call(CallKind::Other, |state| write(&mut state.tables)).await;
            let Some(change) = written else { return };
            let known_everywhere = sleep(CHANGE_WAIT);
            check_catalog(&world, &pick(&world.nodes())).await;
            if world.is_cluster() {
                // A node that misses the notification must still not act on the old state.
                if chance(0.5) {
                    let nodes = world.nodes();
                    nodes.iter().for_each(|node| node.scheduler.freshness().request_check());
                }
                known_everywhere.await;
            }
            world.lock().tables.acknowledge(change);
            if let Some(lane) = reordered {
                pick(&world.nodes()).scheduler.wake_anywhere([lane]);
            }
        });
    }

    fn route(&mut self, Events { app, lanes, body_len, deliver_at, .. }: Events) -> Arc<NewEvent> {
        static BODY: LazyLock<Bytes> = LazyLock::new(|| vec![0; MAX_BODY_LEN].into());
        let tables = &self.world.lock().tables;
        let endpoints = lanes.iter().filter_map(|lane| tables.endpoint(*lane));
        let routes = endpoints.filter(|it| it.settings.is_active()).map(|endpoint| Route {
            endpoint: endpoint.key,
            ordering: endpoint.settings.ordering,
            is_disabled: false,
            is_filtered: false,
            circuit_delay: None,
        });
        let payload = Payload {
            event_id: format!("evt_{}", self.submitted.len()).parse().unwrap(),
            event_type: "simulated".parse().unwrap(),
            body: BODY.slice(..body_len),
            content_type: None,
            inbound: None,
        };
        let is_hidden = self.world.bug == Some(Bug::HidesTenants);
        let event = Arc::new(NewEvent {
            message_id: None,
            tenant: if is_hidden { TenantKey(1) } else { tenant_of(app) },
            app,
            payload: Arc::new(payload),
            id_was_given: false,
            fingerprint: Fingerprint([0; 16]),
            resource_id: pick(&[None, Some("a"), Some("b"), Some("c")]).map(Arc::from),
            created_at: now(),
            deliver_at,
            routes: routes.collect(),
            labels: Default::default(),
            only_endpoint: None,
            origin: None,
        });
        self.submitted.push(Arc::downgrade(&event));
        event
    }
}
