//! Builds and signs the HTTP requests that are sent to an endpoint.
//!
//! Receivers can depend on the exact bytes of a request, so the headers keep their values and
//! their order. Everything that is the same for all of an endpoint's requests is prepared once, in
//! a [`RequestTemplate`].

use crate::callback_url::CallbackUrl;
use crate::delivery::{AttemptError, ErrorKind};
use crate::endpoint::EndpointSettings;
use crate::event::Payload;
use crate::headers::{AGENT, JSON_CONTENT_TYPE};
use crate::ids::{AppId, EventId};
use crate::signing::{ProfileHeaders, Signing};
use crate::time::Timestamp;
use crate::transformation::Transformed;
use bytes::Bytes;
use hookpost_verify::{Keyring, SecretError};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use std::collections::BTreeSet;

const VERIFICATION_TYPE: &str = "url_verification";
const SOURCE_ID: HeaderName = HeaderName::from_static("hookpost-source-id");
const SOURCE_EVENT_ID: HeaderName = HeaderName::from_static("hookpost-source-event-id");
const EVENT_TYPE: HeaderName = HeaderName::from_static("hookpost-event-type");

/// Why no request can be built from an endpoint's settings.
#[derive(Debug, thiserror::Error)]
pub enum TemplateError {
    /// A secret is not valid for the profile's signature scheme.
    #[error(transparent)]
    Secret(#[from] SecretError),
    /// The URL or a header contains something that HTTP doesn't allow.
    #[error("its URL or one of its headers is not valid in an HTTP request")]
    Http(#[from] http::Error),
}

/// The parts that all requests to one endpoint share: the path and query, the fixed headers and
/// the signing keys. Build a new one whenever the endpoint changes.
pub struct RequestTemplate {
    uri: Uri,
    /// The headers that every request has.
    headers: HeaderMap,
    app_id: AppId,
    names: HeaderNames,
    signs_verification: bool,
    keyring: Keyring,
    /// After rotations: the secrets that sign until each time, earliest first.
    overlaps: Vec<(Keyring, Timestamp)>,
}

/// A profile's header names, parsed.
struct HeaderNames {
    app_id: Option<HeaderName>,
    event_id: Option<HeaderName>,
    event_type: Option<HeaderName>,
    timestamp: Option<HeaderName>,
    signature: HeaderName,
}

impl HeaderNames {
    fn parse(names: &ProfileHeaders) -> Result<Self, http::Error> {
        let optional = |name: &Option<String>| name.as_deref().map(str::parse).transpose();
        Ok(Self {
            app_id: optional(&names.app_id)?,
            event_id: optional(&names.event_id)?,
            event_type: optional(&names.event_type)?,
            timestamp: optional(&names.timestamp)?,
            signature: names.signature.parse()?,
        })
    }
}

impl RequestTemplate {
    /// Prepares the requests of an endpoint of the app `app_id`. Those of a pull endpoint have no
    /// host.
    pub fn new(
        settings: &EndpointSettings,
        app_id: AppId,
        signing: &Signing,
    ) -> Result<Self, TemplateError> {
        let request = match settings.url() {
            Some(url) => Request::post(url.request_target()).header(HOST, url.authority()),
            None => Request::builder(),
        };
        let mut request = request
            .header(USER_AGENT, HeaderValue::from_static(AGENT))
            .header(CONTENT_TYPE, HeaderValue::from_static(JSON_CONTENT_TYPE));
        if let Some(credentials) = settings.url().and_then(CallbackUrl::basic_auth) {
            request = request.header(AUTHORIZATION, credentials.expose());
        }
        for (name, value) in settings.headers.iter() {
            request = request.header(name, value.expose());
        }
        let (head, ()) = request.body(())?.into_parts();

        let secret = settings.secret.expose();
        let previous = &settings.previous_secrets;
        let overlap_until = |end: Timestamp| {
            let old =
                previous.iter().filter(|(_, until)| *until >= end).map(|(old, _)| old.expose());
            Ok((Keyring::new(signing.scheme, [secret].into_iter().chain(old))?, end))
        };
        let ends = BTreeSet::from_iter(previous.iter().map(|(_, until)| *until));
        let overlaps = ends.into_iter().map(overlap_until).collect::<Result<_, SecretError>>()?;
        Ok(Self {
            uri: head.uri,
            headers: head.headers,
            app_id,
            names: HeaderNames::parse(&signing.headers)?,
            signs_verification: signing.signs_verification,
            keyring: Keyring::new(signing.scheme, [secret])?,
            overlaps,
        })
    }

    /// Returns the id of the endpoint's app.
    pub fn app_id(&self) -> &AppId {
        &self.app_id
    }

    /// Builds the request of one attempt, signed with the time `now`. An inbound event keeps its
    /// content type and its sender's headers, and has headers that name its source. If the event was
    /// `transformed`, that result is what is signed.
    ///
    /// It fails, with [`ErrorKind::Protocol`], if an id or a signature can't be a header value.
    pub fn delivery(
        &self,
        payload: &Payload,
        transformed: Option<&Transformed>,
        now: Timestamp,
    ) -> Result<Request<Bytes>, AttemptError> {
        let event_type = payload.event_type.as_str();
        let body = transformed.map_or(&payload.body, |transformed| &transformed.body).clone();
        let mut request = self.signed(&payload.event_id, event_type, body, now)?;
        if let Some(inbound) = &payload.inbound {
            request.headers_mut().remove(CONTENT_TYPE);
            let headers = [
                (CONTENT_TYPE, payload.content_type.as_deref()),
                (SOURCE_ID, Some(inbound.source_id.as_str())),
                (SOURCE_EVENT_ID, Some(&*inbound.source_event_id)),
                (EVENT_TYPE, Some(event_type)),
            ];
            let present =
                headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().ok()?)));
            request.headers_mut().extend(present);
            inbound.headers.add_to(request.headers_mut());
        } else if let Some(value) = payload.content_type.as_ref().and_then(|it| it.parse().ok()) {
            request.headers_mut().insert(CONTENT_TYPE, value);
        }
        transformed.inspect(|transformed| transformed.apply_to(request.headers_mut()));
        Ok(request)
    }

    /// Builds the URL verification request. `challenge` is a UUID. If the profile signs the
    /// request, the challenge is used as the event id. It fails as [`Self::delivery`] does.
    pub fn verification(
        &self,
        challenge: &EventId,
        now: Timestamp,
    ) -> Result<Request<Bytes>, AttemptError> {
        let body = format!(r#"{{"type":"{VERIFICATION_TYPE}","challenge":"{challenge}"}}"#).into();
        if self.signs_verification {
            self.signed(challenge, VERIFICATION_TYPE, body, now)
        } else {
            Ok(self.unsigned(body))
        }
    }

    fn unsigned(&self, body: Bytes) -> Request<Bytes> {
        /// `Content-Length`, and the five that a profile can have.
        const ADDED_HEADERS: usize = 6;
        let mut headers = HeaderMap::with_capacity(self.headers.len() + ADDED_HEADERS);
        headers.extend(self.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        headers.insert(CONTENT_LENGTH, body.len().into());
        let mut request = Request::new(body);
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = headers;
        request
    }

    fn signed(
        &self,
        id: &EventId,
        event_type: &str,
        body: Bytes,
        now: Timestamp,
    ) -> Result<Request<Bytes>, AttemptError> {
        let overlap = self.overlaps.iter().find(|(_, until)| now < *until);
        let keyring = overlap.map_or(&self.keyring, |(keyring, _)| keyring);
        let signature = keyring.sign(id.as_str(), &body, now.into());
        let names = &self.names;
        let headers = [
            names.app_id.as_ref().zip(Some(self.app_id.as_str())),
            names.event_id.as_ref().zip(Some(id.as_str())),
            names.event_type.as_ref().zip(Some(event_type)),
            names.timestamp.as_ref().zip(signature.timestamp.as_deref()),
            Some((&names.signature, signature.value.as_str())),
        ];
        let mut request = self.unsigned(body);
        for (name, value) in headers.into_iter().flatten() {
            let value = value.parse().map_err(|_| {
                let message = format!("the value of the {name} header is not valid in HTTP");
                AttemptError::new(ErrorKind::Protocol, message)
            })?;
            request.headers_mut().insert(name, value);
        }
        Ok(request)
    }
}
