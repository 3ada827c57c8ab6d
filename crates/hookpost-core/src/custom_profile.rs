//! Profiles that the operator defines in the configuration file, as changes to a built-in profile.

use crate::breaker::{BreakerPolicy, BreakerScope};
use crate::headers::is_reserved_header;
use crate::ids::ProfileName;
use crate::profile::{Profile, Profiles};
use crate::signing::ProfileHeaders;
use crate::time::Interval;
use http::HeaderName;
use http::header::AUTHORIZATION;
use serde::Deserialize;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::time::Duration;

const MAX_RETRIES: usize = 100;
const MILLISECOND: Duration = Duration::from_millis(1);

/// One `[profiles.NAME]` table of the configuration file. A key that is left out keeps the value of
/// the profile that it extends. [`Profiles::define`] checks the values.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomProfile {
    extends: String,
    retry_delays: Option<Vec<Interval>>,
    jitter_percent: Option<u32>,
    obeys_retry_after: Option<bool>,
    connect_timeout: Option<Interval>,
    read_timeout: Option<Interval>,
    retried_statuses: Option<Vec<Statuses>>,
    breaker: Option<CustomBreaker>,
    #[serde(default)]
    headers: CustomNames,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = r#"must be a status such as 429, or a range such as "500-599""#)]
