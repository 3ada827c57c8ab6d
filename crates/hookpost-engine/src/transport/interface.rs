//! What every transport must do.

use crate::transform::Transformer;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use hookpost_core::attempt_headers::PackedHeaders;
use hookpost_core::delivery::{AttemptError, Outcome};
use hookpost_core::event::Payload;
use hookpost_core::ids::AppId;
use hookpost_core::time::Timestamp;
use hookpost_core::transformation::Transformed;

/// Sends to one endpoint. It is created again whenever the endpoint changes.
///
/// Both methods must limit each of their waits, and must be safe to cancel at any point.
/// They make one attempt, and leave retrying to the scheduler.
pub trait Transport: Send + Sync {
    /// Prepares a request for the delivery and sends it. Preparing may wait, and if it fails, that
    /// is reported as a failed attempt.
    fn send<'a>(&'a self, delivery: Delivery<'a>) -> BoxFuture<'a, Report>;

    /// Checks that the endpoint can be reached now, without sending it an event.
    fn verify(&self) -> BoxFuture<'_, Report>;
}

/// The receiving end of a lane. The scheduler keeps it for the attempts, and never looks inside.
pub struct Receiver {
    /// The endpoint's app, for log lines.
    pub app_id: AppId,
    /// The endpoint's transformation, if it has one.
    pub transformer: Option<Transformer>,
    /// How to reach the endpoint.
    pub transport: Box<dyn Transport>,
}

/// One attempt to deliver an event.
pub struct Delivery<'a> {
    /// The event's id, type and body.
    pub payload: &'a Payload,
    /// What to send in place of that body, if the endpoint has a transformation.
    pub transformed: Option<&'a Transformed>,
    /// The time to sign with.
    pub started_at: Timestamp,
    /// The attempt decides whether a circuit closes, so it must not rely on an old connection.
    pub is_probe: bool,
    /// Call it just before anything is sent. The endpoint's rate limit counts from that moment.
    pub on_send: &'a (dyn Fn() + Sync),
}

/// How an attempt ended. It is stored in the log, so it must contain none of the endpoint's secrets.
#[derive(Debug)]
pub struct Report {
    /// What the scheduler does next with the delivery.
    pub outcome: Outcome,
    /// The status that the receiver answered with, if it answered.
    pub response_status: Option<u16>,
    /// The start of the receiver's answer.
    pub response_body: Option<Bytes>,
    /// The headers of the request and of the answer, with credentials masked.
    pub headers: Option<PackedHeaders>,
    /// Why the attempt failed. It is `None` only if the event was delivered.
    pub error: Option<AttemptError>,
}

impl Report {
    /// An attempt that got no answer, and is retried.
    pub fn failure(error: AttemptError) -> Self {
        Self {
            outcome: Outcome::RETRY,
            response_status: None,
            response_body: None,
            headers: None,
            error: Some(error),
        }
    }
}
