//! From a submission to an event with its routes: endpoints are matched once, here.

use crate::clock;
use crate::service::new_id;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::{Payload, Submission};
use hookpost_core::ids::EventId;
use hookpost_core::profile::Profiles;
use hookpost_store::{App, NewEvent, Route};
use std::sync::Arc;
use tokio::runtime::{Handle, RuntimeFlavor};

/// Reading through a larger body would hold up the other requests of its thread.
const LARGEST_INLINE_BODY: usize = 256 << 10;

/// An event for those of the endpoints that want its type, active or not.
pub fn new_event(
    profiles: &Profiles,
    app: &App,
    given_id: Option<EventId>,
    submission: &Submission<'_>,
    endpoints: &[Endpoint],
) -> NewEvent {
    let (now, id_was_given) = (clock::now(), given_id.is_some());
    let payload = submission.payload(given_id.unwrap_or_else(|| new_id("evt")), &app.id, now);

    NewEvent {
        tenant: app.tenant,
        app: app.key,
        id_was_given,
        routes: routes(profiles, endpoints, &payload),
        payload: Arc::new(payload),
        fingerprint: submission.fingerprint(),
        resource_id: submission.resource_id.as_ref().map(|id| id.to_string().into()),
        created_at: now,
        deliver_at: submission.deliver_at,
        only_endpoint: None,
        arrival: None,
    }
}

pub fn routes(profiles: &Profiles, endpoints: &[Endpoint], payload: &Payload) -> Vec<Route> {
    let wanting = endpoints.iter().filter(|endpoint| endpoint.settings.wants(&payload.event_type));
    wanting.map(|endpoint| route(profiles, endpoint, &payload.body)).collect()
}

fn route(profiles: &Profiles, endpoint: &Endpoint, body: &[u8]) -> Route {
    let filter = endpoint.settings.controls.filter.as_ref();
    Route {
        is_filtered: filter.is_some_and(|filter| !reading(body.len(), || filter.matches(body))),
        ..unfiltered_route(profiles, endpoint)
    }
}

pub fn unfiltered_route(profiles: &Profiles, endpoint: &Endpoint) -> Route {
    Route {
        endpoint: endpoint.key,
        ordering: endpoint.settings.ordering,
        is_disabled: !endpoint.settings.is_active(),
        is_filtered: false,
        hold: profiles.circuit_of(endpoint).map(|(id, policy)| (id, policy.open_for)),
    }
}

/// Does work that reads through this many bytes.
pub fn reading<T>(len: usize, work: impl FnOnce() -> T) -> T {
    if len > LARGEST_INLINE_BODY && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
    {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
