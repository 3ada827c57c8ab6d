//! Reads the machine's clocks for the process's one [`Clock`], which decides what time it is.

use hookpost_core::clock::{Clock, ClockChange, JUMP_CONFIRMATION_TIME, MAX_CLOCK_STEP, Reading};
use hookpost_core::time::Timestamp;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// If reading the clocks takes longer, the process was paused in between, which looks like a step.
const LONGEST_READING: Duration = Duration::from_millis(250);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static CLOCK: LazyLock<Mutex<Clock>> = LazyLock::new(|| Clock::new(take_reading()).into());

/// The time to store, to sign with, and to compare due times with. It is the system's time, except
/// for a while after that has jumped. Timeouts use the monotonic clock.
pub fn now() -> Timestamp {
    let mut clock = lock();
    let (now, change) = clock.read(take_reading());
    drop(clock);
    if let Some(change) = change {
        log(change);
    }
    now
}

/// Returns the cutoff for an age: a stored time before it is at least `age` old at `now`, even if
/// the clock has jumped since.
pub fn ago(now: Timestamp, age: Duration) -> Timestamp {
    lock().ago(now, age)
}

/// Returns how far [`now`] has gone back since this was last called.
pub fn take_set_back() -> Duration {
    now();
    lock().take_set_back()
}

/// Runs a check of a sender's signed time. During a jump it is not known which time is right, and
/// rejecting the request may lose an event, so the check passes if it passes at either time.
pub fn at_either_time<T, E>(check: impl Fn(SystemTime) -> Result<T, E>) -> Result<T, E> {
    let (now, system) = (now(), Timestamp::from(SystemTime::now()));
    let has_jumped = now.since(system).max(system.since(now)) > MAX_CLOCK_STEP;
    match check(now.into()) {
        Err(error) if has_jumped => check(system.into()).map_err(|_| error),
        checked => checked,
    }
}

/// Makes rustls check certificates at [`now`], so that a jump doesn't use up a delivery's attempts.
#[derive(Debug)]
pub struct CertificateTime;

impl rustls::time_provider::TimeProvider for CertificateTime {
    fn current_time(&self) -> Option<rustls::pki_types::UnixTime> {
        Some(rustls::pki_types::UnixTime::since_unix_epoch(now().since(Timestamp(0))))
    }
}

fn lock() -> MutexGuard<'static, Clock> {
    CLOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_reading() -> Reading {
    loop {
        let awake = START.elapsed();
        let reading = Reading { monotonic: awake + suspended(), system: SystemTime::now().into() };
        if START.elapsed().saturating_sub(awake) <= LONGEST_READING {
            return reading;
        }
    }
}

/// How long the machine has been suspended since it booted, which [`Instant`] leaves out.
#[cfg(target_os = "linux")]
fn suspended() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    let read = |clock| Duration::try_from(clock_gettime(clock)).unwrap_or_default();
    let awake = read(ClockId::Monotonic);
    read(ClockId::Boottime).saturating_sub(awake)
}

/// Elsewhere, waking from a suspension counts as a jump ahead.
#[cfg(not(target_os = "linux"))]
fn suspended() -> Duration {
    Duration::ZERO
}

fn log(change: ClockChange) {
    let minutes = JUMP_CONFIRMATION_TIME.as_secs() / 60;
    let describe = |by_ms: i64| {
        (if by_ms > 0 { "ahead" } else { "back" }, (by_ms.unsigned_abs() + 500) / 1000)
    };
    match change {
        ClockChange::Jumped { by_ms } => {
            let (direction, seconds) = describe(by_ms);
            tracing::warn!(
                seconds,
                "the system clock jumped {direction}; it is ignored until that has lasted \
                 {minutes} minutes, or the server is restarted"
            );
        }
        ClockChange::Returned => tracing::warn!("the system clock is back at the expected time"),
        ClockChange::Followed { by_ms } => {
            let (direction, seconds) = describe(by_ms);
            tracing::warn!(
                seconds,
                "the system clock's jump {direction} has lasted {minutes} minutes, so Hookpost \
                 now uses the new time"
            );
        }
    }
}
