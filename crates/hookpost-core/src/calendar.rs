//! Divides the recent past into the hours and days of a time zone, for charts.

use crate::time::Timestamp;
use jiff::civil::DateTime;
use std::time::Duration;

/// The period for which attempts are totalled. Every time zone's offset is a multiple of it.
pub const QUARTER: Duration = Duration::from_mins(15);

/// Returns the start of the quarter of an hour that `time` is in.
pub fn quarter_of(time: Timestamp) -> Timestamp {
    Timestamp(time.0 - time.0.rem_euclid(QUARTER.as_millis() as i64))
}

/// A time zone, with its rules for summer time.
#[derive(Debug, Clone)]
pub struct TimeZone(jiff::tz::TimeZone);

/// A number of consecutive steps, the last of which is still going on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Steps {
    /// How many there are.
    pub count: usize,
    /// A step begins whenever the local hour is a multiple of this, which must divide 24.
    pub hours: i8,
}

impl TimeZone {
    /// Returns the zone with this IANA name, such as `Asia/Kolkata`, or UTC if there is none.
    pub fn named(name: &str) -> Self {
        Self(jiff::tz::TimeZone::get(name).unwrap_or(jiff::tz::TimeZone::UTC))
    }

    /// Returns the start of each step, and then the end of the last, in ascending order.
    pub fn boundaries(&self, steps: Steps, now: Timestamp) -> Vec<Timestamp> {
        let begins_step = |time: &Timestamp| {
            let (before, at) = (self.local(*time - QUARTER), self.local(*time));
            let step = |local: &DateTime| (local.date(), local.hour() / steps.hours);
            // The hour that repeats at the end of summer time is a step of its own.
            step(&before) != step(&at) || (steps.hours == 1 && at.minute() == 0)
        };
        let from = |first, next: fn(Timestamp) -> Timestamp| {
            std::iter::successors(Some(first), move |time| Some(next(*time))).filter(begins_step)
        };
        let mut found: Vec<_> =
            from(quarter_of(now) + QUARTER, |it| it + QUARTER).take(1).collect();
        found.extend(from(quarter_of(now), |it| it - QUARTER).take(steps.count));
        found.reverse();
        found
    }

    fn local(&self, time: Timestamp) -> DateTime {
        let time =
            jiff::Timestamp::from_millisecond(time.0).expect("the clock is within its range");
        self.0.to_datetime(time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn boundaries(zone: &str, hours: i8, now: &str) -> Vec<String> {
        let found =
            TimeZone::named(zone).boundaries(Steps { count: 2, hours }, now.parse().unwrap());
        found.iter().map(|time| time.to_string()[5..16].into()).collect()
    }

    #[test]
    fn days_and_hours_are_local_ones() {
        for (zone, hours, now, expected) in [
            (
                "Asia/Kathmandu",
                24,
                "2026-03-10T20:00:00Z",
                ["03-09T18:15", "03-10T18:15", "03-11T18:15"],
            ),
            (
                "Asia/Kolkata",
                1,
                "2026-03-10T20:00:00Z",
                ["03-10T18:30", "03-10T19:30", "03-10T20:30"],
            ),
            (
                "Europe/Berlin",
                24,
                "2026-10-26T12:00:00Z",
                ["10-24T22:00", "10-25T23:00", "10-26T23:00"],
            ),
            (
                "Europe/Berlin",
                1,
                "2026-10-25T01:10:00Z",
                ["10-25T00:00", "10-25T01:00", "10-25T02:00"],
            ),
            // This day has no midnight.
            (
                "America/Santiago",
                24,
                "2026-09-06T12:00:00Z",
                ["09-05T04:00", "09-06T04:00", "09-07T03:00"],
            ),
            (
                "Nowhere/Town",
                6,
                "2026-03-10T06:00:00Z",
                ["03-10T00:00", "03-10T06:00", "03-10T12:00"],
            ),
        ] {
            assert_eq!(boundaries(zone, hours, now), expected, "{zone}");
        }
    }
}