enum Statuses {
    One(u16),
    Range(String),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct CustomBreaker {
    enabled: Option<bool>,
    scope: Option<BreakerScope>,
    window: Option<Interval>,
    min_attempts: Option<u32>,
    failure_percent: Option<u32>,
    open_for: Option<Interval>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct CustomNames {
    app_id: Option<String>,
    event_id: Option<String>,
    event_type: Option<String>,
    timestamp: Option<String>,
    signature: Option<String>,
}

/// Why a custom profile is not valid. The message names the key in the configuration file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("profiles.{profile}{problem}")]
pub struct ProfileError {
    profile: ProfileName,
    problem: Problem,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
enum Problem {
    #[error(" has the name of another profile, which can't be redefined; choose a new name")]
    NameTaken,
    #[error(" has a dot in its name, which only a built-in profile may have; choose a new name")]
    DotInName,
    #[error(".{0} {1}")]
    Key(String, String),
}

fn invalid(key: &str, rule: impl Into<String>) -> Problem {
    Problem::Key(key.into(), rule.into())
}

impl Profiles {
    /// Checks a custom profile and adds it. It fails if the name is taken or a value is not valid.
    pub fn define(
        &mut self,
        name: ProfileName,
        custom: &CustomProfile,
    ) -> Result<(), ProfileError> {
        let built = match self.find(name.as_str()) {
            Some(_) => Err(Problem::NameTaken),
            None if name.as_str().contains('.') => Err(Problem::DotInName),
            None => custom.build(name.clone()),
        };
        self.add(built.map_err(|problem| ProfileError { profile: name, problem })?);
        Ok(())
    }
}

impl CustomProfile {
    fn build(&self, name: ProfileName) -> Result<Profile, Problem> {
        let built_in = Profiles::built_in();
        let base = built_in.find(&self.extends);
        let base =
            base.ok_or_else(|| invalid("extends", "must be open, wk, standard or svix.v1"))?;
        let mut profile = Profile { name, ..Profile::clone(base) };

        if let Some(delays) = &self.retry_delays {
            if delays.len() > MAX_RETRIES {
                return Err(invalid(
                    "retry_delays",
                    format!("may have at most {MAX_RETRIES} entries"),
                ));
            }
            let check = |&delay| duration("retry_delays", delay, "30d");
            profile.retry.delays = delays.iter().map(check).collect::<Result<_, _>>()?;
        }
        if let Some(percent) = self.jitter_percent {
            profile.retry.jitter = f64::from(number("jitter_percent", percent, 0..=50)?) / 100.0;
        }
        profile.http.obeys_retry_after =
            self.obeys_retry_after.unwrap_or(base.http.obeys_retry_after);
        if let Some(timeout) = self.connect_timeout {
            profile.http.connect_timeout = duration("connect_timeout", timeout, "1m")?;
        }
        if let Some(timeout) = self.read_timeout {
            profile.http.read_timeout = duration("read_timeout", timeout, "5m")?;
        }
        if let Some(statuses) = &self.retried_statuses {
            profile.http.retried_statuses =
                statuses.iter().map(Statuses::range).collect::<Result<_, _>>()?;
        }
        if let Some(breaker) = &self.breaker {
            profile.breaker = breaker.build(base.breaker)?;
        }
        profile.signing.headers = self.headers.build(&base.signing.headers)?;
        Ok(profile)
    }
}

fn duration(key: &str, Interval(given): Interval, max: &str) -> Result<Duration, Problem> {
    let Interval(longest) = max.parse().expect("a valid duration");
    let fits = (MILLISECOND..=longest).contains(&given);
    fits.then_some(given).ok_or_else(|| invalid(key, format!("must be from 1ms to {max}")))
}

fn number(key: &str, given: u32, range: RangeInclusive<u32>) -> Result<u32, Problem> {
    let rule = || format!("must be from {} to {}", range.start(), range.end());
    range.contains(&given).then_some(given).ok_or_else(|| invalid(key, rule()))
}

impl Statuses {
    fn range(&self) -> Result<RangeInclusive<u16>, Problem> {
        let parse = |text: &str| {
            let text = text.trim().to_ascii_lowercase();
            let (first, last) = match text.strip_suffix("xx") {
                Some(class) => (format!("{class}00"), format!("{class}99")),
                None => {
                    text.split_once('-').map_or((text.clone(), text.clone()), |(first, last)| {
                        (first.into(), last.into())
                    })
                }
            };
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
        };
        let range = match self {
            Self::One(status) => Some(*status..=*status),
            Self::Range(text) => parse(text),
        };
        let is_failure = |range: &RangeInclusive<u16>| {
            !range.is_empty() && *range.start() >= 300 && *range.end() <= 599
        };
        range.filter(is_failure).ok_or_else(|| {
            invalid(
                "retried_statuses",
                r#"must be from 300 to 599, written as 429, "500-504" or "5xx""#,
            )
        })
    }
}

impl CustomBreaker {
    fn build(&self, base: Option<BreakerPolicy>) -> Result<Option<BreakerPolicy>, Problem> {
        let mut policy = base.unwrap_or(BreakerPolicy::default_for(BreakerScope::Endpoint));
        policy.scope = self.scope.unwrap_or(policy.scope);
        if let Some(window) = self.window {
            // The scheduler removes an idle lane and its breaker after two minutes, so a longer
            // window could lose results.
            policy.window = duration("breaker.window", window, "2m")?;
        }
        if let Some(count) = self.min_attempts {
            policy.min_attempts = number("breaker.min_attempts", count, 1..=100_000)?;
        }
        if let Some(percent) = self.failure_percent {
            policy.failure_percent = number("breaker.failure_percent", percent, 1..=100)?;
        }
        if let Some(open_for) = self.open_for {
            policy.open_for = duration("breaker.open_for", open_for, "24h")?;
        }
        Ok(Some(policy).filter(|_| self.enabled != Some(false)))
    }
}

impl CustomNames {
    fn build(&self, base: &ProfileHeaders) -> Result<ProfileHeaders, Problem> {
        if self.timestamp.is_some() && base.timestamp.is_none() {
            return Err(invalid(
                "headers.timestamp",
                "can't be set, because wk signatures have no timestamp",
            ));
        }
        let mut seen = HashSet::new();
        let mut choose = |key: &str, given: &Option<String>, base: Option<&String>| {
            let Some(name) = given.as_ref().or(base).map(|name| name.trim()) else {
                return Ok(None);
            };
            let rule = match name.parse::<HeaderName>() {
                Err(_) => "must be a header name, such as X-Acme-Signature",
                Ok(parsed) if is_reserved_header(&parsed) || parsed == AUTHORIZATION => {
                    "names a header that Hookpost uses for something else"
                }
                Ok(parsed) if !seen.insert(parsed.clone()) => "names a header twice",
                Ok(_) => return Ok(Some(name.to_owned())),
            };
            Err(invalid(&format!("headers.{key}"), rule))
        };
        Ok(ProfileHeaders {
            app_id: choose("app_id", &self.app_id, base.app_id.as_ref())?,
            event_id: choose("event_id", &self.event_id, base.event_id.as_ref())?,
            event_type: choose("event_type", &self.event_type, base.event_type.as_ref())?,
            timestamp: choose("timestamp", &self.timestamp, base.timestamp.as_ref())?,
            signature: choose("signature", &self.signature, Some(&base.signature))?
                .unwrap_or_default(),
        })
    }
}
