//! Work on the database as a whole.

mod clock;
mod disk;
mod key_rotation;
mod monitor;

pub use clock::{ClockCorrection, ClockStep};
pub use disk::DiskSpace;
pub use key_rotation::{KeyRotation, RotationError};
pub use monitor::{DatabaseMonitor, DatabaseStats};
