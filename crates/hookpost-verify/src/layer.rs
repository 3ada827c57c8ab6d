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

/// Answers handshakes with 200, forgeries with 401, long bodies with 413, and 503 while the
/// verifier has no secret. The inner service gets the rest, decrypted, with a [`Verified`].
///
/// A 401 doesn't say why. Its [`VerifyError`] is in the response's extensions, for a log.
#[derive(Clone)]
pub struct VerifyLayer {
    verifier: Verifier,
    max_body_len: usize,
    clock: Arc<dyn Fn() -> SystemTime + Send + Sync>,
}

/// The service that a [`VerifyLayer`] makes.
#[derive(Clone)]
pub struct Verify<S> {
    layer: VerifyLayer,
    inner: S,
}

/// A request extension: the event's id and type, from the headers or else from the body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    pub event_id: Option<String>,
    pub event_type: Option<String>,
}

impl VerifyLayer {
    /// Takes bodies of up to 2 MiB, and reads the system's clock.
    pub fn new(verifier: Verifier) -> Self {
        Self { verifier, max_body_len: DEFAULT_MAX_BODY_LEN, clock: Arc::new(SystemTime::now) }
    }

    pub fn max_body_len(self, max_body_len: usize) -> Self {
        Self { max_body_len, ..self }
    }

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

    fn judge(&self, mut parts: Parts, raw_body: Bytes) -> Result<Verdict, VerifyError> {
        let event = match self.verifier.receive(&parts.headers, &raw_body, (self.clock)())? {
            Received::Handshake { reply } => return Ok(Verdict::Answer(json(reply))),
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
        Ok(Verdict::Pass(Request::from_parts(parts, Full::new(body))))
    }
}

enum Verdict {
    Pass(Request<Full<Bytes>>),
    Answer(Answer),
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
        // The one that was polled ready must take the call, and its clone stays behind.
        let fresh = self.clone();
        let Self { layer, mut inner } = std::mem::replace(self, fresh);
        Box::pin(async move {
            let (parts, body) = request.into_parts();
            let verdict = match layer.read(body).await {
                Ok(body) => {
                    layer.judge(parts, body).unwrap_or_else(|cause| Verdict::Answer(refusal(cause)))
                }
                Err(status) => Verdict::Answer(empty(status)),
            };
            match verdict {
                Verdict::Pass(request) => Ok(inner.call(request).await?.map(Either::Left)),
                Verdict::Answer(answer) => Ok(answer.map(Either::Right)),
            }
        })
    }
}

fn json(reply: String) -> Answer {
    let mut answer = Response::new(Full::from(reply));
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    answer
}

fn refusal(cause: VerifyError) -> Answer {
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
