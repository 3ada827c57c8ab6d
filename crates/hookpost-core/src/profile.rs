//! Profiles: how to sign, which failures to retry and when, the timeouts and the breaker.

use crate::breaker::{BreakerPolicy, BreakerScope, CircuitId};
use crate::delivery::{Outcome, Reason};
use crate::endpoint::Endpoint;
use crate::ids::ProfileName;
use crate::queue::Next;
use crate::time::Timestamp;
use hookpost_verify::Scheme;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);
const EVERY_FAILURE: RangeInclusive<u16> = 100..=999;

#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    pub name: ProfileName,
    pub scheme: Scheme,
    pub headers: ProfileHeaders,
    /// Failures with another status are final. Network errors and timeouts are always retried.
    pub retried_statuses: Vec<RangeInclusive<u16>>,
    /// The status that ends the delivery and disables the endpoint.
    pub disabling_status: Option<u16>,
    /// Each counts from the end of the failed attempt.
    pub retry_delays: Vec<Duration>,
    /// How far a delay may stray either way, as a share of it.
    pub jitter: f64,
    pub obeys_retry_after: bool,
    /// Covers DNS, TCP and TLS.
    pub connect_timeout: Duration,
    /// Starts when the connection is up.
    pub read_timeout: Duration,
    pub breaker: Option<BreakerPolicy>,
    pub signs_verification: bool,
}

/// Header names, spelled as they are sent.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProfileHeaders {
    pub app_id: Option<String>,
    pub event_id: Option<String>,
    pub event_type: Option<String>,
    pub timestamp: Option<String>,
    pub signature: String,
}

impl ProfileHeaders {
    fn of(scheme: Scheme) -> Self {
        let names = scheme.headers();
        Self {
            app_id: None,
            event_id: names.event_id.map(String::from),
            event_type: None,
            timestamp: names.timestamp.map(String::from),
            signature: names.signature.into(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        let optional = [&self.app_id, &self.event_id, &self.event_type, &self.timestamp];
        optional.into_iter().flatten().chain([&self.signature])
    }

    /// An HTTP/1.1 client spells all names alike: in `Title-Case`, or else in lower case.
    pub fn are_title_case(&self) -> bool {
        self.signature.starts_with(|c: char| c.is_ascii_uppercase())
    }
}

fn name_of(scheme: Scheme) -> ProfileName {
    scheme.name().parse().expect("a scheme's name is a valid profile name")
}

fn seconds(delays: &[u64]) -> Vec<Duration> {
    delays.iter().copied().map(Duration::from_secs).collect()
}

impl Profile {
    pub fn open() -> Self {
        Self {
            name: name_of(Scheme::Open),
            scheme: Scheme::Open,
            headers: ProfileHeaders {
                app_id: Some("X-Open-App-Id".into()),
                event_type: Some("X-Open-Event-Type".into()),
                ..ProfileHeaders::of(Scheme::Open)
            },
            retried_statuses: vec![408..=409, 425..=425, 429..=429, 500..=599],
            disabling_status: None,
            retry_delays: seconds(&[10, 30, 2 * 60, 10 * 60, 30 * 60, 2 * 3600]),
            jitter: 0.0,
            obeys_retry_after: false,
            connect_timeout: Duration::from_secs(3),
            read_timeout: Duration::from_secs(8),
            breaker: Some(BreakerPolicy::usual(BreakerScope::App)),
            signs_verification: false,
        }
    }

    pub fn wk() -> Self {
        Self {
            name: name_of(Scheme::Wk),
            scheme: Scheme::Wk,
            headers: ProfileHeaders::of(Scheme::Wk),
            retried_statuses: vec![EVERY_FAILURE],
            retry_delays: seconds(&[60, 60, 60]),
            breaker: None,
            signs_verification: true,
            ..Self::open()
        }
    }

    pub fn standard() -> Self {
        let hours = [2, 5, 10, 14, 20, 24].map(Duration::from_hours);
        Self {
            name: name_of(Scheme::Standard),
            scheme: Scheme::Standard,
            headers: ProfileHeaders::of(Scheme::Standard),
            retried_statuses: vec![EVERY_FAILURE],
            disabling_status: Some(410),
            retry_delays: [seconds(&[5, 5 * 60, 30 * 60]), hours.to_vec()].concat(),
            jitter: 0.1,
            obeys_retry_after: true,
            connect_timeout: Duration::from_secs(5),
            read_timeout: Duration::from_secs(15),
            breaker: Some(BreakerPolicy::usual(BreakerScope::Endpoint)),
            signs_verification: true,
        }
    }

    /// What becomes of a delivery whose attempt `number` ended at `now`. `random` is in `0..1`.
    pub fn judge(&self, outcome: &Outcome, number: u32, now: Timestamp, random: f64) -> Next {
        let mut asked_delay = Duration::ZERO;
        if let Ok(reply) = outcome {
            if reply.is_success() {
                return Next::Succeeded;
            }
            let retried = self.retried_statuses.iter().any(|range| range.contains(&reply.status));
            if !retried || self.disables(outcome) {
                return Next::Failed(Reason::FinalStatus);
            }
            if let Some(value) = reply.retry_after.as_ref().filter(|_| self.obeys_retry_after) {
                asked_delay = retry_after(value, now).min(MAX_RETRY_AFTER);
            }
        }
        match self.retry_delays.get(number as usize - 1) {
            None => Next::Failed(Reason::RetriesExhausted),
            Some(delay) => {
                let delay = delay.mul_f64(1.0 + self.jitter * (2.0 * random - 1.0));
                Next::RetryAt(now + delay.max(asked_delay))
            }
        }
    }

    pub fn disables(&self, outcome: &Outcome) -> bool {
        outcome.as_ref().is_ok_and(|reply| Some(reply.status) == self.disabling_status)
    }
}

/// The wait that a `Retry-After` value asks for, in seconds or as a date. Nonsense asks for none.
fn retry_after(value: &str, now: Timestamp) -> Duration {
    if !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit()) {
        return value.parse().map_or(Duration::MAX, Duration::from_secs);
    }
    httpdate::parse_http_date(value).map_or(Duration::ZERO, |date| Timestamp::from(date).since(now))
}

/// The profiles that a server knows.
#[derive(Debug, Clone)]
pub struct Profiles(Vec<Arc<Profile>>);

impl Profiles {
    pub fn built_in() -> Self {
        Self([Profile::open(), Profile::wk(), Profile::standard()].map(Arc::new).to_vec())
    }

    pub(crate) fn add(&mut self, profile: Profile) {
        self.0.push(Arc::new(profile));
    }

    pub fn longest_attempt(&self) -> Duration {
        let lengths = self.iter().map(|profile| profile.connect_timeout + profile.read_timeout);
        lengths.max().unwrap_or_default()
    }

    pub fn find(&self, name: &str) -> Option<&Arc<Profile>> {
        self.iter().find(|profile| profile.name.as_str().eq_ignore_ascii_case(name.trim()))
    }

    /// The circuit that an endpoint is part of, if its profile has a breaker.
    pub fn circuit_of(&self, endpoint: &Endpoint) -> Option<(CircuitId, BreakerPolicy)> {
        let profile = &endpoint.settings.profile;
        let policy = self.find(profile.as_str())?.breaker?;
        let name = match policy.scope {
            BreakerScope::App => profile.as_str(),
            BreakerScope::Endpoint => endpoint.id.as_str(),
        };
        Some((CircuitId { app: endpoint.app, name: name.into() }, policy))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        self.0.iter()
    }
}
