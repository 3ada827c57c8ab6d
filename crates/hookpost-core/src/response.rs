//! What a receiver's HTTP response means for a delivery. This is the only module that interprets
//! status codes; the scheduler sees the resulting [`Outcome`].

use crate::delivery::{AttemptError, ErrorKind, Outcome};
use crate::time::Timestamp;
use bytes::Bytes;
use std::ops::RangeInclusive;
use std::time::Duration;

const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

/// The parts of a receiver's HTTP response that Hookpost uses.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reply {
    /// The HTTP status code.
    pub status: u16,
    /// The start of the body, up to [`KEPT_REPLY_LEN`](crate::delivery::KEPT_REPLY_LEN) bytes.
    pub body: Bytes,
    /// The value of the `Retry-After` header.
    pub retry_after: Option<String>,
    /// The value of the `Location` header.
    pub location: Option<String>,
    /// The first of its headers, as lines of `name:value` with the names in lower case.
    pub headers: Bytes,
}

impl Reply {
    /// Returns whether the status is 2xx, which is a success in every profile.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Describes a failure for the log, or returns `None` for a success. The message of a redirect
    /// quotes its location, so mask the URL's secrets in the reply first.
    pub fn error(&self) -> Option<AttemptError> {
        if self.is_success() {
            return None;
        }
        let phrase =
            http::StatusCode::from_u16(self.status).ok().and_then(|s| s.canonical_reason());
        let mut message = format!("the receiver answered {}", self.status);
        message.extend(phrase.into_iter().flat_map(|phrase| [" ", phrase]));
        if let (300..400, Some(location)) = (self.status, &self.location) {
            // A redirect often repeats the query, which may contain a token.
            let url = location.split(['?', '#']).next().unwrap_or_default();
            message += &format!(
                ", pointing to {url:.500}; redirects are never followed, so save the final URL"
            );
        }
        Some(AttemptError::new(ErrorKind::Status, message))
    }
}

/// The part of a profile that is specific to HTTP: the timeouts, and the meaning of each status.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HttpPolicy {
    /// The failure statuses that are retried. Any other failure status ends the delivery. Network
    /// errors and timeouts are always retried.
    pub retried_statuses: Vec<RangeInclusive<u16>>,
    /// The failure status that ends the delivery and disables the endpoint, even if it is among
    /// the `retried_statuses`.
    pub disabling_status: Option<u16>,
    /// Whether a `Retry-After` header lengthens the next delay, to at most 24 hours. With a 429, it
    /// also holds the endpoint's other deliveries.
    pub obeys_retry_after: bool,
    /// The time allowed for DNS, TCP and TLS together.
    pub connect_timeout: Duration,
    /// The time allowed for the response, counted from when the connection is established.
    pub read_timeout: Duration,
}

impl HttpPolicy {
    /// Returns the outcome of a request that got `reply` at `now`.
    pub fn classify(&self, reply: &Reply, now: Timestamp) -> Outcome {
        if reply.is_success() {
            Outcome::Delivered
        } else if Some(reply.status) == self.disabling_status {
            Outcome::Gone
        } else if self.retried_statuses.iter().any(|range| range.contains(&reply.status)) {
            let header = reply.retry_after.as_deref().filter(|_| self.obeys_retry_after);
            let after = header.map_or(Duration::ZERO, |value| parse_retry_after(value, now));
            match after.min(MAX_RETRY_AFTER) {
                after if reply.status == 429 && !after.is_zero() => Outcome::Throttled { after },
                after => Outcome::Retry { after },
            }
        } else {
            Outcome::Rejected
        }
    }
}

/// Returns the wait that a `Retry-After` value asks for, in seconds or as a date. A value that is
/// neither asks for no wait.
fn parse_retry_after(value: &str, now: Timestamp) -> Duration {
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return value.parse().map_or(Duration::MAX, Duration::from_secs);
    }
    httpdate::parse_http_date(value).map_or(Duration::ZERO, |date| Timestamp::from(date).since(now))
}
