//! Receiving: an inbound webhook is a verified publish.

use super::directory::SourceEntry;
use super::{Service, new_id};
use crate::compression::Compression;
use crate::error::{Code, Error, Result};
use crate::{clock, routing};
use bytes::Bytes;
use hookpost_core::event::{Fingerprint, Inbound, Payload};
use hookpost_core::ids::SourceKey;
use hookpost_core::inbox::{Identity, Outcome, storable};
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_store::{Arrival, NewEvent, Source, SourceRequest, Verdict};
use hookpost_verify::{Received, VerifyError};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use std::borrow::Cow;
use std::sync::Arc;

const MAX_CONTENT_TYPE_LEN: usize = 1024;

/// A request to a source that exists.
pub struct Knock {
    entry: Arc<SourceEntry>,
    headers: HeaderMap,
}

/// Each is answered with 200.
pub enum Receipt {
    /// The JSON to answer with.
    Handshake(String),
    Event {
        duplicate: bool,
    },
}

enum Verified {
    Handshake(String),
    Event(Box<Identity>, Bytes),
}

fn no_source() -> Error {
    Code::NoSource.because("there is no such source; check the URL")
}

impl Knock {
    pub fn source(&self) -> SourceKey {
        self.entry.source.key
    }

    /// Whether the signature is valid, whatever the body holds.
    fn check_signature(&self, raw: &[u8]) -> Result<(), VerifyError> {
        match clock::at_either_time(|now| self.entry.verifier.receive(&self.headers, raw, now)) {
            Ok(_) | Err(VerifyError::Undecryptable) => Ok(()),
            Err(cause) => Err(cause),
        }
    }

    /// `content` is `raw` after decompression.
    fn verify(&self, raw: &[u8], content: &Bytes) -> Result<Verified, VerifyError> {
        let SourceEntry { source: Source { scheme, settings, .. }, verifier } = &*self.entry;
        let receive = |now| verifier.receive_decompressed(&self.headers, raw, content, now);
        let event = match clock::at_either_time(receive)? {
            Received::Handshake { reply } => return Ok(Verified::Handshake(reply)),
            Received::Event(event) => event,
        };
        let identity = Identity::of(&event, *scheme, &settings.pointers);
        if event.bound_event_type.is_some() && event.bound_event_type != identity.sent_type {
            return Err(VerifyError::WrongEventType);
        }
        let body = match event.body {
            Cow::Borrowed(part) => content.slice_ref(part),
            Cow::Owned(decrypted) => decrypted.into(),
        };
        Ok(Verified::Event(Box::new(identity), body))
    }
}

impl Service {
    /// What is decided before the body is read.
    pub async fn knock(
        &self,
        source_id: &str,
        headers: HeaderMap,
        is_secure: bool,
    ) -> Result<Knock> {
        self.directory.confirm().await?;
        let entry = match source_id.parse() {
            Ok(id) => self.directory.source(&id).await?,
            Err(_) => None,
        };
        let knock = entry.map(|entry| Knock { entry, headers });
        if !is_secure {
            let error = Code::NotHttps.because("sources accept only HTTPS");
            let cause = "it didn't come over HTTPS; serve TLS, or name the proxy that does with --trusted-proxy";
            knock.inspect(|knock| self.note_refusal(knock, Outcome::NotHttps, &error, cause));
            return Err(error);
        }
        knock.ok_or_else(no_source)
    }

    /// For a request whose body could not be read.
    pub fn turn_away(&self, knock: &Knock, error: Error) -> Error {
        let outcome = match error.code {
            Code::InboundTooLarge => Outcome::TooLarge,
            Code::Overloaded | Code::Unavailable => Outcome::Unavailable,
            _ => Outcome::Incomplete,
        };
        self.note_refusal(knock, outcome, &error, &error.message);
        error
    }

    /// `decompress` must keep to the limits on a body. It is called only for a valid signature, so
    /// that a stranger's few bytes can't cost much.
    pub async fn receive(
        &self,
        mut knock: Knock,
        raw: Bytes,
        decompress: impl FnOnce(Compression, &[u8]) -> Result<Option<Bytes>>,
    ) -> Result<Receipt> {
        // A secret may have been removed while the body arrived.
        self.directory.confirm().await?;
        knock.entry = self.directory.source(&knock.entry.source.id).await?.ok_or_else(no_source)?;
        let mut content = raw.clone();
        if let Some(compression) = Compression::of(&knock.headers) {
            let signed = routing::reading(raw.len(), || knock.check_signature(&raw));
            signed.map_err(|cause| self.distrust(&knock, &cause))?;
            let decompressed =
                routing::reading(self.limits.inbound_bytes, || decompress(compression, &raw));
            let decompressed = decompressed.map_err(|error| self.turn_away(&knock, error))?;
            // The sender signed it, so it is forwarded either way. Text was never compressed.
            if decompressed.is_some() || str::from_utf8(&raw).is_ok() {
                knock.headers.remove(CONTENT_ENCODING);
            }
            content = decompressed.unwrap_or(content);
        }
        let verified = routing::reading(content.len(), || knock.verify(&raw, &content));
        let (identity, body) = match verified.map_err(|cause| self.distrust(&knock, &cause))? {
            Verified::Handshake(reply) => return Ok(Receipt::Handshake(reply)),
            Verified::Event(identity, body) => (identity, body),
        };
        let verdict = self
            .store_inbound(&knock, &identity, body)
            .await
            .map_err(|error| self.turn_away(&knock, error))?;
        self.note_verdict(&knock.entry.source, &identity, verdict);
        Ok(Receipt::Event {
            duplicate: matches!(verdict, Verdict::SameEvent | Verdict::SameMessage),
        })
    }

