//! A request to a source, and its verification.

use bytes::Bytes;
use hookpost_core::event::Inbound;
use hookpost_core::ids::{SourceKey, TenantKey};
use hookpost_core::inbound::{EventIdentity, VerifiedRequest};
use hookpost_core::json;
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_engine::{Cached, ChangesSince, clock};
use hookpost_store::{Change, Source, SourceSecret, StoreError};
use hookpost_verify::{Accepted, Definition, Event, Reply, Request, Verifier, VerifyError};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

const MAX_CONTENT_TYPE_LEN: usize = 1024;
/// For the schemes whose bodies are known to be JSON.
const MAX_DEPTH: usize = 128;
/// Each event of a batch is stored with the request's headers.
const MAX_BATCH_HEADER_BYTES: usize = 16 << 20;

/// A source, with the verifier for its secrets.
pub(crate) struct SourceEntry {
    pub(super) source: Source,
    pub(super) verifier: Verifier,
}

impl SourceEntry {
    pub(super) fn new(source: Source) -> Result<Self, StoreError> {
        let credentials = source.settings.secrets.iter().map(SourceSecret::credential);
        let verifier = Verifier::new(source.settings.scheme.clone(), credentials);
        let verifier = verifier.map_err(|cause| StoreError::Unreadable {
            column: "a source's secrets".into(),
            cause: Some(cause.into()),
        })?;
        Ok(Self { source, verifier })
    }
}

impl Cached for SourceEntry {
    fn tenant(&self) -> Option<TenantKey> {
        Some(self.source.tenant)
    }

    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        let Source { key, app, tenant, .. } = self.source;
        changes.any_of(&[
            Change::Source(key),
            Change::AppDeleted(app),
            Change::TenantDeleted(tenant),
        ])
    }
}

/// Everything about a request but its body.
#[derive(Clone)]
pub struct RequestHead {
    /// Its method.
    pub method: Method,
    /// The whole URL, as the sender knows it. Its query may contain a secret.
    pub url: String,
    /// Its headers.
    pub headers: HeaderMap,
    /// Whether it counts as having come over HTTPS.
    pub is_secure: bool,
    /// The address that it came from, if that is not a trusted proxy's.
    pub untrusted_peer: Option<IpAddr>,
}

impl RequestHead {
    pub(super) fn with_body<'a>(&'a self, body: &'a [u8]) -> Request<'a> {
        Request { method: self.method.as_str(), url: &self.url, headers: &self.headers, body }
    }
}

/// A request to an existing source, whose body has not been verified yet.
pub struct InboundRequest {
    pub(super) entry: Arc<SourceEntry>,
    pub(super) head: RequestHead,
}

pub(super) enum Verified {
    Probe,
    Handshake(Reply),
    /// The request's events, and the response that the sender needs, if it needs a particular one.
    Events(Vec<ReceivedEvent>, Option<Reply>),
}

pub(super) struct ReceivedEvent {
    pub identity: EventIdentity,
    pub metadata: Inbound,
    pub content_type: Option<Arc<str>>,
    pub body: Bytes,
}

impl InboundRequest {
    /// Returns the key of the source that the request was sent to.
    pub fn source(&self) -> SourceKey {
        self.entry.source.key
    }

    /// Returns the key of that source's tenant.
    pub fn tenant(&self) -> TenantKey {
        self.entry.source.tenant
    }

    pub(super) fn has_valid_signature(&self, raw: &[u8]) -> bool {
        self.entry.verifier.check_signature(&self.head.with_body(raw)).is_ok()
    }

    /// Verifies the request and identifies its events. `content` is `raw` after decompression.
    pub(super) fn verify(&self, raw: &[u8], content: &Bytes) -> Result<Verified, VerifyError> {
        let (verifier, request) = (&self.entry.verifier, self.head.with_body(raw));
        let accept = |now| verifier.accept_decompressed(&request, content, now);
        let mut event = match clock::at_either_time(accept)? {
            Accepted::Probe => return Ok(Verified::Probe),
            Accepted::Handshake(reply) => return Ok(Verified::Handshake(reply)),
            Accepted::Event(event) => event,
        };
        let reply = event.reply.take();
        let whole = shared(content, std::mem::take(&mut event.body));
        let event = Event { body: Cow::Borrowed(&whole), ..event };
        let headers = verifier.definition().mask_copies_of_secret(&request);
        let request = Request { headers: &headers, ..request };
        let verified =
            VerifiedRequest { scheme: verifier.definition(), request: &request, event: &event };
        Ok(Verified::Events(self.events(verified, &whole)?, reply))
    }

    fn events(
        &self,
        verified: VerifiedRequest<'_>,
        whole: &Bytes,
    ) -> Result<Vec<ReceivedEvent>, VerifyError> {
        let (VerifiedRequest { scheme, request, event }, source) = (verified, &self.entry.source);
        check_json(scheme, whole)?;
        let sent_type = request.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let sent_type = sent_type.filter(|text| text.len() <= MAX_CONTENT_TYPE_LEN);
        let content_type = event.content_type.or(sent_type).map(Arc::from);
        let headers = SenderHeaders::of(request, scheme);
        let received = |body: Cow<'_, [u8]>| {
            let identity = EventIdentity::of(verified, &body, &source.settings.pointers);
            if event.bound_event_type.is_some() && event.bound_event_type != identity.sent_type {
                return Err(VerifyError::WrongEventType);
            }
            let metadata = Inbound {
                source_id: source.id.clone(),
                source_event_id: identity.event_id.clone(),
                headers: headers.clone(),
            };
            // An event that waits for a retry must not keep its whole batch in memory.
            let is_whole = body.len() == whole.len();
            let body = if is_whole { shared(whole, body) } else { body.into_owned().into() };
            Ok(ReceivedEvent { identity, metadata, content_type: content_type.clone(), body })
        };
        let bodies = scheme.split(whole)?;
        if bodies.len() * (headers.0.len() + sent_type.map_or(0, str::len)) > MAX_BATCH_HEADER_BYTES
        {
            return Err(VerifyError::TooLarge("16 MiB of headers, counted once for each event"));
        }
        bodies.into_iter().map(received).collect()
    }
}

fn check_json(scheme: &Definition, body: &[u8]) -> Result<(), VerifyError> {
    if !scheme.requires_json() && !scheme.sends_batches() {
        return Ok(());
    }
    match json::as_text(body) {
        Some(json) if json::nests_deeper_than(json, MAX_DEPTH) => {
            Err(VerifyError::MalformedBody("its JSON is nested more than 128 levels deep"))
        }
        None if scheme.requires_json() => Err(VerifyError::MalformedBody("it is not JSON")),
        _ => Ok(()),
    }
}

/// Avoids a copy if `body` is borrowed, in which case it must be a part of `whole`.
fn shared(whole: &Bytes, body: Cow<'_, [u8]>) -> Bytes {
    match body {
        Cow::Borrowed(part) => whole.slice_ref(part),
        Cow::Owned(own) => own.into(),
    }
}
