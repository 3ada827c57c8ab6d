//! Signs a delivery, posts it, and turns the response into an outcome.

use super::client::{HttpClient, Reuse};
use super::destination::Destination;
use super::tokens::{TokenCache, TokenSource};
use crate::clock;
use crate::transport::interface::{Delivery, Report, Transport};
use bytes::Bytes;
use futures_util::future::BoxFuture;
use hookpost_core::attempt_headers::{self, AttemptFacts, PackedHeaders};
use hookpost_core::delivery::{AttemptError, ErrorKind};
use hookpost_core::delivery_method::PushSettings;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::headers::CustomHeaders;
use hookpost_core::ids::AppId;
use hookpost_core::profile::Profile;
use hookpost_core::request::{RequestTemplate, TemplateError};
use hookpost_core::response::Reply;
use hookpost_core::secret::Secret;
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::{Preset, Transformation};
use hookpost_core::url_secrets::UrlSecrets;
use http::HeaderMap;
use http::Request;
use http::header::AUTHORIZATION;
use std::sync::Arc;

/// Builds a request that is signed with the given time.
type Build<'a> = &'a (dyn Fn(Timestamp) -> Result<Request<Bytes>, AttemptError> + Sync);
type OnSend<'a> = &'a (dyn Fn() + Sync);

pub struct HttpPush {
    client: Arc<HttpClient>,
    destination: Destination,
    template: RequestTemplate,
    profile: Arc<Profile>,
    custom_headers: CustomHeaders,
    /// The secrets in its URL and in its headers.
    url_secrets: UrlSecrets,
    tokens: Option<Arc<TokenSource>>,
    /// The chat service at the URL, and the secret for its own signature.
    preset: Option<(Preset, Option<Secret>)>,
}

impl HttpPush {
    pub fn new(
        client: Arc<HttpClient>,
        tokens: &TokenCache,
        app_id: &AppId,
        (endpoint, push): (&Endpoint, &PushSettings),
        profile: &Arc<Profile>,
    ) -> Result<Self, TemplateError> {
        let destination = Destination::new(push, endpoint.settings.internal, profile);
        let tokens = push
            .auth
            .as_ref()
            .map(|auth| tokens.source(endpoint.key, auth, destination.for_tokens(&auth.token_url)));
        let basic = push.url.basic_auth();
        let headers =
            endpoint.settings.headers.iter().chain(basic.iter().map(|it| ("authorization", it)));
        let credentials =
            attempt_headers::credentials_in(headers.map(|(name, value)| (name, value.expose())));
        Ok(Self {
            client,
            destination,
            template: RequestTemplate::new(&endpoint.settings, app_id.clone(), &profile.signing)?,
            profile: profile.clone(),
            custom_headers: endpoint.settings.headers.clone(),
            url_secrets: UrlSecrets::of(&push.url).and(credentials),
            tokens,
            preset: match &endpoint.settings.transformation {
                Some(Transformation::Preset(preset, secret)) => Some((*preset, secret.clone())),
                _ => None,
            },
        })
    }

    fn build(
        &self,
        delivery: &Delivery<'_>,
        now: Timestamp,
    ) -> Result<Request<Bytes>, AttemptError> {
        let Some(((preset, secret), message)) = self.preset.as_ref().zip(delivery.transformed)
        else {
            return self.template.delivery(delivery.payload, delivery.transformed, now);
        };
        let mut message = message.clone();
        preset.sign_body(&mut message, secret.as_ref(), now);
        let mut request = self.template.delivery(delivery.payload, Some(&message), now)?;
        if let Some(target) =
            preset.target(self.destination.url.request_target(), secret.as_ref(), now)
        {
            *request.uri_mut() = target.parse().map_err(|_| {
                AttemptError::new(ErrorKind::Protocol, "the signed URL is not valid in HTTP")
            })?;
        }
        Ok(request)
    }

    /// Returns the reply with the endpoint's secrets masked, and leaves the headers of the last
    /// request in `sent`.
    async fn post(
        &self,
        build: Build<'_>,
        (reuse, started_at): (Reuse, Timestamp),
        on_send: OnSend<'_>,
        sent: &mut Option<HeaderMap>,
    ) -> Result<Reply, AttemptError> {
        if let Some(tokens) = &self.tokens {
            // Boxed, so that it doesn't enlarge the attempts of other endpoints.
            return Box::pin(self.post_with_token(tokens, build, reuse, on_send, sent)).await;
        }
        let reply = self.exchange(build(started_at)?, reuse, on_send, sent).await?;
        Ok(match self.preset_signature(started_at) {
            Some(signature) => self.url_secrets.and([signature]).mask_reply(reply),
            None => self.url_secrets.mask_reply(reply),
        })
    }

