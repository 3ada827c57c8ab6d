//! The wall clock, which can be set to any time at any moment.

use hookpost_core::time::Timestamp;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::SystemTime;

static LATEST_MS: AtomicI64 = AtomicI64::new(0);

/// For times that are stored or sent. Timeouts use the monotonic clock.
pub fn now() -> Timestamp {
    let now = Timestamp::from(SystemTime::now());
    if now.0 > LATEST_MS.load(Relaxed) {
        LATEST_MS.fetch_max(now.0, Relaxed);
    }
    now
}

/// The latest time that [`now`] has given since this was last called.
pub fn take_latest() -> Timestamp {
    Timestamp(LATEST_MS.swap(0, Relaxed))
}
