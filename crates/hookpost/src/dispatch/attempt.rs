use super::driver::News;
use crate::egress::{Egress, Reuse};
use hookpost_core::event::Payload;
use hookpost_core::queue::Pending;
use hookpost_core::scheduler::Launch;
use hookpost_store::Store;
use std::sync::Arc;
use std::time::Instant;

/// Signs and sends one delivery, and says how that went.
pub async fn make(launch: Launch, store: &Store, egress: &Egress) -> News {
    let started = Instant::now();
    let Some(payload) = payload(&launch.pending, store).await else {
        return News::Abandoned(launch);
    };
    let target = &launch.target;
    let reuse = if launch.is_probe() { Reuse::Nothing } else { Reuse::IdleConnection };
    let outcome = egress.send(target, reuse, || target.delivery(&payload, launch.started_at)).await;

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
    News::Finished(launch, outcome, started.elapsed())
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
