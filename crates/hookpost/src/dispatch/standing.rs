//! For how long a node may act on what it knows.
//!
//! In a cluster, a node uses its caches only while it has lately confirmed the catalog's version,
//! and a change waits for longer than that before it is answered. So no node acts on the old state
//! afterwards, whether or not a notice reached it. A process with its own database needs neither.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// How long a change waits.
pub const CHANGE_WAIT: Duration = Duration::from_millis(250);
/// The rest of the wait is for an attempt to get from the scheduler to its task.
const CONFIRMED_FOR: Duration = Duration::from_millis(180);
/// A node that is busy confirms early, so that it never has to pause.
const CONFIRM_AGAIN_AFTER: Duration = Duration::from_millis(90);

const TOO_MANY_LATE_CHECKS: u32 = 10;
pub(super) const TOO_FAR: &str =
    "the database takes over 180 ms to answer, which is too long for this node to send";

pub struct Standing {
    times: Option<Mutex<Times>>,
    /// Rung when the catalog should be looked at.
    pub check_wanted: Notify,
}

#[derive(Clone, Copy, Default)]
struct Times {
    lease_until: Option<Instant>,
    confirmed: Option<Check>,
    /// How many checks in a row had run out by the time they ended.
    late_checks: u32,
}

/// Taken before the catalog's version is read.
#[derive(Clone, Copy)]
pub struct Check {
    pub began: Instant,
    /// A change doesn't wait for a node that it can't see, so a check counts only under a lease.
    lease_until: Option<Instant>,
}

impl Check {
    fn lasts(self, duration: Duration) -> Instant {
        (self.began + duration).min(self.lease_until.unwrap_or(self.began))
    }
}

impl Standing {
    pub fn new(in_cluster: bool) -> Self {
        Self { times: in_cluster.then(Mutex::default), check_wanted: Notify::new() }
    }

    pub fn holds_lease(&self) -> bool {
        self.times()
            .is_none_or(|times| times.lease_until.is_some_and(|until| Instant::now() < until))
    }

    pub(super) fn set_lease(&self, until: Option<Instant>) {
        self.times().iter_mut().for_each(|times| times.lease_until = until);
    }

    pub fn begin_check(&self) -> Check {
        Check {
            began: Instant::now(),
            lease_until: self.times().and_then(|times| times.lease_until),
        }
    }

    /// Call it once all that the check found has been applied.
    pub fn confirm(&self, check: Check) {
        let Some(mut times) = self.times() else { return };
        times.confirmed = Some(check);
        times.late_checks = if check.began.elapsed() < CONFIRMED_FOR {
            0
        } else {
            times.late_checks.saturating_add(1)
        };
        if times.late_checks == TOO_MANY_LATE_CHECKS {
            tracing::error!("{TOO_FAR}");
        }
    }

    pub(super) fn is_too_far(&self) -> bool {
        self.times().is_some_and(|times| times.late_checks >= TOO_MANY_LATE_CHECKS)
    }

    /// Also asks for the next check, when it is time.
    pub fn is_confirmed(&self) -> bool {
        let Some(confirmed) = self.times().map(|times| times.confirmed) else { return true };
        let now = Instant::now();
        let lasts = |duration| confirmed.is_some_and(|check| now < check.lasts(duration));
        if !lasts(CONFIRM_AGAIN_AFTER) {
            self.check_wanted.notify_one();
        }
        lasts(CONFIRMED_FOR)
    }

    /// An attempt that is decided on now must begin before this, or not at all.
    pub(super) fn begin_by(&self) -> Option<Instant> {
        self.times()?.confirmed.map(|check| check.lasts(CHANGE_WAIT))
    }

    fn times(&self) -> Option<MutexGuard<'_, Times>> {
        Some(self.times.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
