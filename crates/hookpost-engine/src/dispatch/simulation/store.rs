//! One node's connection to the simulated store, whose calls are delayed and can fail.

use super::bugs::Bug;
use super::environment::{between, chance, pick};
use super::history::{Commit, NodeId, request_of};
use super::network::CallKind;
use super::receivers::SimulatedTransport;
use super::tables::{Tables, tenant_of};
use super::world::{State, World};
use crate::dispatch::storage::{Call, Storage};
use crate::transport::Receiver;
use hookpost_core::breaker::BreakerPolicy;
use hookpost_core::endpoint::{Endpoint, EndpointStatus};
use hookpost_core::event::Payload;
use hookpost_core::ids::{EventKey, LaneId};
use hookpost_core::profile::{Profile, Profiles};
use hookpost_core::queue::{DeliveryResult, NewDelivery, Window, WindowRequest};
use hookpost_core::scheduler::{LoadedEndpoint, StoredCircuit, Target};
use hookpost_store::{
    AcceptedEvent, CommittedBatch, NewEvent, PublishStatus, StoreError, WriteBatch, Writers,
};
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio_util::sync::CancellationToken;

pub const RETRY_DELAYS_MS: [u64; 3] = [100, 700, 2000];

#[derive(Clone)]
pub struct SimulatedStore {
    pub world: World,
    pub node: NodeId,
    pub crashed: CancellationToken,
    pub commits_in_flight: Arc<AtomicUsize>,
}

/// What a commit that fails has done.
#[derive(Clone, Copy, PartialEq)]
enum Failure {
    RolledBack,
    TookEffect,
    TakesEffectLater,
}

impl Storage for SimulatedStore {
    fn writers(&self) -> Writers {
        self.world.writers
    }

    /// It raises no alerts, but sometimes postpones results as if it did.
    fn add_alerts(&self, batch: &mut WriteBatch) -> impl Call<Vec<DeliveryResult>> {
        let count = batch.results.len();
        let kept = if count > 1 && chance(0.1) { between(1..=count) } else { count };
        std::future::ready(Ok(batch.results.split_off(kept)))
    }

    fn commit(&self, batch: &WriteBatch) -> impl Call<CommittedBatch> {
        async {
            self.note_commit(batch, self.commits_in_flight.fetch_add(1, Relaxed) == 0);
            let written = self.write(batch).await;
            self.commits_in_flight.fetch_sub(1, Relaxed);
            let deliveries = written.ok_or_else(failure)?;
            let accept = |event: &Arc<NewEvent>| AcceptedEvent {
                delivery_count: event.routes.len() as u32,
                status: PublishStatus::New,
            };
            let results = batch.publishes.iter().map(|it| Ok(it.iter().map(accept).collect()));
            Ok(CommittedBatch {
                publish_results: results.collect(),
                deliveries,
                stale_results: Vec::new(),
                dropped_count: 0,
            })
        }
    }

    fn lane_endpoints(&self, lanes: &[LaneId]) -> impl Call<Vec<LoadedEndpoint<Receiver>>> {
        self.read(CallKind::Load, move |tables| {
            lanes.iter().map(|lane| self.endpoint(tables, *lane)).collect()
        })
    }

    fn windows(&self, requests: &[WindowRequest]) -> impl Call<Vec<Window>> {
        self.read(CallKind::Load, move |tables| {
            requests.iter().map(|request| tables.window(request)).collect()
        })
    }

    fn payloads(&self, events: Vec<EventKey>) -> impl Call<HashMap<EventKey, Arc<Payload>>> {
        self.read(CallKind::Payloads, move |tables| {
            events.iter().map(|it| (*it, tables.payloads[it].clone())).collect()
        })
    }
}

impl SimulatedStore {
    async fn read<T>(
        &self,
        kind: CallKind,
        read: impl FnOnce(&Tables) -> T,
    ) -> Result<T, StoreError> {
        let read = |state: &mut State| (!state.network.fails()).then(|| read(&state.tables));
        self.world.call(kind, read).await.ok_or_else(failure)
    }

    /// Returns the deliveries that became ready, or `None` if the commit is not confirmed.
    async fn write(&self, batch: &WriteBatch) -> Option<Vec<NewDelivery>> {
        let kind = if batch.results.is_empty() { CallKind::Publish } else { CallKind::Record };
        if kind == CallKind::Publish && self.world.bug == Some(Bug::AnswersBeforeCommitting) {
            self.publish_later(batch);
            return Some(Vec::new());
        }
        let commit = |state: &mut State| {
            if !state.network.fails() {
                return Some(self.apply(state, batch));
            }
            match pick(&[Failure::RolledBack, Failure::TookEffect, Failure::TakesEffectLater]) {
                Failure::RolledBack => {}
                Failure::TakesEffectLater if kind == CallKind::Publish => self.publish_later(batch),
                Failure::TakesEffectLater => {
                    state.late_results.entry(self.node).or_default().extend(batch.results.clone());
                }
                Failure::TookEffect => drop(self.apply(state, batch)),
            }
            None
        };
        self.world.call(kind, commit).await
    }

