//! An endpoint made ready for sending, and the exact requests that go to it.

use crate::breaker::CircuitId;
use crate::endpoint::Endpoint;
use crate::event::Payload;
use crate::ids::{AppId, EventId, ProfileName, TenantKey};
use crate::profile::{Profile, Profiles};
use crate::time::Timestamp;
use crate::url_secrets::UrlSecrets;
use bytes::Bytes;
use hookpost_verify::{Keyring, SecretError};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub const JSON_CONTENT_TYPE: &str = "application/json; charset=UTF-8";
const AGENT: &str = concat!("hookpost/", env!("CARGO_PKG_VERSION"));
const VERIFICATION_TYPE: &str = "url_verification";

#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("its profile, {0}, is not defined")]
    UnknownProfile(ProfileName),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("its URL or a header is not fit for HTTP: {0}")]
    Http(#[from] http::Error),
}

pub struct Target {
    pub endpoint: Endpoint,
    pub tenant: TenantKey,
    pub app_id: AppId,
    pub profile: Arc<Profile>,
    pub circuit: Option<CircuitId>,
    pub url_secrets: UrlSecrets,
    /// Set once the endpoint may have changed, for an attempt that has not sent anything yet.
    pub outdated: AtomicBool,
    uri: Uri,
    /// The headers that every request has.
    headers: HeaderMap,
    keyring: Keyring,
    /// The new and the old secret, and until when both sign.
    overlap: Option<(Keyring, Timestamp)>,
}

impl Target {
    pub fn new(
        endpoint: Endpoint,
        tenant: TenantKey,
        app_id: AppId,
        profiles: &Profiles,
    ) -> Result<Self, TargetError> {
        let settings = &endpoint.settings;
        let profile = profiles.find(settings.profile.as_str()).cloned();
        let profile =
            profile.ok_or_else(|| TargetError::UnknownProfile(settings.profile.clone()))?;
        let mut request = Request::post(settings.url.request_target())
            .header(HOST, settings.url.authority())
            .header(USER_AGENT, HeaderValue::from_static(AGENT))
            .header(CONTENT_TYPE, HeaderValue::from_static(JSON_CONTENT_TYPE));
        if let Some(credentials) = settings.url.basic_auth() {
            request = request.header(AUTHORIZATION, credentials.expose());
        }
        for (name, value) in settings.headers.iter() {
            request = request.header(name, value.expose());
        }
        let (head, ()) = request.body(())?.into_parts();

        let secret = settings.secret.expose();
        let overlap = match &settings.previous_secret {
            Some((old, until)) => {
                Some((Keyring::new(profile.scheme, [secret, old.expose()])?, *until))
            }
            None => None,
        };
        Ok(Self {
            keyring: Keyring::new(profile.scheme, [secret])?,
            overlap,
            outdated: AtomicBool::new(false),
            uri: head.uri,
            headers: head.headers,
            circuit: profiles.circuit_of(&endpoint).map(|(id, _)| id),
            url_secrets: UrlSecrets::of(&settings.url),
            endpoint,
            tenant,
            app_id,
            profile,
        })
    }

    /// One attempt's request, signed for `now`.
    pub fn delivery(&self, payload: &Payload, now: Timestamp) -> Request<Bytes> {
        let event_type = payload.event_type.as_str();
        let mut request = self.signed(&payload.event_id, event_type, payload.body.clone(), now);
        if let Some(inbound) = &payload.inbound {
            request.headers_mut().remove(CONTENT_TYPE);
            let headers = [
                (CONTENT_TYPE, inbound.content_type.as_deref()),
                (HeaderName::from_static("hookpost-source-id"), Some(inbound.source_id.as_str())),
                (
                    HeaderName::from_static("hookpost-source-event-id"),
                    Some(&*inbound.source_event_id),
                ),
                (HeaderName::from_static("hookpost-event-type"), Some(event_type)),
            ];
            let present =
                headers.into_iter().filter_map(|(name, value)| Some((name, value?.parse().ok()?)));
            request.headers_mut().extend(present);
            inbound.headers.add_to(request.headers_mut());
        }
        request
    }

    /// The URL verification request. `challenge` is a UUID, and stands in for the event id.
    pub fn verification(&self, challenge: &EventId, now: Timestamp) -> Request<Bytes> {
        let body = format!(r#"{{"type":"{VERIFICATION_TYPE}","challenge":"{challenge}"}}"#).into();
        if self.profile.signs_verification {
            self.signed(challenge, VERIFICATION_TYPE, body, now)
        } else {
            self.unsigned(body)
        }
    }

    fn unsigned(&self, body: Bytes) -> Request<Bytes> {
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
    ) -> Request<Bytes> {
        let keyring = match &self.overlap {
            Some((both, until)) if now < *until => both,
            _ => &self.keyring,
        };
        let signature = keyring.sign(id.as_str(), &body, now.into());
        let names = &self.profile.headers;
        let headers = [
            names.app_id.as_deref().zip(Some(self.app_id.as_str())),
            names.event_id.as_deref().zip(Some(id.as_str())),
            names.event_type.as_deref().zip(Some(event_type)),
            names.timestamp.as_deref().zip(signature.timestamp.as_deref()),
            Some((names.signature.as_str(), signature.value.as_str())),
        ];
        let mut request = self.unsigned(body);
        for (name, value) in headers.into_iter().flatten() {
            request.headers_mut().insert(
                name.parse::<HeaderName>().expect("a profile's header names are valid"),
                value.parse().expect("ids and signatures are printable ASCII"),
            );
        }
        request
    }
}
