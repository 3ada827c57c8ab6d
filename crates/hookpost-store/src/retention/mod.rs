//! Removes what has outlived the retention period, in short transactions.
//!
//! An old event that must stay is looked at again in every pass. That is the price of having no
//! index by expiry, which every commit would pay for.

mod events;
mod leftovers;

pub use events::RetentionPass;

use crate::Result;
use hookpost_core::time::Timestamp;
use std::time::Duration;

/// Senders retry for days, and people resend by hand for longer.
const SHORTEST_INBOX_MEMORY: Duration = Duration::from_hours(30 * 24);

/// What has expired at one moment.
#[derive(Debug, Clone, Copy)]
pub struct RetentionCutoffs {
    now: Timestamp,
    /// What is older than these may go.
    log: Timestamp,
    inbox: Timestamp,
}

impl RetentionCutoffs {
    /// For a clock that has never jumped.
    pub fn new(now: Timestamp, retention: Duration) -> Self {
        Self::with_clock(now, retention, |age| now - age)
    }

    /// `ago` gives the stored time before which everything has at least a given age.
    pub fn with_clock(
        now: Timestamp,
        retention: Duration,
        ago: impl Fn(Duration) -> Timestamp,
    ) -> Self {
        Self { now, log: ago(retention), inbox: ago(retention.max(SHORTEST_INBOX_MEMORY)) }
    }
}

impl crate::DiskSpace {
    /// Gives a little unused room back to the file system, and says whether there is more to give.
    pub async fn shrink(&self) -> Result<bool> {
        self.backend.shrink().await
    }

    /// Empties SQLite's WAL if readers have kept it from starting over. Says whether it is within
    /// its limit now.
    pub async fn limit_wal(&self) -> Result<bool> {
        self.backend.limit_wal().await
    }
}