    async fn exchange(
        &self,
        request: Request<Bytes>,
        reuse: Reuse,
        on_send: OnSend<'_>,
        sent: &mut Option<HeaderMap>,
    ) -> Result<Reply, AttemptError> {
        let reply = self.client.send(&self.destination, reuse, &request, on_send).await;
        *sent = Some(request.into_parts().0.headers);
        reply
    }

    fn headers_for_log(
        &self,
        delivery: &Delivery<'_>,
        mut sent: HeaderMap,
        reply: Option<&Reply>,
    ) -> PackedHeaders {
        let (payload, no_headers) = (delivery.payload, SenderHeaders::default());
        let facts = AttemptFacts {
            authority: self.destination.url.authority(),
            app_id: self.template.app_id().as_str(),
            event_id: payload.event_id.as_str(),
            event_type: payload.event_type.as_str(),
            source_event_id: payload.inbound.as_ref().map_or("", |it| &it.source_event_id),
            sender_headers: payload.inbound.as_ref().map_or(&no_headers, |it| &it.headers),
            started_at: delivery.started_at,
        };
        attempt_headers::mask_request(&mut sent, &self.custom_headers, delivery.transformed);
        let response = reply
            .map(|reply| attempt_headers::response_headers(&reply.headers, &self.custom_headers));
        PackedHeaders::new(&facts, (&sent, self.destination.origin.title_case), response)
    }

    fn preset_signature(&self, now: Timestamp) -> Option<Secret> {
        let (preset, secret) = self.preset.as_ref()?;
        preset.signature(secret.as_ref(), now)
    }

    /// After a 401, it tries once more with a new token.
    async fn post_with_token(
        &self,
        tokens: &TokenSource,
        build: Build<'_>,
        reuse: Reuse,
        on_send: OnSend<'_>,
        sent: &mut Option<HeaderMap>,
    ) -> Result<Reply, AttemptError> {
        let (mut used, mut is_last_try) = (Vec::new(), false);
        loop {
            let token = tokens.token(&self.client).await?;
            let now = clock::now();
            let mut request = build(now)?;
            request.headers_mut().insert(AUTHORIZATION, token.header.clone());
            let reply = self.exchange(request, reuse, on_send, sent).await?;
            used.push(token.secret.clone());
            used.extend(self.preset_signature(now));
            if reply.status != 401 || std::mem::replace(&mut is_last_try, true) {
                return Ok(self.url_secrets.and(used).mask_reply(reply));
            }
            tokens.reject(&token);
        }
    }

    fn report(&self, result: Result<Reply, AttemptError>) -> Report {
        let reply = match result {
            Ok(reply) => reply,
            Err(error) => return Report::failure(error),
        };
        let refusal = self.preset.as_ref().and_then(|(preset, _)| preset.error_in(&reply));
        let (meaning, error) = match &refusal {
            Some(refusal) => {
                (&refusal.meaning, Some(AttemptError::new(ErrorKind::Status, &refusal.message)))
            }
            None => (&reply, reply.error()),
        };
        let outcome = self.profile.http.classify(meaning, clock::now());
        Report {
            outcome,
            error,
            response_status: Some(reply.status),
            response_body: Some(reply.body),
            headers: None,
        }
    }
}

impl Transport for HttpPush {
    fn send<'a>(&'a self, delivery: Delivery<'a>) -> BoxFuture<'a, Report> {
        Box::pin(async move {
            let reuse = if delivery.is_probe { Reuse::Never } else { Reuse::IdleConnection };
            let build = |now| self.build(&delivery, now);
            let mut sent = None;
            let mut result =
                self.post(&build, (reuse, delivery.started_at), delivery.on_send, &mut sent).await;
            if let Some(transformed) = delivery.transformed {
                let credentials =
                    self.url_secrets.and(attempt_headers::credentials_in(transformed.headers()));
                result = result.map(|reply| credentials.mask_reply(reply));
            }
            let headers =
                sent.map(|sent| self.headers_for_log(&delivery, sent, result.as_ref().ok()));
            Report { headers, ..self.report(result) }
        })
    }

    fn verify(&self) -> BoxFuture<'_, Report> {
        Box::pin(async {
            if self.preset.is_some() {
                let message =
                    "a chat service takes no verification request; send it a test event instead";
                return Report::failure(AttemptError::new(ErrorKind::Transformation, message));
            }
            let challenge = uuid::Uuid::new_v4().to_string();
            let challenge = challenge.parse().expect("a UUID is a valid event id");
            let build = |now| self.template.verification(&challenge, now);
            self.report(self.post(&build, (Reuse::Never, clock::now()), &|| (), &mut None).await)
        })
    }
}
