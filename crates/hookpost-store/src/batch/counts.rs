//! Adds up a batch's results, so that each endpoint and each row of totals needs only one write.
//! PostgreSQL does the same in the statement that records them, which saves a round trip.

use hookpost_core::calendar::quarter_of;
use hookpost_core::ids::{AppKey, EndpointKey};
use hookpost_core::queue::DeliveryResult;
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;

/// The attempts that ended in one period.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct AttemptTotals {
    /// How many succeeded.
    pub succeeded: i64,
    /// How many failed.
    pub failed: i64,
    /// The sum of their durations.
    pub duration_ms: i64,
}

/// What a batch adds to one app's totals for a quarter of an hour.
pub struct TotalsChange {
    pub quarter: Timestamp,
    pub app: AppKey,
    pub added: AttemptTotals,
}

/// How a batch changes one endpoint's count of consecutive failures.
pub struct FailureChange {
    pub endpoint: EndpointKey,
    /// Whether an attempt succeeded. If so, the other fields count only what failed after it.
    pub had_success: bool,
    pub failures: i64,
    pub first_failure: Option<Timestamp>,
    /// The earliest end that the log has for those failures.
    pub streak_since: Option<Timestamp>,
}

impl FailureChange {
    fn new(endpoint: EndpointKey, had_success: bool) -> Self {
        Self { endpoint, had_success, failures: 0, first_failure: None, streak_since: None }
    }
}

#[derive(Default)]
pub struct AttemptCounts {
    pub failures: BTreeMap<EndpointKey, FailureChange>,
    pub totals: BTreeMap<(Timestamp, AppKey), TotalsChange>,
}

impl AttemptCounts {
    pub fn of<'a>(applied: impl IntoIterator<Item = &'a DeliveryResult>) -> Self {
        let mut counts = Self::default();
        for DeliveryResult { lane, at, attempt, .. } in applied {
            let Some(attempt) = attempt else { continue };
            let (ended_at, app) = (attempt.ended_at(), lane.app);
            let quarter = quarter_of(ended_at);
            let no_attempts = TotalsChange { quarter, app, added: AttemptTotals::default() };
            let totals = &mut counts.totals.entry((quarter, app)).or_insert(no_attempts).added;
            let no_failures = FailureChange::new(lane.endpoint, false);
            let change = counts.failures.entry(lane.endpoint).or_insert(no_failures);
            totals.duration_ms += i64::from(attempt.duration_ms);
            if attempt.error.is_none() {
                *change = FailureChange::new(lane.endpoint, true);
                totals.succeeded += 1;
            } else {
                change.failures += 1;
                change.first_failure.get_or_insert(*at);
                change.streak_since = change.streak_since.into_iter().chain([ended_at]).min();
                totals.failed += 1;
            }
        }
        counts
    }
}
