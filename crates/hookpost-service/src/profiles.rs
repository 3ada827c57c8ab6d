//! Describes the built-in and custom profiles.

use crate::access::{AppScope, Caller, Reader, RequiredRole};
use crate::directory::Directory;
use crate::error::{Code, Error, Result};
use hookpost_core::breaker::BreakerScope;
use hookpost_core::ids::ProfileName;
use hookpost_core::profile::{Profile, Profiles};
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

/// How an endpoint's deliveries are signed and retried.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Profile)]
pub struct ProfileView {
    /// The profile's name.
    pub name: ProfileName,
    /// The signature scheme that requests are signed with.
    pub scheme: &'static str,
    /// The names of the headers that are sent with each delivery.
    pub headers: Vec<String>,
    /// The HTTP statuses that are retried. Network errors and timeouts are always retried.
    pub retried_statuses: Vec<StatusRange>,
    /// The HTTP status that ends the delivery and disables the endpoint, even if it is in
    /// `retriedStatuses`.
    pub disabling_status: Option<u16>,
    /// The maximum number of attempts, counting the first attempt and all retries.
    pub max_attempts: usize,
    /// The delay before each retry, in milliseconds.
    pub retry_delays_ms: Vec<u64>,
    /// The percentage by which each retry delay may vary at random.
    pub jitter_percent: u32,
    /// Whether a receiver's `Retry-After` header can lengthen a retry delay.
    pub obeys_retry_after: bool,
    /// The total time allowed for DNS lookup, TCP connection and TLS handshake, in milliseconds.
    pub connect_timeout_ms: u64,
    /// How long the receiver has to respond once it is connected, in milliseconds.
    pub read_timeout_ms: u64,
    /// When to stop sending to a failing receiver for a while. `null` if the profile has no circuit
    /// breaker.
    pub circuit_breaker: Option<CircuitBreaker>,
}

/// An inclusive range of HTTP statuses.
#[derive(Serialize, ToSchema)]
pub struct StatusRange {
    /// The lowest HTTP status in the range.
    pub from: u16,
    /// The highest HTTP status in the range.
    pub to: u16,
}

/// When to stop sending to a failing receiver, and for how long.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CircuitBreaker {
    /// Whether the app's endpoints share one circuit breaker, or each endpoint has its own.
    pub scope: BreakerScope,
    /// The length of the sliding window in which attempts are counted, in milliseconds.
    pub window_ms: u64,
    /// The circuit opens only if there were at least this many attempts in `windowMs`.
    pub min_attempts: u32,
    /// The circuit opens when at least this percentage of the attempts in `windowMs` have failed.
    pub failure_percent: u32,
    /// How long the circuit stays open before one delivery is sent as a probe, in milliseconds.
    pub open_ms: u64,
}

fn ms(duration: &Duration) -> u64 {
    duration.as_millis() as u64
}

impl From<&Profile> for ProfileView {
    fn from(profile: &Profile) -> Self {
        let statuses = profile.http.retried_statuses.iter();
        Self {
            name: profile.name.clone(),
            scheme: profile.signing.scheme.name(),
            headers: profile.signing.headers.names().cloned().collect(),
            retried_statuses: statuses
                .map(|range| StatusRange { from: *range.start(), to: *range.end() })
                .collect(),
            disabling_status: profile.http.disabling_status,
            max_attempts: profile.retry.delays.len() + 1,
            retry_delays_ms: profile.retry.delays.iter().map(ms).collect(),
            jitter_percent: (profile.retry.jitter * 100.0).round() as u32,
            obeys_retry_after: profile.http.obeys_retry_after,
            connect_timeout_ms: ms(&profile.http.connect_timeout),
            read_timeout_ms: ms(&profile.http.read_timeout),
            circuit_breaker: profile.breaker.map(|policy| CircuitBreaker {
                scope: policy.scope,
                window_ms: ms(&policy.window),
                min_attempts: policy.min_attempts,
                failure_percent: policy.failure_percent,
                open_ms: ms(&policy.open_for),
            }),
        }
    }
}

