//! Points in time and durations, and their text forms in the API and in settings.

use crate::text::Invalid;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use utoipa::openapi::{KnownFormat, SchemaFormat};

/// Times are converted as civil times, because jiff's timestamps end before 9999-12-31, which
/// people write to mean "never".
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A wall-clock time in Unix milliseconds. Its text form is RFC 3339 in UTC, and its arithmetic
/// saturates instead of overflowing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(pub i64);

impl Timestamp {
    const YEAR_ZERO: Self = Self(-62_167_219_200_000);

    /// Returns the time from `earlier` to this one, or zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + time.since(Timestamp(0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = EPOCH.saturating_add(SignedDuration::from_millis(self.0));
        write!(f, "{time:.3}Z")
    }
}

impl FromStr for Timestamp {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let pieces = Pieces::parse(text.trim()).ok()?;
            let local = pieces.date().to_datetime(pieces.time()?).duration_since(EPOCH);
            let utc =
                local - SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
            Some(Self(utc.as_millis() as i64)).filter(|&time| time >= Self::YEAR_ZERO)
        };
        parse().ok_or_else(|| {
            Invalid::new(
                "must be an RFC 3339 time with an offset, such as 2026-12-25T08:00:00Z \
                 (in a URL, write + as %2B)",
            )
        })
    }
}

json_string!(Timestamp, |schema| {
    schema.format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
});

/// A duration as it is written in a setting, such as `500ms`, `90s`, `1h30m` or `30d`. A day is 24
/// hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Interval(pub Duration);

impl FromStr for Interval {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let span = text.trim().parse::<jiff::Span>();
        let length =
            span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let length = length.ok().and_then(|length| length.try_into().ok());
        length.map(Self).ok_or_else(|| Invalid::new("must be a duration such as 30s, 5m, 2h or 7d"))
    }
}

impl TryFrom<String> for Interval {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_written_in_utc_with_milliseconds() {
        let rewritten = |text: &str| text.parse::<Timestamp>().map(|time| time.to_string());
        assert_eq!(rewritten("2026-12-25T16:00:00+08:00").unwrap(), "2026-12-25T08:00:00.000Z");
        assert_eq!(rewritten("2026-12-25t08:00:00.123999z").unwrap(), "2026-12-25T08:00:00.123Z");
        assert_eq!(rewritten("9999-12-31T23:59:59Z").unwrap(), "9999-12-31T23:59:59.000Z");
        for bad in ["2026-12-25", "2026-12-25T08:00:00", "1798185600", "-000001-01-01T00:00:00Z"] {
            assert!(rewritten(bad).is_err(), "{bad}");
        }
    }
}
