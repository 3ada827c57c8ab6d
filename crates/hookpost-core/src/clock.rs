//! Decides what time it is, given a system clock that can be set to any time at any moment.
//!
//! The system clock is believed at the start, and followed through small steps. After a larger
//! jump in either direction, time goes on by the monotonic clock until the jump has lasted long
//! enough to be taken for a correction. A jump that goes away before then changes nothing.

use crate::time::Timestamp;
use std::time::Duration;

/// A step up to this size is followed at once. Signatures allow for the same difference.
pub const MAX_CLOCK_STEP: Duration = Duration::from_mins(5);
/// How long a larger jump must last before it is followed.
pub const JUMP_CONFIRMATION_TIME: Duration = Duration::from_mins(10);
/// A smaller step back delays too little to be reported.
const SMALLEST_STEP_BACK: Duration = Duration::from_secs(2);

/// Both of the machine's clocks at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    /// Since any fixed moment, including the time that the machine was suspended.
    pub monotonic: Duration,
    pub system: Timestamp,
}

/// What a reading has shown. Each `by_ms` is positive if the system clock is ahead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClockChange {
    /// The system clock has jumped, and is not followed yet.
    Jumped { by_ms: i64 },
    /// The jump has gone away.
    Returned,
    /// The jump has lasted, and is followed from now on.
    Followed { by_ms: i64 },
}

/// The time that Hookpost goes by.
#[derive(Debug)]
pub struct Clock {
    /// The latest reading at which the system clock was believed.
    believed: Reading,
    jump: Option<Jump>,
    skipped: Option<Skipped>,
    set_back: Duration,
}

#[derive(Debug, Clone, Copy)]
struct Jump {
    by_ms: i64,
    /// The time that was given when the jump was first seen.
    seen_at: Timestamp,
}

/// The latest jump ahead that was followed.
#[derive(Debug, Clone, Copy)]
struct Skipped {
    jump: Jump,
    followed_at: Timestamp,
}

fn size(by_ms: i64) -> Duration {
    Duration::from_millis(by_ms.unsigned_abs())
}

impl Clock {
    /// Believes the first reading.
    pub fn new(first: Reading) -> Self {
        Self { believed: first, jump: None, skipped: None, set_back: Duration::ZERO }
    }

    /// Gives the time at this reading. Readings must be given in the order in which they were taken.
    pub fn read(&mut self, reading: Reading) -> (Timestamp, Option<ClockChange>) {
        let steady =
            self.believed.system + reading.monotonic.saturating_sub(self.believed.monotonic);
        let by_ms = reading.system.0.saturating_sub(steady.0);
        let same_jump =
            self.jump.filter(|it| size(by_ms.saturating_sub(it.by_ms)) <= MAX_CLOCK_STEP);
        let change = match same_jump {
            _ if size(by_ms) <= MAX_CLOCK_STEP => self.jump.map(|_| ClockChange::Returned),
            None => {
                self.jump = Some(Jump { by_ms, seen_at: steady });
                return (steady, Some(ClockChange::Jumped { by_ms }));
            }
            Some(jump) if steady.since(jump.seen_at) < JUMP_CONFIRMATION_TIME => {
                return (steady, None);
            }
            Some(jump) => {
                self.skipped = (by_ms > 0).then_some(Skipped { jump, followed_at: reading.system });
                Some(ClockChange::Followed { by_ms })
            }
        };
        let back = steady.since(reading.system);
        if back >= SMALLEST_STEP_BACK {
            self.set_back += back;
        }
        (self.believed, self.jump) = (reading, None);
        (reading.system, change)
    }

    /// How far the time has gone back since this was last called. Whatever began to wait before
    /// then would wait that much longer.
    pub fn take_set_back(&mut self) -> Duration {
        std::mem::take(&mut self.set_back)
    }

