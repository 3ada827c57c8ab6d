//! Deliveries and their attempts, as the log shows them.

use crate::ids::UrlKey;
use crate::time::Timestamp;
use bytes::Bytes;
use serde::Serialize;

/// How much of a reply the log keeps.
pub const KEPT_REPLY_LEN: usize = 4096;

named_enum! {
    DeliveryStatus {
        Pending = "PENDING",
        Succeeded = "SUCCEEDED",
        Failed = "FAILED",
        Dropped = "DROPPED",
    }
}

named_enum! {
    /// Why a delivery failed or was dropped, or why an event was dropped.
    Reason {
        FinalStatus = "FINAL_STATUS",
        RetriesExhausted = "RETRIES_EXHAUSTED",
        NoActiveEndpoint = "NO_ACTIVE_ENDPOINT",
        EndpointDisabled = "ENDPOINT_DISABLED",
        EndpointDeleted = "ENDPOINT_DELETED",
        Cancelled = "CANCELLED",
        Filtered = "FILTERED",
        Stale = "STALE",
    }
}

named_enum! {
    ErrorKind {
        Dns = "DNS",
        BlockedAddress = "BLOCKED_ADDRESS",
        Connect = "CONNECT",
        ConnectTimeout = "CONNECT_TIMEOUT",
        Tls = "TLS",
        ReadTimeout = "READ_TIMEOUT",
        Protocol = "PROTOCOL",
        Status = "STATUS",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema, thiserror::Error)]
#[error("{message}")]
pub struct AttemptError {
    pub kind: ErrorKind,
    pub message: String,
}

impl AttemptError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What a receiver answered.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: Bytes,
    pub retry_after: Option<String>,
    pub location: Option<String>,
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn error(&self) -> Option<AttemptError> {
        if self.is_success() {
            return None;
        }
        let phrase =
            http::StatusCode::from_u16(self.status).ok().and_then(|s| s.canonical_reason());
        let mut message = format!("the receiver answered {}", self.status);
        message.extend(phrase.into_iter().flat_map(|phrase| [" ", phrase]));
        if let (300..400, Some(location)) = (self.status, &self.location) {
            // A redirect often repeats the query, and a token with it.
            let place = location.split(['?', '#']).next().unwrap_or_default();
            message += &format!(
                ", pointing to {place:.500}; redirects are never followed, so save the final URL"
            );
        }
        Some(AttemptError::new(ErrorKind::Status, message))
    }
}

/// How one HTTP request ended.
pub type Outcome = Result<Reply, AttemptError>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    /// Counts from 1.
    pub number: u32,
    pub started_at: Timestamp,
    pub duration_ms: u32,
    /// The URL may hold a secret, so the store keeps it once, encrypted.
    pub url_key: UrlKey,
    /// Whether the endpoint was `internal` then, which keeps the reply for admins.
    pub internal: bool,
    pub response_status: Option<u16>,
    pub response_body: Option<Bytes>,
    pub error: Option<AttemptError>,
}
