//! What a round's results add to the counts of their endpoints and apps.

use hookpost_core::ids::{AppKey, EndpointKey};
use hookpost_core::queue::DeliveryResult;
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;

const HOUR_MS: i64 = 3_600_000;

/// An app's attempts in one hour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AttemptTotals {
    pub succeeded: i64,
    pub failed: i64,
    pub duration_ms: i64,
}

/// How an endpoint's failure count moves.
#[derive(Debug, Default)]
pub struct Streak {
    /// There was a success, and `failures` counts from it.
    pub restarted: bool,
    pub failures: i64,
    pub first_failure: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub streaks: BTreeMap<EndpointKey, Streak>,
    pub totals: BTreeMap<(Timestamp, AppKey), AttemptTotals>,
}

impl Tally {
    pub fn of<'a>(applied: impl IntoIterator<Item = &'a DeliveryResult>) -> Self {
        let mut tally = Self::default();
        for DeliveryResult { lane, at, attempt, .. } in applied {
            let Some(attempt) = attempt else { continue };
            let streak = tally.streaks.entry(lane.endpoint).or_default();
            let totals =
                tally.totals.entry((Timestamp(at.0 - at.0 % HOUR_MS), lane.app)).or_default();
            totals.duration_ms += i64::from(attempt.duration_ms);
            if attempt.error.is_none() {
                *streak = Streak { restarted: true, ..Streak::default() };
                totals.succeeded += 1;
            } else {
                streak.failures += 1;
                streak.first_failure.get_or_insert(*at);
                totals.failed += 1;
            }
        }
        tally
    }
}
