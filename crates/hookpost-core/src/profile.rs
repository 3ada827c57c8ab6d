//! Profiles. A profile is a named set of delivery rules that an endpoint chooses: how requests are
//! signed, when they are retried, what each HTTP status means, and which circuit breaker applies.
//!
//! Receivers depend on the values of the built-in `open` and `wk` profiles, so those never change.

use crate::breaker::{BreakerPolicy, BreakerScope, CircuitId};
use crate::endpoint::Endpoint;
use crate::ids::ProfileName;
use crate::response::HttpPolicy;
use crate::retry::RetryPolicy;
use crate::signing::{ProfileHeaders, Signing};
use hookpost_verify::Scheme;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

const EVERY_FAILURE: RangeInclusive<u16> = 100..=999;

/// A named set of delivery rules. Each part is independent of the others.
#[derive(Debug, Clone, PartialEq)]
pub struct Profile {
    /// The name by which an endpoint chooses it.
    pub name: ProfileName,
    /// How requests are signed.
    pub signing: Signing,
    /// When a failed attempt is retried.
    pub retry: RetryPolicy,
    /// The timeouts, and the meaning of each status.
    pub http: HttpPolicy,
    /// The circuit breaker, if the profile has one.
    pub breaker: Option<BreakerPolicy>,
}

fn name_of(scheme: Scheme) -> ProfileName {
    scheme.name().parse().expect("a scheme's name is a valid profile name")
}

fn seconds(delays: &[u64]) -> Vec<Duration> {
    delays.iter().copied().map(Duration::from_secs).collect()
}

impl Profile {
    /// Returns the `open` profile: 7 attempts, for temporary failures only, and one circuit
    /// breaker for all of an app's subscriptions.
    pub fn open() -> Self {
        Self {
            name: name_of(Scheme::Open),
            signing: Signing {
                scheme: Scheme::Open,
                headers: ProfileHeaders {
                    app_id: Some("X-Open-App-Id".into()),
                    event_type: Some("X-Open-Event-Type".into()),
                    ..ProfileHeaders::of(Scheme::Open)
                },
                signs_verification: false,
            },
            retry: RetryPolicy {
                delays: seconds(&[10, 30, 2 * 60, 10 * 60, 30 * 60, 2 * 3600]),
                jitter: 0.0,
            },
            http: HttpPolicy {
                retried_statuses: vec![408..=409, 425..=425, 429..=429, 500..=599],
                disabling_status: None,
                obeys_retry_after: false,
                connect_timeout: Duration::from_secs(3),
                read_timeout: Duration::from_secs(8),
            },
            breaker: Some(BreakerPolicy::default_for(BreakerScope::App)),
        }
    }

    /// Returns the `wk` profile: 4 attempts a minute apart, for every failure, and no circuit
    /// breaker.
    pub fn wk() -> Self {
        Self {
            name: name_of(Scheme::Wk),
            signing: Signing {
                scheme: Scheme::Wk,
                headers: ProfileHeaders::of(Scheme::Wk),
                signs_verification: true,
            },
            retry: RetryPolicy { delays: seconds(&[60, 60, 60]), jitter: 0.0 },
            http: HttpPolicy { retried_statuses: vec![EVERY_FAILURE], ..Self::open().http },
            breaker: None,
        }
    }

    /// Returns the `standard` profile, which follows Standard Webhooks: 10 attempts over about
    /// three days, and one circuit breaker for each endpoint.
    pub fn standard() -> Self {
        let hours = [2, 5, 10, 14, 20, 24].map(Duration::from_hours);
        Self {
            name: name_of(Scheme::Standard),
            signing: Signing {
                scheme: Scheme::Standard,
                headers: ProfileHeaders::of(Scheme::Standard),
                signs_verification: true,
            },
            retry: RetryPolicy {
                delays: [seconds(&[5, 5 * 60, 30 * 60]), hours.to_vec()].concat(),
                jitter: 0.1,
            },
            http: HttpPolicy {
                retried_statuses: vec![EVERY_FAILURE],
                disabling_status: Some(410),
                obeys_retry_after: true,
                connect_timeout: Duration::from_secs(5),
                read_timeout: Duration::from_secs(15),
            },
            breaker: Some(BreakerPolicy::default_for(BreakerScope::Endpoint)),
        }
    }

