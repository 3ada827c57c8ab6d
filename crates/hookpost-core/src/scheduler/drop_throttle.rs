//! Limits how fast a disabled endpoint's backlog is dropped.
//!
//! A delivery is dropped at the moment when its attempt would have started. Dropping takes no time,
//! so after each drop the lane waits as long as an attempt would have delayed the next one, based
//! on the endpoint's last attempt.

use crate::time::Timestamp;
use std::time::Duration;

/// After this many drops have replaced probes, the circuit is treated as closed. Otherwise the
/// backlog of a dead receiver would remain for months.
const MAX_PROBES: u32 = 20;

/// The lane resets it whenever its endpoint is loaded as active.
#[derive(Debug, Default)]
pub struct DropThrottle {
    next_us: i64,
    gap_us: i64,
    probes: u32,
}

impl DropThrottle {
    pub fn ready_at(&mut self, now: Timestamp) -> Timestamp {
        // The clock may have been set back.
        self.next_us = self.next_us.min(now.0 * 1000 + 999 + self.gap_us);
        Timestamp(self.next_us.div_euclid(1000))
    }

    /// Records a drop that replaced an attempt, which would have delayed the next one by `gap`. If
    /// the attempt would have been a probe, `reopens_for` is how long its failure would have opened
    /// the circuit.
    pub fn note_drop(&mut self, gap: Duration, reopens_for: Option<Duration>, now: Timestamp) {
        let reopens_for = reopens_for.filter(|_| self.probes < MAX_PROBES);
        self.probes += u32::from(reopens_for.is_some());
        self.gap_us = reopens_for.unwrap_or(gap).as_micros() as i64;
        self.next_us = self.next_us.max(now.0 * 1000) + self.gap_us;
    }
}
