use hookpost_core::time::Timestamp;
use std::time::SystemTime;

/// For times that are stored or shown. Timeouts use the monotonic clock.
pub fn now() -> Timestamp {
    SystemTime::now().into()
}
