//! The profiles, as data.

use crate::access::Caller;
use crate::error::{Error, Result};
use hookpost_core::access::Role;
use hookpost_core::breaker::BreakerScope;
use hookpost_core::ids::ProfileName;
use hookpost_core::profile::{Profile, Profiles};
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Profile)]
pub struct ProfileView {
    pub name: ProfileName,
    pub scheme: &'static str,
    pub headers: Vec<String>,
    /// Failures with these statuses are retried, as are network errors and timeouts.
    pub retried_statuses: Vec<StatusRange>,
    /// Ends the delivery and disables the endpoint, whatever `retriedStatuses` says.
    pub disabling_status: Option<u16>,
    pub max_attempts: usize,
    pub retry_delays_ms: Vec<u64>,
    pub jitter_percent: u32,
    pub obeys_retry_after: bool,
    pub connect_timeout_ms: u64,
    pub read_timeout_ms: u64,
    pub circuit_breaker: Option<CircuitBreaker>,
}

/// Both ends are part of it.
#[derive(Serialize, ToSchema)]
pub struct StatusRange {
    pub from: u16,
    pub to: u16,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CircuitBreaker {
    pub scope: BreakerScope,
    pub window_ms: u64,
    pub min_attempts: u32,
    pub failure_percent: u32,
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
    profiles.find(name).map(AsRef::as_ref).ok_or_else(|| {
        let names: Vec<&str> = profiles.iter().map(|profile| profile.name.as_str()).collect();
        Error::invalid("profile", format_args!("must be one of {}", names.join(", ")))
    })
}

/// Describes the profiles that this server has.
pub struct ProfileList {
    pub(crate) profiles: Profiles,
}

impl ProfileList {
    /// Each with the name that it has in the built-in profile of its scheme.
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

    pub fn list(&self, caller: &Caller) -> Result<Vec<ProfileView>> {
        caller.require(Role::Portal)?;
        Ok(self.profiles.iter().map(|profile| profile.as_ref().into()).collect())
    }
}
