//! Deliveries and their attempts, as the log shows them.

use crate::ids::UrlKey;
use crate::time::Timestamp;
use bytes::Bytes;
use serde::Serialize;
use std::time::Duration;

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
    /// The receiver rejected the event, so the delivery fails without a retry.
    Rejected,
    /// The receiver no longer exists. The delivery fails without a retry, and the endpoint is
    /// disabled.
    Gone,
}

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