    /// A stored time before the one given is at least `age` old. What was stored while a jump ahead
    /// was on probation is younger than its time says, and must not expire when the jump is followed.
    pub fn ago(&self, now: Timestamp, age: Duration) -> Timestamp {
        let limit = now - age;
        match self.skipped {
            Some(Skipped { jump, followed_at }) if limit < followed_at => {
                limit.min(jump.seen_at.max(limit - size(jump.by_ms)))
            }
            _ => limit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ClockChange::{Followed, Jumped, Returned};
    use super::*;

    const START: i64 = 1_800_000_000_000;
    const MINUTE: i64 = 60_000;
    const DAY: i64 = 24 * 60 * MINUTE;
    const YEAR: i64 = 365 * DAY;

    fn clock() -> Clock {
        Clock::new(Reading { monotonic: Duration::ZERO, system: Timestamp(START) })
    }

    /// Reads after `elapsed` with the system clock `off`, and gives how far off the answer is.
    fn read(clock: &mut Clock, elapsed: i64, off: i64) -> (i64, Option<ClockChange>) {
        let system = Timestamp(START + elapsed + off);
        let (now, change) = clock.read(Reading { monotonic: size(elapsed), system });
        (now.0 - START - elapsed, change)
    }

    #[test]
    fn a_step_of_up_to_five_minutes_is_followed_at_once() {
        let mut clock = clock();
        assert_eq!(read(&mut clock, 1, 5 * MINUTE), (5 * MINUTE, None));
        assert_eq!(read(&mut clock, 2, 5 * MINUTE - 1999), (5 * MINUTE - 1999, None));
        assert_eq!(clock.take_set_back(), Duration::ZERO);
        assert_eq!(read(&mut clock, 3, -1999), (-1999, None));
        assert_eq!(read(&mut clock, 4, -3999), (-3999, None));
        assert_eq!(clock.take_set_back(), Duration::from_secs(302));
        assert_eq!(clock.take_set_back(), Duration::ZERO);
    }

    #[test]
    fn a_jump_that_goes_away_changes_nothing() {
        for by_ms in [5 * MINUTE + 1, -5 * MINUTE - 1, YEAR, -YEAR] {
            let mut clock = clock();
            assert_eq!(read(&mut clock, MINUTE, by_ms), (0, Some(Jumped { by_ms })));
            assert_eq!(read(&mut clock, 11 * MINUTE - 1, by_ms), (0, None));
            assert_eq!(read(&mut clock, 11 * MINUTE, 0), (0, Some(Returned)));
            assert_eq!(read(&mut clock, 12 * MINUTE, by_ms), (0, Some(Jumped { by_ms })));
            assert_eq!(clock.take_set_back(), Duration::ZERO);
        }
    }

    #[test]
    fn a_jump_that_lasts_ten_minutes_is_followed() {
        for (by_ms, set_back) in [(YEAR, 0), (-YEAR, YEAR)] {
            let mut clock = clock();
            read(&mut clock, MINUTE, by_ms + 1000);
            assert_eq!(read(&mut clock, 11 * MINUTE, by_ms), (by_ms, Some(Followed { by_ms })));
            assert_eq!(read(&mut clock, 12 * MINUTE, by_ms), (by_ms, None));
            assert_eq!(clock.take_set_back(), size(set_back));
        }
    }

    #[test]
    fn a_second_jump_starts_its_own_ten_minutes() {
        let mut clock = clock();
        read(&mut clock, 0, DAY);
        assert_eq!(read(&mut clock, 9 * MINUTE, YEAR), (0, Some(Jumped { by_ms: YEAR })));
        assert_eq!(read(&mut clock, 18 * MINUTE, YEAR), (0, None));
        assert_eq!(read(&mut clock, 19 * MINUTE, YEAR).0, YEAR);
    }

    #[test]
    fn time_that_passed_on_both_clocks_is_no_jump() {
        assert_eq!(read(&mut clock(), 40 * DAY, 0), (0, None));
    }

    #[test]
    fn what_was_stored_during_the_ten_minutes_keeps_its_true_age() {
        let mut clock = clock();
        read(&mut clock, 0, YEAR);
        read(&mut clock, 10 * MINUTE, YEAR);
        let limit =
            |elapsed| clock.ago(Timestamp(START + YEAR + elapsed), size(30 * DAY)).0 - START;
        assert_eq!(limit(10 * MINUTE), 0);
        assert_eq!(limit(30 * DAY + MINUTE), MINUTE);
        assert_eq!(limit(31 * DAY), YEAR + DAY);
    }
}
