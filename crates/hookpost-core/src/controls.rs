//! What an endpoint can ask of its deliveries. Each control is off by default.

use crate::filter::Filter;
use crate::time::Timestamp;
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Controls {
    pub rate_limit_per_second: Option<u32>,
    pub max_concurrency: Option<u32>,
    pub filter: Option<Filter>,
    pub paused_until: Option<Timestamp>,
    pub disable_after_seconds: Option<u32>,
}

impl Controls {
    pub const DEFAULT_CONCURRENCY: u32 = 64;
    pub const MAX_CONCURRENCY: u32 = 1000;
    pub const MAX_RATE: u32 = 100_000;
    pub const MAX_DISABLE_AFTER_SECONDS: u32 = 366 * 24 * 3600;

    pub fn passes_filter(&self, body: &[u8]) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.matches(body))
    }

    /// The end of the pause, while it lasts.
    pub fn pause_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.paused_until.filter(|&until| now < until)
    }

    /// Whether a failure `now` disables the endpoint. What failed before a pause doesn't count.
    pub fn has_failed_too_long(&self, failing_since: Timestamp, now: Timestamp) -> bool {
        let since = self.paused_until.map_or(failing_since, |until| until.max(failing_since));
        self.disable_after_seconds
            .is_some_and(|seconds| since + Duration::from_secs(seconds.into()) <= now)
    }
}
