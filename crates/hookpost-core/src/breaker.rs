//! The circuit breaker, which suspends sending to a receiver that keeps failing.
//!
//! A closed circuit counts attempts in a sliding window, and opens when too many have failed. After
//! a fixed time it is half open, and one attempt, the probe, closes or reopens it. The state is
//! derived from `open_until` and the current time, so that one stored value preserves it across a
//! restart.

use crate::ids::AppKey;
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

named_enum! {
    /// Whether a circuit lets attempts start.
    CircuitState {
        /// Attempts start as usual.
        Closed = "CLOSED",
        /// No attempt starts.
        Open = "OPEN",
        /// One attempt may start, as the probe.
        HalfOpen = "HALF_OPEN",
    }
}

impl CircuitState {
    /// Returns the state at `now` of a circuit with this stored `open_until`.
    pub fn at(now: Timestamp, open_until: Option<Timestamp>) -> Self {
        match open_until {
            None => Self::Closed,
            Some(until) if now < until => Self::Open,
            Some(_) => Self::HalfOpen,
        }
    }
}

named_enum! {
    /// Which endpoints share one circuit.
    BreakerScope {
        /// All of an app's endpoints that have the same profile.
        App = "APP",
        /// Each endpoint has its own.
        Endpoint = "ENDPOINT",
    }
}

/// Identifies a circuit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CircuitId {
    /// The app that it belongs to.
    pub app: AppKey,
    /// The profile's name if the circuit covers the app, and otherwise the endpoint's id.
    pub name: Arc<str>,
}

/// The part of a profile that says when a circuit opens, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BreakerPolicy {
    /// Which endpoints share one circuit.
    pub scope: BreakerScope,
    /// How long a finished attempt is counted.
    pub window: Duration,
    /// The circuit stays closed while the window has fewer attempts than this.
    pub min_attempts: u32,
    /// The circuit opens when at least this percentage of the window's attempts have failed.
    pub failure_percent: u32,
    /// How long the circuit stays open before a probe is allowed.
    pub open_for: Duration,
}

impl BreakerPolicy {
    /// Returns the policy of the built-in profiles: the circuit opens for 30 seconds when at least
    /// half of 5 or more attempts in 10 seconds have failed.
    pub const fn default_for(scope: BreakerScope) -> Self {
        Self {
            scope,
            window: Duration::from_secs(10),
            min_attempts: 5,
            failure_percent: 50,
            open_for: Duration::from_secs(30),
        }
    }
}

/// Issued when an attempt starts, and passed back when it ends. It lets the breaker ignore attempts
/// that started before the circuit last changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BreakerPermit {
    generation: u64,
    /// Whether the attempt is the probe of a half-open circuit.
    pub is_probe: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct AttemptCounts {
    attempts: u64,
    failures: u64,
}

/// The state of one circuit.
#[derive(Debug)]
pub struct Breaker {
    policy: BreakerPolicy,
    open_until: Option<Timestamp>,
    /// Counts the changes of state. The result of an attempt from an earlier generation is ignored.
    generation: u64,
    probing: bool,
    /// Has at most one entry for each millisecond, which limits its size at any rate of attempts.
    window: VecDeque<(Timestamp, AttemptCounts)>,
    total: AttemptCounts,
}

impl Breaker {
    /// Creates a breaker with an empty window. It is closed if `open_until` is `None`.
    pub fn new(policy: BreakerPolicy, open_until: Option<Timestamp>) -> Self {
        let (window, total) = Default::default();
        Self { policy, open_until, generation: 0, probing: false, window, total }
    }

    /// Returns the value to store: the end of the open period, or `None` if the circuit is closed.
    pub fn open_until(&self) -> Option<Timestamp> {
        self.open_until
    }

    /// Returns whether the circuit is closed, open or half open at `now`.
    pub fn state(&self, now: Timestamp) -> CircuitState {
        CircuitState::at(now, self.open_until)
    }

    /// Returns whether the circuit is half open and no probe is in flight.
    pub fn awaits_probe(&self, now: Timestamp) -> bool {
        self.state(now) == CircuitState::HalfOpen && !self.probing
    }

    /// Returns how long a failed probe would open the circuit, or `None` unless it is half open.
    pub fn reopens_for(&self, now: Timestamp) -> Option<Duration> {
        (self.state(now) == CircuitState::HalfOpen).then_some(self.policy.open_for)
    }

    /// Records the start of an attempt. Call it only if the circuit is closed or [awaits its
    /// probe](Self::awaits_probe).
    pub fn start(&mut self) -> BreakerPermit {
        self.probing = self.open_until.is_some();
        BreakerPermit { generation: self.generation, is_probe: self.probing }
    }

    /// Counts the result of an attempt. Returns whether that opened or closed the circuit.
    pub fn finish(&mut self, permit: BreakerPermit, succeeded: bool, now: Timestamp) -> bool {
        if permit.generation != self.generation {
            return false;
        }
        let opens = if permit.is_probe { !succeeded } else { self.count(succeeded, now) };
        let changes = opens || permit.is_probe;
        if changes {
            self.set(opens.then(|| now + self.policy.open_for));
        }
        changes
    }

    /// Records that an attempt ended without a result. If it was the probe, another probe may
    /// start.
    pub fn abandon(&mut self, permit: BreakerPermit) {
        if permit.generation == self.generation {
            self.probing = false;
        }
    }

    /// Opens the circuit until the given time, or closes it. This empties the window, and the
    /// attempts in flight will not be counted.
    pub fn set(&mut self, open_until: Option<Timestamp>) {
        *self = Self { generation: self.generation + 1, ..Self::new(self.policy, open_until) };
    }

    /// Adds a result to the sliding window. Returns whether the window then has too many failures.
    fn count(&mut self, succeeded: bool, now: Timestamp) -> bool {
        // An entry in the future was added before the clock was set back.
        let is_stale = |at: Timestamp| at + self.policy.window <= now || at > now;
        while let Some((_, old)) = self.window.pop_front_if(|(at, _)| is_stale(*at)) {
            self.total.attempts -= old.attempts;
            self.total.failures -= old.failures;
        }
        if self.window.back().is_none_or(|(at, _)| *at != now) {
            self.window.push_back((now, AttemptCounts::default()));
        }
        let (_, latest) = self.window.back_mut().expect("an entry for now");
        for counts in [latest, &mut self.total] {
            counts.attempts += 1;
            counts.failures += u64::from(!succeeded);
        }
        self.total.attempts >= self.policy.min_attempts.into()
            && self.total.failures * 100
                >= self.total.attempts * u64::from(self.policy.failure_percent)
    }
}