    /// The name of the profile that sends what Svix sends. The name of a custom profile can't have
    /// a dot, so an operator's own `svix` is a different profile.
    pub const SVIX: &str = "svix.v1";

    /// Returns the `svix.v1` profile: Standard Webhooks signatures in `svix-*` headers, 8 attempts
    /// over about 28 hours for every failure, and no circuit breaker.
    pub fn svix() -> Self {
        let standard = Self::standard();
        let hours = [2, 5, 10, 10].map(Duration::from_hours);
        let headers = ProfileHeaders {
            event_id: Some("svix-id".into()),
            timestamp: Some("svix-timestamp".into()),
            signature: "svix-signature".into(),
            ..standard.signing.headers
        };
        Self {
            name: Self::SVIX.parse().expect("it is a valid profile name"),
            signing: Signing { headers, ..standard.signing },
            retry: RetryPolicy {
                delays: [seconds(&[5, 5 * 60, 30 * 60]), hours.to_vec()].concat(),
                jitter: 0.0,
            },
            http: HttpPolicy { disabling_status: None, obeys_retry_after: false, ..standard.http },
            breaker: None,
        }
    }

    /// Returns the circuit that an endpoint of this profile belongs to, or `None` if the profile
    /// has no circuit breaker. A pull endpoint has none either, since its consumers set the pace.
    pub fn circuit_of(&self, endpoint: &Endpoint) -> Option<(CircuitId, BreakerPolicy)> {
        let policy = self.breaker.filter(|_| !endpoint.settings.is_pull())?;
        let name = match policy.scope {
            BreakerScope::App => endpoint.settings.profile.as_str(),
            BreakerScope::Endpoint => endpoint.id.as_str(),
        };
        Some((CircuitId { app: endpoint.app, name: name.into() }, policy))
    }
}

/// An endpoint names a profile that this server doesn't define. The message is worded to follow a
/// mention of the endpoint.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("its profile, {0}, is not defined")]
pub struct UnknownProfile(pub ProfileName);

/// The profiles of a server: the built-in ones, and those that the operator has defined.
#[derive(Debug, Clone)]
pub struct Profiles(Vec<Arc<Profile>>);

impl Profiles {
    /// Returns `open`, `wk`, `standard` and `svix.v1`.
    pub fn built_in() -> Self {
        Self(
            [Profile::open(), Profile::wk(), Profile::standard(), Profile::svix()]
                .map(Arc::new)
                .to_vec(),
        )
    }

    pub(crate) fn add(&mut self, profile: Profile) {
        self.0.push(Arc::new(profile));
    }

    /// Returns the longest time that one attempt can take under any of the profiles.
    pub fn longest_attempt(&self) -> Duration {
        let policies = self.iter().map(|profile| &profile.http);
        policies.map(|http| http.connect_timeout + http.read_timeout).max().unwrap_or_default()
    }

    /// Looks a profile up by its name, ignoring letter case and surrounding white space.
    pub fn find(&self, name: &str) -> Option<&Arc<Profile>> {
        self.iter().find(|profile| profile.name.as_str().eq_ignore_ascii_case(name.trim()))
    }

    /// Returns an endpoint's profile. It fails if the operator has removed that profile since the
    /// endpoint was saved.
    pub fn of(&self, endpoint: &Endpoint) -> Result<&Arc<Profile>, UnknownProfile> {
        let name = &endpoint.settings.profile;
        self.find(name.as_str()).ok_or_else(|| UnknownProfile(name.clone()))
    }

    /// Returns the circuit that an endpoint belongs to, or `None` if its profile has no circuit
    /// breaker or is not defined.
    pub fn circuit_of(&self, endpoint: &Endpoint) -> Option<(CircuitId, BreakerPolicy)> {
        self.find(endpoint.settings.profile.as_str())?.circuit_of(endpoint)
    }

    /// Returns the built-in profiles, and then the others in the order of their definition.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        self.0.iter()
    }
}
