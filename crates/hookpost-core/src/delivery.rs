//! A delivery is the sending of one event to one endpoint, and an attempt is one try at it. This
//! module has their states, and what the log records about them.

use crate::attempt_headers::PackedHeaders;
use crate::ids::UrlKey;
use crate::time::Timestamp;
use crate::transformation::EncodedRequest;
use bytes::Bytes;
use serde::Serialize;
use std::time::Duration;

/// How many bytes of a response body the log keeps.
pub const KEPT_REPLY_LEN: usize = 4096;
/// How many bytes of a response's headers the log keeps.
pub const KEPT_HEADERS_LEN: usize = 4096;
/// What the log has in place of the message of an attempt that was erased.
pub const ERASED_MESSAGE: &str = "the details were erased";
const MAX_MESSAGE_CHARS: usize = 2000;

named_enum! {
    /// The state of a delivery. Every state except `Pending` is final.
    DeliveryStatus {
        /// It is waiting for an attempt, or an attempt is in flight.
        Pending = "PENDING",
        /// The receiver accepted it.
        Succeeded = "SUCCEEDED",
        /// Its last attempt failed or it has expired, and it will not be retried.
        Failed = "FAILED",
        /// It was ended for a reason other than the result of an attempt.
        Dropped = "DROPPED",
    }
}

named_enum! {
    /// Why a delivery failed or was dropped, or why an event was dropped.
    Reason {
        /// The receiver answered with a status that the profile doesn't retry.
        FinalStatus = "FINAL_STATUS",
        /// The last attempt that the profile allows has failed.
        RetriesExhausted = "RETRIES_EXHAUSTED",
        /// It was pending for the endpoint's `expireAfterSeconds`.
        Expired = "EXPIRED",
        /// No active endpoint subscribed to the event when it was published.
        NoActiveEndpoint = "NO_ACTIVE_ENDPOINT",
        /// The endpoint was disabled when the attempt would have started.
        EndpointDisabled = "ENDPOINT_DISABLED",
        /// The endpoint was deleted.
        EndpointDeleted = "ENDPOINT_DELETED",
        /// A user cancelled the delivery.
        Cancelled = "CANCELLED",
        /// The event doesn't match the endpoint's filter, or its transformation has cancelled it.
        Filtered = "FILTERED",
        /// The inbound event is older than another event of the same resource.
        Stale = "STALE",
    }
}

named_enum! {
    /// How an attempt failed.
    ErrorKind {
        /// The host name could not be resolved.
        Dns = "DNS",
        /// SSRF protection rejected the address or the scheme.
        BlockedAddress = "BLOCKED_ADDRESS",
        /// No address accepted the connection.
        Connect = "CONNECT",
        /// DNS, TCP and TLS together took too long.
        ConnectTimeout = "CONNECT_TIMEOUT",
        /// The TLS handshake failed, or the certificate is not trusted.
        Tls = "TLS",
        /// The receiver didn't respond in time.
        ReadTimeout = "READ_TIMEOUT",
        /// The request or the response was not valid HTTP, or the connection broke.
        Protocol = "PROTOCOL",
        /// The response's status was not 2xx, or a chat service reported an error in its body.
        Status = "STATUS",
        /// The endpoint's script threw an exception or exceeded a limit, so nothing was sent.
        Transformation = "TRANSFORMATION",
        /// No OAuth2 access token could be obtained.
        Auth = "AUTH",
        /// A consumer reported that it could not handle the delivery.
        Nack = "NACK",
        /// A consumer reported nothing before its lease ran out.
        LeaseExpired = "LEASE_EXPIRED",
    }
}

/// Why an attempt failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct AttemptError {
    /// The category of the failure.
    pub kind: ErrorKind,
    /// A description of the failure, for people to read.
    pub message: String,
}

impl AttemptError {
    /// Creates an error. The message is stored in the log, so it must not contain a secret. It may
    /// quote a script or a receiver, so it is shortened, and loses its control characters.
    pub fn new(kind: ErrorKind, message: impl AsRef<str>) -> Self {
        let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
        Self {
            kind,
            message: message.as_ref().chars().take(MAX_MESSAGE_CHARS).map(printable).collect(),
        }
    }
}

/// How an attempt ended, in terms that are the same for every transport.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The receiver accepted the event.
    Delivered,
    /// The attempt failed, and the delivery is retried if it has attempts left.
    Retry {
        /// The shortest wait that the receiver asked for, or zero if it asked for none.
        after: Duration,
    },
    /// Like [`Self::Retry`], but the receiver is overloaded, so the endpoint's other deliveries
    /// wait too.
    Throttled {
        /// The wait that the receiver asked for.
        after: Duration,
    },
    /// The receiver rejected the event, so the delivery fails without a retry.
    Rejected,
    /// The receiver no longer exists. The delivery fails without a retry, and the endpoint is
    /// disabled.
    Gone,
}

impl Outcome {
    /// A failure after which the profile alone decides when to retry.
    pub const RETRY: Self = Self::Retry { after: Duration::ZERO };
}

/// The log's record of one attempt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    /// Its position among the delivery's attempts, counting from 1.
    pub number: u32,
    /// When it started.
    pub started_at: Timestamp,
    /// How long it took.
    pub duration_ms: u32,
    /// Refers to the URL that was used. A URL can contain secrets, so the store keeps each one
    /// once, encrypted.
    pub url_key: UrlKey,
    /// Whether the endpoint was `internal` at the time. If so, only admins may read the response.
    pub internal: bool,
    /// What the endpoint's transformation made of the event, if it has one that succeeded.
    pub request: Option<EncodedRequest>,
    /// The HTTP status, if there was a response.
    pub response_status: Option<u16>,
    /// The start of the response body, with the URL's secrets masked.
    pub response_body: Option<Bytes>,
    /// The headers of the request and of the response, if a request was built.
    pub headers: Option<PackedHeaders>,
    /// Why it failed, or `None` if it succeeded.
    pub error: Option<AttemptError>,
}

impl Attempt {
    /// Returns when it ended, as the log has it.
    pub fn ended_at(&self) -> Timestamp {
        Timestamp(self.started_at.0 + i64::from(self.duration_ms))
    }

    /// Returns it without all that could quote its event.
    pub fn erased(self) -> Self {
        let error = self.error.map(|error| AttemptError::new(error.kind, ERASED_MESSAGE));
        Self { request: None, response_body: None, headers: None, error, ..self }
    }
}