    async fn store_inbound(
        &self,
        knock: &Knock,
        identity: &Identity,
        body: Bytes,
    ) -> Result<Verdict> {
        let source = &knock.entry.source;
        let app = self.directory.app(source.tenant, &source.app_id).await?;
        let app = app.filter(|entry| entry.app.key == source.app).ok_or_else(no_source)?;

        let content_type = knock.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let inbound = Inbound {
            source_id: source.id.clone(),
            source_event_id: identity.event_id.clone(),
            content_type: content_type
                .filter(|text| text.len() <= MAX_CONTENT_TYPE_LEN)
                .map(Arc::from),
            headers: SenderHeaders::of(&knock.headers, source.scheme),
        };
        let (event_id, event_type) = (new_id("evt"), identity.event_type());
        let keys = identity.seen_keys(&event_id, source.settings.deduplicate_by_body);
        let payload = Payload { event_id, event_type, body, inbound: Some(inbound) };
        let resource = identity.resource_id.clone().filter(|_| source.settings.skip_stale);
        let event = NewEvent {
            tenant: source.tenant,
            app: source.app,
            routes: routing::routes(&self.profiles, &app.endpoints, &payload),
            payload: Arc::new(payload),
            id_was_given: false,
            // No publish is a repeat of it.
            fingerprint: Fingerprint([0; 16]),
            resource_id: identity.resource_id.clone(),
            created_at: clock::now(),
            deliver_at: None,
            only_endpoint: None,
            arrival: Some(Arrival {
                source: source.key,
                keys,
                age: resource.map(|id| (id, identity.age)),
            }),
        };
        let answer = self.dispatcher.publish(vec![event.into()]).await?;
        Ok(answer.map_err(|_| Error::internal("a generated event id was taken"))?[0].verdict)
    }

    /// The cause is for the operator. The caller gets the same words whatever it was.
    fn distrust(&self, knock: &Knock, cause: &VerifyError) -> Error {
        let forged = Code::BadSignature.because("the signature is missing, wrong or out of date");
        let (outcome, error) = match cause {
            VerifyError::NoSecret => {
                let error = Error::unavailable("this source has no secret yet; try again later");
                (Outcome::NoSecret, Error { code: Code::SourceHasNoSecret, ..error })
            }
            VerifyError::TooOld(_) | VerifyError::TooNew(_) => (Outcome::BadTimestamp, forged),
            _ => (Outcome::BadSignature, forged),
        };
        self.note_refusal(knock, outcome, &error, &cause.to_string());
        error
    }

    fn note_refusal(&self, knock: &Knock, outcome: Outcome, error: &Error, cause: &str) {
        let source = &knock.entry.source;
        let request = SourceRequest {
            received_at: clock::now(),
            source_event_id: source.scheme.claimed_event_id(&knock.headers).map(storable),
            response_status: error.code.status().as_u16(),
            outcome,
            message: cause.into(),
        };
        self.source_notes.note(source.key, |notes| notes.add(request));
    }

    fn note_verdict(&self, source: &Source, identity: &Identity, verdict: Verdict) {
        let is_stored = matches!(verdict, Verdict::New | Verdict::Stale);
        if is_stored && (identity.missed_id || identity.sent_type.is_none()) {
            self.source_notes.note(source.key, |notes| {
                notes.missed_ids += u64::from(identity.missed_id);
                notes.missed_types += u64::from(identity.sent_type.is_none());
            });
        }
        let (outcome, message) = match verdict {
            Verdict::New => return,
            Verdict::Stale => {
                (Outcome::Stale, "its endpoints were sent a newer event of its resource before")
            }
            Verdict::SameEvent if identity.missed_id => {
                (Outcome::Duplicate, "it has no id, and the same body was accepted before")
            }
            Verdict::SameEvent => (Outcome::Duplicate, "its event id was accepted before"),
            Verdict::SameMessage => (
                Outcome::Duplicate,
                "its messageId was accepted before, with the same type, resource and version",
            ),
        };
        let (received_at, source_event_id) = (clock::now(), Some(identity.event_id.clone()));
        let request = SourceRequest {
            received_at,
            source_event_id,
            response_status: 200,
            outcome,
            message: message.into(),
        };
        self.source_notes.note(source.key, |notes| notes.add(request));
    }
}
