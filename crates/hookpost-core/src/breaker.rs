//! The circuit breaker. It keeps only `open_until`, and derives its state from the time, so that
//! one stored number carries it across a restart.

use crate::ids::AppKey;
use crate::time::Timestamp;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

named_enum! {
    CircuitState {
        Closed = "CLOSED",
        Open = "OPEN",
        HalfOpen = "HALF_OPEN",
    }
}

impl CircuitState {
    pub fn at(now: Timestamp, open_until: Option<Timestamp>) -> Self {
        match open_until {
            None => Self::Closed,
            Some(until) if now < until => Self::Open,
            Some(_) => Self::HalfOpen,
        }
    }
}

named_enum! {
    /// What shares one breaker.
    BreakerScope {
        App = "APP",
        Endpoint = "ENDPOINT",
    }
}

/// Names a circuit within its app: by the profile if it spans the app, else by the endpoint's id.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct CircuitId {
    pub app: AppKey,
    pub name: Arc<str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BreakerPolicy {
    pub scope: BreakerScope,
    pub window: Duration,
    pub min_attempts: u32,
    pub failure_percent: u32,
    pub open_for: Duration,
}

impl BreakerPolicy {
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

/// Given to an attempt as it starts, and shown again with its result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BreakerPermit {
    generation: u64,
    pub is_probe: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    attempts: u64,
    failures: u64,
}

#[derive(Debug)]
pub struct Breaker {
    policy: BreakerPolicy,
    open_until: Option<Timestamp>,
    /// Counts changes, so that attempts from before the last one can't move it.
    generation: u64,
    probing: bool,
    /// One entry a millisecond at most, which bounds it at any rate of attempts.
    window: VecDeque<(Timestamp, Tally)>,
    total: Tally,
}

impl Breaker {
    pub fn new(policy: BreakerPolicy, open_until: Option<Timestamp>) -> Self {
        let (window, total) = Default::default();
        Self { policy, open_until, generation: 0, probing: false, window, total }
    }

    pub fn open_until(&self) -> Option<Timestamp> {
        self.open_until
    }

    pub fn state(&self, now: Timestamp) -> CircuitState {
        CircuitState::at(now, self.open_until)
    }

    pub fn awaits_probe(&self, now: Timestamp) -> bool {
        self.state(now) == CircuitState::HalfOpen && !self.probing
    }

    /// While it is half open, how long a failed probe opens it for.
    pub fn reopens_for(&self, now: Timestamp) -> Option<Duration> {
        (self.state(now) == CircuitState::HalfOpen).then_some(self.policy.open_for)
    }

    /// Notes the start of an attempt. Call it only when closed, or when it awaits its probe.
    pub fn start(&mut self) -> BreakerPermit {
        self.probing = self.open_until.is_some();
        BreakerPermit { generation: self.generation, is_probe: self.probing }
    }

    /// Counts a result, and says whether that opened or closed the circuit.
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

    /// An attempt ended with no result. If it was the probe, another may go.
    pub fn abandon(&mut self, permit: BreakerPermit) {
        if permit.generation == self.generation {
            self.probing = false;
        }
    }

    /// Opens or closes it, with an empty window.
    pub fn set(&mut self, open_until: Option<Timestamp>) {
        *self = Self { generation: self.generation + 1, ..Self::new(self.policy, open_until) };
    }

    /// Slides the window, and says whether it now holds too many failures.
    fn count(&mut self, succeeded: bool, now: Timestamp) -> bool {
        // An entry from the future is one from before the clock was set back.
        let is_stale = |at: Timestamp| at + self.policy.window <= now || at > now;
        while let Some((_, old)) = self.window.pop_front_if(|(at, _)| is_stale(*at)) {
            self.total.attempts -= old.attempts;
            self.total.failures -= old.failures;
        }
        if self.window.back().is_none_or(|(at, _)| *at != now) {
            self.window.push_back((now, Tally::default()));
        }
        let (_, latest) = self.window.back_mut().expect("an entry for now");
        for tally in [latest, &mut self.total] {
            tally.attempts += 1;
            tally.failures += u64::from(!succeeded);
        }
        self.total.attempts >= self.policy.min_attempts.into()
            && self.total.failures * 100
                >= self.total.attempts * u64::from(self.policy.failure_percent)
    }
}
