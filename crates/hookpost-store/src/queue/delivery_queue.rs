//! Commits the writer's batches, and loads what the scheduler asks for.

use super::lanes;
use crate::backend::{Connections, QueueBackend, Writers};
use crate::batch::loaded::PayloadRow;
use crate::batch::rows::DeliveryRow;
use crate::batch::{CommittedBatch, WriteBatch};
use crate::catalog::endpoint_rows::EndpointReader;
use crate::catalog::{App, CircuitStates, apps};
use crate::error::{Result, StoreError};
use crate::throttle::BulkThrottle;
use hookpost_core::Causes;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::Payload;
use hookpost_core::ids::{EventKey, LaneId, TenantKey};
use hookpost_core::queue::{NewDelivery, PendingDelivery, Window, WindowRequest};
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// The current state of a lane's endpoint.
pub enum LaneEndpoint {
    /// The endpoint and its app exist.
    Live {
        /// The endpoint's app.
        app: App,
        /// The endpoint, with its credentials decrypted.
        endpoint: Box<Endpoint>,
        /// The circuits that are not closed, including those of the app.
        circuits: CircuitStates,
    },
    /// This tenant's endpoint has been deleted.
    Deleted(TenantKey),
    /// The endpoint's app has been deleted.
    AppDeleted,
    /// The endpoint's deliveries are being regrouped, and must stay in the store until then.
    Regrouping,
    /// The endpoint's row is damaged, or can't be decrypted.
    Unreadable(Arc<StoreError>),
}

/// The part of the store that every event passes through.
#[derive(Clone)]
pub struct Queue {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) backend: Arc<dyn QueueBackend>,
    pub(crate) endpoints: EndpointReader,
    pub(crate) throttle: BulkThrottle,
}

impl Queue {
    /// Returns how many commits can run at once.
    pub fn writers(&self) -> Writers {
        self.backend.writers()
    }

    /// Writes the batch. Its events take effect together or not at all, and so do its results. An
    /// empty batch checks that commits work.
    ///
    /// If it is unknown whether a commit succeeded, its results can safely be committed again. In a
    /// cluster, a scheduler's results for shards that this node doesn't own are ignored.
    pub async fn commit(&self, batch: &WriteBatch) -> Result<CommittedBatch> {
        if !batch.publishes.is_empty() {
            self.throttle.record_publish();
        }
        let mut plan = self.backend.commit_batch(batch).await?;
        let mut deliveries = Vec::with_capacity(plan.deliveries.len());
        if !plan.new_heads.is_empty() {
            let tenants = batch.tenants();
            let payloads: HashMap<_, _> =
                plan.events.iter().map(|row| (row.key, &row.event.payload)).collect();
            for (lane, mut pending) in plan.new_heads.drain(..) {
                pending.payload =
                    payloads.get(&pending.event).copied().cloned().or(pending.payload);
                deliveries.push(NewDelivery { tenant: tenants[&lane.app], lane, pending });
            }
        }
        let dropped_count = plan.deliveries.iter().filter(|row| row.drop_reason.is_some()).count();
        let is_ready = |row: &DeliveryRow| row.group.is_none() && row.drop_reason.is_none();
        for DeliveryRow { tenant, lane, pending, .. } in
            plan.deliveries.into_iter().filter(is_ready)
        {
            deliveries.push(NewDelivery { tenant, lane, pending });
        }
        Ok(CommittedBatch {
            publish_results: plan.publish_results,
            deliveries,
            stale_results: plan.stale_results,
            dropped_count,
        })
    }

    /// Writes the deliveries that an interrupted commit has left out. Call it before
    /// [`Self::pending_lanes`]. It is cheap if there are none.
    pub async fn finish_interrupted_commits(&self) -> Result<()> {
        self.backend.finish_interrupted_commits().await
    }

    /// Returns each lane that has a delivery to load, and when it next needs attention. The cost
    /// depends on the number of such lanes, and not on the length of their backlogs.
    pub async fn pending_lanes(&self) -> Result<Vec<(LaneId, Timestamp)>> {
        lanes::pending(&mut self.db.read().await?).await
    }

    /// Returns the endpoint of each lane, in order, even if a lane is listed twice.
    ///
    /// Its reads don't share a snapshot. That is safe because the scheduler is told of any change
    /// that happens between them, and then asks again.
    pub async fn lane_endpoints(&self, lanes: &[LaneId]) -> Result<Vec<LaneEndpoint>> {
        let app_keys = || lanes.iter().map(|lane| lane.app);
        let mut session = self.db.read_urgently().await?;
        let conditions = sql!("AND key IN").list(app_keys());
        let apps = apps::find(&mut session, conditions).await?;
        let apps: HashMap<_, _> = apps.into_iter().map(|app| (app.key, app)).collect();
        let circuits = CircuitStates::read(&mut session, app_keys()).await?;
        let keys = lanes.iter().map(|lane| lane.endpoint);
        let endpoints = self.endpoints.by_key(&mut session, keys).await?;
        let endpoints: HashMap<_, _> =
            endpoints.into_iter().map(|(key, read)| (key, read.map_err(Arc::new))).collect();

        let state = |lane: &LaneId| match (apps.get(&lane.app), endpoints.get(&lane.endpoint)) {
            (None, _) => LaneEndpoint::AppDeleted,
            (Some(app), None) => LaneEndpoint::Deleted(app.tenant),
            (_, Some(Err(error))) => LaneEndpoint::Unreadable(error.clone()),
            (_, Some(Ok(endpoint))) if endpoint.is_regrouping => LaneEndpoint::Regrouping,
            (Some(app), Some(Ok(endpoint))) => LaneEndpoint::Live {
                app: app.clone(),
                endpoint: Box::new(endpoint.clone()),
                circuits: circuits.clone(),
            },
        };
        Ok(lanes.iter().map(state).collect())
    }

    /// Returns one window for each request, in order. Deliveries with small bodies come with their
    /// payloads, up to a limit for the whole call.
    pub async fn windows(&self, requests: &[WindowRequest]) -> Result<Vec<Window>> {
        let earliest = self.backend.earliest_pending(requests).await?;
        let window = |(request, mut due): (&WindowRequest, Vec<PendingDelivery>)| {
            let count =
                due.partition_point(|pending| pending.due_at <= request.due_by).min(request.limit);
            let next = due.get(count).map(PendingDelivery::cursor);
            due.truncate(count);
            Window { due, next }
        };
        Ok(requests.iter().zip(earliest).map(window).collect())
    }

    /// Returns the payloads of those of the events that are still stored. One that is damaged is
    /// logged and left out, so that it doesn't keep the others from being sent.
    pub async fn payloads(&self, events: Vec<EventKey>) -> Result<HashMap<EventKey, Arc<Payload>>> {
        let read = |row: Result<PayloadRow>| {
            let payload = row.and_then(|row| Ok((row.key, row.into_payload()?)));
            let log = |error: &StoreError| {
                tracing::error!(error = %Causes(error), "can't read an event's body");
            };
            payload.inspect_err(log).ok()
        };
        Ok(self.backend.payloads(events).await?.into_iter().filter_map(read).collect())
    }
}
