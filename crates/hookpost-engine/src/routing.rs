//! Turns an event into the form that the queue stores: its body, and the endpoints that get it.
//!
//! Every event passes through [`route`], once. An endpoint that is created or changed later does
//! not affect it.

use crate::blocking::block_if_large;
use crate::clock;
use crate::endpoint_set::{EndpointSet, route_to};
use crate::ids::new_id;
use bytes::Bytes;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::event::{Fingerprint, Inbound, Payload, Submission, Topic};
use hookpost_core::ids::EventId;
use hookpost_core::inbound::EventIdentity;
use hookpost_core::labels::EventLabels;
use hookpost_core::profile::Profiles;
use hookpost_store::{App, InboundOrigin, NewEvent, Source};
use std::sync::Arc;

/// An event for an app.
pub enum Event<'a> {
    /// Published by a client, or by Hookpost as an alert.
    Published {
        /// The publisher's own id, by which a repeat is recognised. It is generated if absent.
        id: Option<EventId>,
        /// What was published.
        submission: &'a Submission<'a>,
    },
    /// For one endpoint alone, whatever its event types and its filter.
    Test {
        /// An endpoint of the app.
        endpoint: &'a Endpoint,
        /// What to send it.
        submission: &'a Submission<'a>,
    },
    /// Received and verified by a source. It is forwarded with its body unchanged.
    Inbound {
        /// A source of the app.
        source: &'a Source,
        /// Its id, type and resource, by which repeated and stale events are recognised.
        identity: &'a EventIdentity,
        /// The sender's headers that are forwarded with it.
        metadata: Inbound,
        /// The `Content-Type` that it came with, in printable ASCII.
        content_type: Option<Arc<str>>,
        /// The body, decompressed and decrypted.
        body: Bytes,
    },
}

impl Event<'_> {
    pub(crate) fn body_len(&self) -> usize {
        match self {
            Self::Published { submission, .. } | Self::Test { submission, .. } => {
                submission.content.field().1.len()
            }
            Self::Inbound { body, .. } => body.len(),
        }
    }
}

/// Matches `event` against the app's endpoints. A disabled endpoint, or one whose filter rejects
/// the event, still gets a route, so that the log has a dropped delivery that can be replayed.
pub fn route(
    profiles: &Profiles,
    app: &App,
    endpoints: &EndpointSet,
    event: Event<'_>,
) -> Arc<NewEvent> {
    let mut new = match event {
        Event::Published { id, submission } => published(app, id, submission),
        Event::Inbound { source, identity, metadata, content_type, body } => {
            let (event_id, event_type) = (new_id("evt"), identity.event_type());
            let payload =
                Payload { event_id, event_type, body, content_type, inbound: Some(metadata) };
            inbound(source, identity, payload)
        }
        Event::Test { endpoint, submission } => {
            return Arc::new(NewEvent {
                routes: vec![route_to(profiles, endpoint)],
                only_endpoint: Some(endpoint.key),
                ..published(app, None, submission)
            });
        }
    };
    let source = new.payload.inbound.as_ref().map(|inbound| &inbound.source_id);
    let topic =
        Topic { event_type: &new.payload.event_type, source, channels: &new.labels.channels };
    new.routes =
        endpoints.routes(topic, &new.payload.body, app.settings.allowed_event_types.as_ref());
    Arc::new(new)
}

fn published(app: &App, id: Option<EventId>, submission: &Submission<'_>) -> NewEvent {
    let (now, id_was_given) = (clock::now(), id.is_some());
    let (_, text) = submission.content.field();
    let (payload, fingerprint) = block_if_large(text.len(), || {
        let id = id.unwrap_or_else(|| new_id("evt"));
        (submission.payload(id, &app.id, now), submission.fingerprint())
    });
    NewEvent {
        tenant: app.tenant,
        app: app.key,
        payload: Arc::new(payload),
        id_was_given,
        fingerprint,
        resource_id: submission.resource_id.as_ref().map(|id| id.to_string().into()),
        message_id: submission.message_id.as_ref().map(|id| id.to_string().into()),
        labels: submission.labels.clone(),
        created_at: now,
        deliver_at: submission.deliver_at,
        routes: Vec::new(),
        only_endpoint: None,
        origin: None,
    }
}

fn inbound(source: &Source, identity: &EventIdentity, payload: Payload) -> NewEvent {
    let keys = identity.dedup_keys(&payload.event_id, source.settings.deduplicate_by_body);
    let resource = identity.resource_id.clone().filter(|_| source.settings.skip_stale);
    NewEvent {
        tenant: source.tenant,
        app: source.app,
        payload: Arc::new(payload),
        id_was_given: false,
        // No published event has this fingerprint, so none is taken for a repeat of this one.
        fingerprint: Fingerprint([0; 16]),
        resource_id: identity.resource_id.clone(),
        message_id: identity.message_id.clone(),
        labels: EventLabels::default(),
        created_at: clock::now(),
        deliver_at: None,
        routes: Vec::new(),
        only_endpoint: None,
        origin: Some(InboundOrigin {
            source: source.key,
            keys,
            age: resource.map(|id| (id, identity.recency)),
        }),
    }
}
