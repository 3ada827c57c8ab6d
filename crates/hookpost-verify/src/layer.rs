//! A tower layer that lets only verified events through.

use crate::{Received, Verifier, VerifyError};
use bytes::Bytes;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, Either, Full, LengthLimitError, Limited};
use std::borrow::Cow;
use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::SystemTime;
use tower_layer::Layer;
use tower_service::Service;

const DEFAULT_MAX_BODY_LEN: usize = 2 << 20;

type Answer = Response<Full<Bytes>>;

/// Middleware that verifies webhooks before they reach the inner service.
///
/// The layer itself responds with 200 to a handshake, 401 to a request that fails verification,
/// 413 to a body that is too long, 400 to a body that can't be read, and 503 while the verifier
/// has no secret. Other requests reach the inner service with their body decrypted and with a
/// [`Verified`] extension.
///
/// A 401 response does not tell the sender the reason. The [`VerifyError`] is in the response's
/// extensions, so that you can log it.
#[derive(Clone)]
pub struct VerifyLayer {
    verifier: Verifier,
    max_body_len: usize,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

/// The service that a [`VerifyLayer`] creates.
#[derive(Clone)]
pub struct Verify<S> {
    layer: VerifyLayer,
    inner: S,
}

/// The extension that a [`VerifyLayer`] adds to each verified request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    /// The event's id, from the headers or else from the body. It is `None` if neither has one.
    pub event_id: Option<String>,
    /// The event's type, from the headers or else from the body. It is `None` if neither has one.
    pub event_type: Option<String>,
}

impl VerifyLayer {
    /// Creates a layer that accepts bodies of up to 2 MiB and uses the system clock.
    pub fn new(verifier: Verifier) -> Self {
        Self { verifier, max_body_len: DEFAULT_MAX_BODY_LEN, clock: Arc::new(SystemTime::now) }
    }

    /// Sets the maximum body length, in bytes. A longer request is rejected with 413.
    pub fn max_body_len(self, max_body_len: usize) -> Self {
        Self { max_body_len, ..self }
    }

    /// Replaces the clock that signed timestamps are checked against, for example in tests.
    pub fn clock(self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    async fn read<B>(&self, body: B) -> Result<Bytes, StatusCode>
    where
        B: Body<Error: Into<Box<dyn Error + Send + Sync>>>,
    {
        if body.size_hint().lower() > self.max_body_len as u64 {
            return Err(StatusCode::PAYLOAD_TOO_LARGE);
        }
        match Limited::new(body, self.max_body_len).collect().await {
            Ok(collected) => Ok(collected.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => Err(StatusCode::PAYLOAD_TOO_LARGE),
            Err(_) => Err(StatusCode::BAD_REQUEST),
        }
    }

    fn verify(&self, mut parts: Parts, raw_body: Bytes) -> Result<Action, VerifyError> {
        let event = match self.verifier.receive(&parts.headers, &raw_body, (self.clock)())? {
            Received::Handshake { reply } => return Ok(Action::Respond(json(reply))),
            Received::Event(event) => event,
        };
        let scheme = self.verifier.scheme();
        let verified = Verified {
            event_id: event.event_id.or_else(|| scheme.event_id_in(&event.body)),
            event_type: event.event_type.or_else(|| scheme.event_type_in(&event.body)),
        };
        if event.bound_event_type.is_some() && event.bound_event_type != verified.event_type {
            return Err(VerifyError::WrongEventType);
        }
        let body = match event.body {
            Cow::Borrowed(_) => raw_body,
            Cow::Owned(plaintext) => plaintext.into(),
        };
        parts.headers.remove(TRANSFER_ENCODING);
        parts.headers.insert(CONTENT_LENGTH, body.len().into());
        parts.extensions.insert(verified);
        Ok(Action::Forward(Request::from_parts(parts, Full::new(body))))
    }
}

enum Action {
    Forward(Request<Full<Bytes>>),
    Respond(Answer),
}

impl<S> Layer<S> for VerifyLayer {
    type Service = Verify<S>;

    fn layer(&self, inner: S) -> Verify<S> {
        Verify { layer: self.clone(), inner }
    }
}

impl<S, B, R> Service<Request<B>> for Verify<S>
where
    S: Service<Request<Full<Bytes>>, Response = Response<R>, Future: Send> + Clone + Send + 'static,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    type Response = Response<Either<R, Full<Bytes>>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        // Tower requires the instance that was polled ready to handle the call. So that instance
        // moves into the future, and a clone takes its place in `self`.
        let fresh = self.clone();
        let Self { layer, mut inner } = std::mem::replace(self, fresh);
        Box::pin(async move {
            let (parts, body) = request.into_parts();
            let action = match layer.read(body).await {
                Ok(body) => layer
                    .verify(parts, body)
                    .unwrap_or_else(|cause| Action::Respond(rejection(cause))),
                Err(status) => Action::Respond(empty(status)),
            };
            match action {
                Action::Forward(request) => Ok(inner.call(request).await?.map(Either::Left)),
                Action::Respond(answer) => Ok(answer.map(Either::Right)),
            }
        })
    }
}

fn json(reply: String) -> Answer {
    let mut answer = Response::new(Full::from(reply));
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

fn rejection(cause: VerifyError) -> Answer {
    let mut answer = empty(match cause {
        VerifyError::NoSecret => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::UNAUTHORIZED,
    });
    answer.extensions_mut().insert(cause);
    answer
}

fn empty(status: StatusCode) -> Answer {
    let mut answer = Answer::default();
    *answer.status_mut() = status;
    answer
}