pub(crate) fn find_profile<'a>(profiles: &'a Profiles, name: &str) -> Result<&'a Profile> {
    find_profile_for("profile", profiles, name)
}

/// Like [`find_profile`], for a request's field that has another name.
pub(crate) fn find_profile_for<'a>(
    field: &str,
    profiles: &'a Profiles,
    name: &str,
) -> Result<&'a Profile> {
    profiles.find(name).map(AsRef::as_ref).ok_or_else(|| {
        let names: Vec<&str> = profiles.iter().map(|profile| profile.name.as_str()).collect();
        Error::invalid(field, format_args!("must be one of {}", names.join(", ")))
    })
}

/// Like [`find_profile`], for a new endpoint. A customer can have only one that is on offer.
pub(crate) fn choose_profile<'a, N>(
    scope: &AppScope<N>,
    profiles: &'a Profiles,
    name: &str,
) -> Result<&'a Profile> {
    if !scope.caller().is_customer() {
        return find_profile(profiles, name);
    }
    let is_offered = |profile: &&Profile| scope.offers(profile.name.as_str());
    let offered = profiles.iter().map(AsRef::as_ref).filter(is_offered);
    let names = Vec::from_iter(offered.map(|profile| profile.name.as_str())).join(", ");
    match profiles.find(name).map(AsRef::as_ref) {
        Some(profile) if is_offered(&profile) => Ok(profile),
        Some(profile) => {
            let message =
                format!("the {} profile is not on offer; these are: {names}", profile.name);
            Err(Code::ProfileNotOffered.error(message).at("profile"))
        }
        None => Err(Error::invalid("profile", format_args!("must be one of {names}"))),
    }
}

/// Describes the profiles that this server has.
pub struct ProfileList {
    pub(crate) directory: Directory,
    pub(crate) profiles: Profiles,
}

impl ProfileList {
    /// Returns the headers that a custom profile has renamed. Each pair is the custom name and the
    /// name in the built-in profile of the same scheme.
    pub fn renamed_headers(&self, profile: &str) -> Vec<(String, String)> {
        let built_in = Profiles::built_in();
        let pair = self
            .profiles
            .find(profile)
            .and_then(|own| Some((own, built_in.find(own.signing.scheme.name())?)));
        let names = pair.into_iter().flat_map(|(own, usual)| {
            own.signing.headers.names().zip(usual.signing.headers.names())
        });
        let renamed = names.filter(|(own, usual)| !own.eq_ignore_ascii_case(usual));
        renamed.map(|(own, usual)| (own.clone(), usual.clone())).collect()
    }

    /// Lists the profiles. A customer sees those that one of their tenants offers.
    pub async fn list(&self, caller: &Caller) -> Result<Vec<ProfileView>> {
        Reader::check(caller)?;
        if !caller.is_customer() || caller.tenant_ids.is_empty() {
            return Ok(self.matching(|_| true));
        }
        let mut tenants = Vec::new();
        for id in &caller.tenant_ids {
            tenants.extend(self.directory.tenant(id).await?);
        }
        Ok(self.matching(|name| tenants.iter().any(|tenant| tenant.settings.portal.offers(name))))
    }

    /// Lists the profiles that the app's customers can choose.
    pub fn offered<N>(&self, scope: &AppScope<N>) -> Vec<ProfileView> {
        self.matching(|name| scope.offers(name))
    }

    /// Describes the profile that an endpoint has, which need not be on offer.
    pub fn get(&self, name: &str) -> Option<ProfileView> {
        self.profiles.find(name).map(|profile| profile.as_ref().into())
    }

    fn matching(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<ProfileView> {
        let wanted = self.profiles.iter().filter(|profile| is_wanted(profile.name.as_str()));
        wanted.map(|profile| profile.as_ref().into()).collect()
    }
}
