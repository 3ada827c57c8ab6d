//! Removes what is older than the retention period, and the data of deleted apps. It works in short
//! transactions, so that publishing never waits long.
//!
//! An old event that must be kept is examined again in every pass. That is the trade-off for having
//! no index by expiry time, which would make every commit slower.

mod deleted_apps;
mod events;
mod other_tables;
mod pass;
mod pruner;

pub use pass::{RetentionCutoffs, RetentionPass};
pub use pruner::Retention;
