//! The work that goes on between requests, one job to a file.
//!
//! Each job finds its work in the store, so a restart loses none of it. A step that fails is logged
//! and tried again. Bulk work goes in short steps that leave most of the time to new events.

mod bulk;
mod clock_steps;
mod erasures;
mod expiry;
mod master_key;
mod outages;
mod polling;
mod retention;
mod scheduled;
mod wal;

pub use bulk::BulkRunner;
pub use clock_steps::ClockFollower;
pub use erasures::ErasureRunner;
pub use expiry::Expirer;
pub use master_key::watch_master_key;
pub use outages::OutageReporter;
pub use polling::{poll_catalog, poll_queue};
pub use retention::Pruner;
pub use scheduled::release_scheduled;
pub use wal::{checkpoint, limit_wal};
