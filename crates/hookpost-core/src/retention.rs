//! How long a tenant or an app keeps its events.

use crate::text::Invalid;
use crate::time::Interval;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

const MAX_SECONDS: u64 = 3650 * 86_400;
const UNITS: [(u32, char); 3] = [(86_400, 'd'), (3600, 'h'), (60, 'm')];

/// A duration from 1 second to 3,650 days, such as `12h` or `90d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RetentionPeriod {
    /// Its length.
    pub seconds: u32,
}

impl From<RetentionPeriod> for Duration {
    fn from(period: RetentionPeriod) -> Self {
        Duration::from_secs(period.seconds.into())
    }
}

impl FromStr for RetentionPeriod {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.parse().map(|Interval(length)| length.as_secs()) {
            Ok(seconds @ 1..=MAX_SECONDS) => Ok(Self { seconds: seconds as u32 }),
            _ => Err(Invalid::new("must be a duration from 1s to 3650d, such as 12h or 90d")),
        }
    }
}

impl fmt::Display for RetentionPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = UNITS.into_iter().find(|&(size, _)| self.seconds.is_multiple_of(size));
        let (size, unit) = exact.unwrap_or((1, 's'));
        write!(f, "{}{unit}", self.seconds / size)
    }
}

json_string!(RetentionPeriod, |schema| schema.pattern(Some("^[1-9][0-9]*[smhd]$")));

/// The retention of a tenant or an app. For `None`, an app uses its tenant's, and a tenant the
/// server's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RetentionPolicy {
    /// How long an event is kept after its last delivery has ended.
    pub events: Option<RetentionPeriod>,
    /// How long its content is kept, if it was delivered successfully.
    pub bodies: Option<RetentionPeriod>,
}

impl RetentionPolicy {
    /// Fails, with the rule for `bodies`, if bodies would outlast their events.
    pub fn check(self) -> Result<(), Invalid> {
        match self.events.zip(self.bodies) {
            Some((events, bodies)) if bodies >= events => {
                Err(Invalid::new(format!("must be shorter than retention, which is {events}")))
            }
            _ => Ok(()),
        }
    }
}
