//! How fast a disabled endpoint's backlog is dropped.
//!
//! A delivery is dropped when its attempt would have started. A drop takes no time, so each is
//! followed by the wait that its attempt would have caused, had it gone as the last one did.

use crate::time::Timestamp;
use std::time::Duration;

/// After this many, the circuit is taken to have closed. Otherwise a dead receiver's backlog would
/// stay for months.
const MOST_PROBES: u32 = 20;

/// It starts over whenever the endpoint is active.
#[derive(Debug, Default)]
pub struct DropPace {
    next_us: i64,
    gap_us: i64,
    probes: u32,
}

impl DropPace {
    pub fn ready_at(&mut self, now: Timestamp) -> Timestamp {
        // The clock may have been set back.
        self.next_us = self.next_us.min(now.0 * 1000 + 999 + self.gap_us);
        Timestamp(self.next_us.div_euclid(1000))
    }

    /// Notes a drop in place of an attempt that would have held the next back for `gap`. If that
    /// would have been a circuit's probe, `reopens_for` is how long its failure would have.
    pub fn note_drop(&mut self, gap: Duration, reopens_for: Option<Duration>, now: Timestamp) {
        let reopens_for = reopens_for.filter(|_| self.probes < MOST_PROBES);
        self.probes += u32::from(reopens_for.is_some());
        self.gap_us = reopens_for.unwrap_or(gap).as_micros() as i64;
        self.next_us = self.next_us.max(now.0 * 1000) + self.gap_us;
    }
}
