//! The transport to the simulated receivers, which records every request in the history.

use super::bugs::Bug;
use super::environment::{chance, millis, now};
use super::history::{Answer, NodeId, Request};
use super::world::World;
use crate::transport::{Delivery, Report, Transport};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::{AttemptError, ErrorKind, Outcome};
use hookpost_core::ids::LaneId;
use hookpost_core::time::Timestamp;
use std::future::pending;
use std::time::Duration;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

pub struct SimulatedTransport {
    pub world: World,
    pub node: NodeId,
    /// Attempts are tasks of their own, which outlive the simulated crash of their node.
    pub crashed: CancellationToken,
    pub lane: LaneId,
    pub revision: usize,
    pub circuit: Option<CircuitId>,
}

/// Dropping it ends the request, whether or not that was answered.
struct OpenRequest<'a> {
    transport: &'a SimulatedTransport,
    /// Its position in the history.
    index: usize,
}

impl Transport for SimulatedTransport {
    fn send<'a>(&'a self, delivery: Delivery<'a>) -> BoxFuture<'a, Report> {
        Box::pin(async move {
            tokio::select! {
                biased;
                () = self.crashed.cancelled() => {}
                report = self.exchange(delivery) => return report,
            }
            pending().await
        })
    }

    fn verify(&self) -> BoxFuture<'_, Report> {
        unreachable!("the dispatch tasks verify no endpoint")
    }
}

impl SimulatedTransport {
    async fn exchange(&self, delivery: Delivery<'_>) -> Report {
        let bug = self.world.bug;
        let request = self.open(&delivery);
        let _copy =
            (delivery.is_probe && bug == Some(Bug::SendsProbesTwice)).then(|| self.open(&delivery));
        let behaviour = self.world.lock().behaviours.get(&self.lane).copied();
        let (outcome, longest_ms) = behaviour.unwrap_or((Outcome::Delivered, 4));
        let delay = millis(longest_ms / 4..=longest_ms);
        if chance(0.03) {
            // It needs a new connection.
            sleep(millis(1..=700)).await;
        }
        (delivery.on_send)();
        self.world.lock().history.requests[request.index].sent_at = Some(now());
        sleep(delay).await;
        if bug == Some(Bug::NeverTimesOut) && delay > Duration::from_secs(1) {
            pending::<()>().await;
        }

        let history = &mut self.world.lock().history;
        history.requests[request.index].answer = Some(Answer { outcome, place: history.answers });
        history.answers += 1;
        let is_hidden = bug == Some(Bug::ReportsFailureAsSuccess);
        let outcome = if is_hidden { Outcome::Delivered } else { outcome };
        let has_failed = outcome != Outcome::Delivered;
        Report {
            headers: None,
            outcome,
            response_status: None,
            response_body: Some(Bytes::copy_from_slice(&request.index.to_le_bytes())),
            error: has_failed.then(|| AttemptError::new(ErrorKind::Status, "simulated")),
        }
    }

    fn open(&self, delivery: &Delivery<'_>) -> OpenRequest<'_> {
        let state = &mut *self.world.lock();
        let key = state.tables.delivery_of[&(self.lane, delivery.payload.event_id.clone())];
        let stored = state.tables.rows[&key].clone();
        let is_from_owner = state.owns(self.node, self.lane.app);
        state.history.requests.push(Request {
            node: self.node,
            number: stored.pending.attempt_count + 1,
            stored,
            revision: self.revision,
            circuit: self.circuit.clone(),
            started_at: delivery.started_at,
            began_at: now(),
            sent_at: None,
            ended_at: Timestamp(i64::MAX),
            answer: None,
            is_from_owner,
        });
        OpenRequest { transport: self, index: state.history.requests.len() - 1 }
    }
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        let SimulatedTransport { world, node, lane, .. } = self.transport;
        let state = &mut *world.lock();
        let is_from_owner = state.owns(*node, lane.app);
        // The history has been taken by the time that the runtime drops its last tasks.
        if let Some(request) = state.history.requests.get_mut(self.index) {
            request.is_from_owner &= is_from_owner;
            request.ended_at = now();
        }
    }
}
