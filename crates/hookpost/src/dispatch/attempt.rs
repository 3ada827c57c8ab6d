use super::driver::Tenure;
use crate::egress::Reuse;
use crate::metrics::{Counted, METRICS};
use hookpost_core::delivery::Outcome;
use hookpost_core::event::Payload;
use hookpost_core::queue::Pending;
use hookpost_core::scheduler::Launch;
use hookpost_store::Store;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Signs and sends one delivery. It has no result if the process stalled past `begin_by`, if its
/// body can't be read before its endpoint changes, or if the lease lapses. It calls `sending` as
/// the request goes on the wire.
pub async fn make(
    launch: &Launch,
    tenure: &Tenure,
    begin_by: Option<Instant>,
    sending: &impl Fn(),
) -> Option<(Outcome, Duration)> {
    let began = Instant::now();
    if begin_by.is_some_and(|deadline| began >= deadline) {
        return None;
    }
    let _in_flight = Counted::among(&METRICS.attempts_in_flight);
    let outcome = tenure.lapsed.run_until_cancelled(send(launch, tenure, sending)).await??;
    Some((outcome, began.elapsed()))
}

async fn send(launch: &Launch, tenure: &Tenure, sending: &impl Fn()) -> Option<Outcome> {
    let (target, payload) = (&launch.target, payload(&launch.pending, &tenure.store).await?);
    if launch.pending.payload.is_none() && target.outdated.load(Relaxed) {
        return None;
    }
    let reuse = if launch.is_probe() { Reuse::Nothing } else { Reuse::IdleConnection };
    let request = || {
        sending();
        target.delivery(&payload, launch.started_at)
    };
    let outcome = tenure.egress.send(target, reuse, request).await;

    // URLs, headers and replies can hold secrets, so only ids and the kind of failure are logged.
    if !outcome.as_ref().is_ok_and(|reply| reply.is_success()) {
        tracing::info!(
            app = %target.app_id,
            endpoint = %target.endpoint.id,
            event = %payload.event_id,
            number = launch.pending.attempt_count + 1,
            status = outcome.as_ref().ok().map(|reply| reply.status),
            error = outcome.as_ref().err().map(|error| error.kind.as_str()),
            "an attempt failed"
        );
    }
    Some(outcome)
}

async fn payload(pending: &Pending, store: &Store) -> Option<Arc<Payload>> {
    if pending.payload.is_some() {
        return pending.payload.clone();
    }
    let events = [pending.event];
    let found = Box::pin(store.payloads(&events)).await;
    found
        .inspect_err(|error| tracing::error!(%error, "a body can't be read"))
        .ok()?
        .remove(&pending.event)
}