    fn apply(&self, state: &mut State, batch: &WriteBatch) -> Vec<NewDelivery> {
        // The next commit of results waits for the locks of one that is still running.
        let late = (!batch.results.is_empty()).then(|| state.late_results.remove(&self.node));
        let late = late.flatten().unwrap_or_default();
        let is_own = |result: &&DeliveryResult| state.owns(self.node, result.lane.app);
        let [late, own] = [&late, &batch.results].map(|it| it.iter().filter(is_own).collect());
        let tables = &mut state.tables;
        tables.record(late);
        let mut ready = tables.record(own);
        for events in &batch.publishes {
            if self.world.bug == Some(Bug::StoresEventsTwice) {
                tables.publish(events);
            }
            ready.extend(tables.publish(events));
        }
        ready
    }

    fn publish_later(&self, batch: &WriteBatch) {
        let (world, publishes) = (self.world.clone(), batch.publishes.clone());
        let publish = move |state: &mut State| {
            let ready = publishes.iter().flat_map(|events| state.tables.publish(events));
            state.unannounced.extend(ready.map(|new| new.lane));
        };
        tokio::spawn(async move { world.call(CallKind::Publish, publish).await });
    }

    fn note_commit(&self, batch: &WriteBatch, began_alone: bool) {
        let history = &mut self.world.lock().history;
        for attempt in batch.results.iter().filter_map(|result| result.attempt.as_ref()) {
            history.requests[request_of(attempt)].number = attempt.number;
        }
        let mut is_large = None;
        for first in batch.publishes.iter().filter_map(|events| events.first()) {
            let publish = &mut history.publishes[history.publish_of[&first.payload.event_id]];
            publish.commit = Some(history.commits.len());
            is_large = Some(publish.is_large);
        }
        let commit = is_large.map(|is_large| Commit { node: self.node, is_large, began_alone });
        history.commits.extend(commit);
    }

    fn endpoint(&self, tables: &Tables, lane: LaneId) -> LoadedEndpoint<Receiver> {
        let Some(mut endpoint) = tables.endpoint(lane).cloned() else {
            return LoadedEndpoint::Deleted(tenant_of(lane.app));
        };
        plant_bug(tables, &mut endpoint);
        let profile = quick_profile(&endpoint);
        let circuit = profile.circuit_of(&endpoint).map(|(id, _)| id);
        let open_until = circuit.as_ref().and_then(|id| tables.circuits.get(id)?.last()?.1);
        let Self { world, node, crashed, .. } = self.clone();
        let revision = endpoint.revision as usize;
        let transport = SimulatedTransport { world, node, crashed, lane, revision, circuit };
        let receiver = Receiver {
            app_id: "app".parse().unwrap(),
            transformer: None,
            transport: Box::new(transport),
        };
        let target = Target::new(endpoint, tenant_of(lane.app), &profile, receiver);
        let resets = tables.resets_of(lane.app);
        LoadedEndpoint::Known(Arc::new(target), StoredCircuit { open_until, resets })
    }
}

fn failure() -> StoreError {
    StoreError::Unavailable("simulated".into())
}

/// Returns the endpoint's built-in profile, with waits of seconds instead of hours.
fn quick_profile(endpoint: &Endpoint) -> Profile {
    static PROFILES: LazyLock<Profiles> = LazyLock::new(Profiles::built_in);
    let mut profile = Profile::clone(PROFILES.of(endpoint).unwrap());
    profile.retry.delays = RETRY_DELAYS_MS.map(Duration::from_millis).into();
    let open_for = Duration::from_millis(1500);
    profile.breaker = profile.breaker.map(|policy| BreakerPolicy { open_for, ..policy });
    profile
}

fn plant_bug(tables: &Tables, endpoint: &mut Endpoint) {
    let mut versions = tables.versions[&endpoint.lane()].iter().flat_map(|it| &it.endpoint);
    let settings = &mut endpoint.settings;
    match tables.bug {
        Some(Bug::KeepsEndpointsDisabled) if versions.any(|it| !it.settings.is_active()) => {
            settings.status = EndpointStatus::Disabled;
        }
        Some(Bug::DoublesRateLimits) => {
            settings.controls.rate_limit_per_second.iter_mut().for_each(|limit| *limit *= 2);
        }
        Some(Bug::RaisesConcurrencyLimits) => {
            settings.controls.max_concurrency.iter_mut().for_each(|limit| *limit += 1);
        }
        _ => {}
    }
}
