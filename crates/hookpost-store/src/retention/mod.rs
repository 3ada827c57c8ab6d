//! Removes what is older than the retention period, and the data of deleted apps. It works in short
//! transactions, so that publishing never waits long.
//!
//! An old event that must be kept is examined again in every pass from the start of the log. That
//! is the trade-off for having no index by expiry time, which would make every commit slower.
//!
//! Expired rows are removed without their apps' locks. They belong to deliveries that ended long
//! ago, so no result is written to them.

mod bodies;
mod deleted_apps;
mod events;
mod other_tables;
mod pass;
mod policies;
mod pruner;

pub use deleted_apps::PurgePass;
pub use pass::{RetentionCutoffs, RetentionPass, Sweep};
pub use policies::Policies;
pub use pruner::Retention;
