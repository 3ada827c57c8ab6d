//! A lane's rate limit.
//!
//! Starts are spaced evenly, so there is no opening burst. That alone would let attempts bunch
//! behind a slow connect, so each also counts from its start until a second after it was sent.

use crate::time::Timestamp;
use std::collections::VecDeque;
use std::time::Duration;

/// A second, and a margin for requests that take unequal times to arrive.
pub const WINDOW: Duration = Duration::from_millis(1030);
/// A start that is no later than this doesn't delay the ones after it.
const TIMER_SLACK_US: i64 = 20_000;

#[derive(Debug)]
pub struct Pace {
    pub per_second: u32,
    next_start_us: i64,
    /// Started, and not on the wire yet.
    unsent: usize,
    sent_at: VecDeque<Timestamp>,
}

impl Pace {
    pub fn new(per_second: u32, first_start: Timestamp) -> Self {
        Self {
            per_second,
            next_start_us: first_start.0 * 1000,
            unsent: 0,
            sent_at: VecDeque::new(),
        }
    }

    /// When the next attempt may start. There is no telling while only unsent ones hold it back.
    pub fn ready_at(&mut self, now: Timestamp) -> Option<Timestamp> {
        // The clock may have been set back.
        self.next_start_us = self.next_start_us.min((now + WINDOW).0 * 1000);
        self.sent_at.iter_mut().rev().take_while(|at| **at > now).for_each(|at| *at = now);
        while self.sent_at.pop_front_if(|at| *at + WINDOW <= now).is_some() {}

        let spaced = Timestamp(self.next_start_us.div_euclid(1000));
        match (self.unsent + self.sent_at.len()).checked_sub(self.per_second as usize) {
            Some(excess) => self.sent_at.get(excess).map(|&at| spaced.max(at + WINDOW)),
            None => Some(spaced),
        }
    }

    pub fn start(&mut self, now: Timestamp) {
        if now.0 * 1000 - self.next_start_us > TIMER_SLACK_US {
            self.next_start_us = now.0 * 1000;
        }
        self.next_start_us += 1_000_000 / i64::from(self.per_second);
        self.unsent += 1;
    }

    pub fn sent(&mut self, now: Timestamp) {
        self.unsent = self.unsent.saturating_sub(1);
        self.sent_at.push_back(now);
    }
}
