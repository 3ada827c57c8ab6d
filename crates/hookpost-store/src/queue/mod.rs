//! The queue of pending deliveries: what is committed for every event, what the scheduler loads,
//! and what users can do to a backlog.

mod alerts;
mod backlog;
mod delivery_queue;
mod expiry;
pub mod lanes;
mod leases;
mod pending_change;
mod scheduled;
mod summary;
mod unmatched;

pub use alerts::{AlertApp, AlertStore, Outage};
pub use backlog::{Backlog, BacklogSelection};
pub use delivery_queue::{LaneEndpoint, Queue};
pub use expiry::{ExpiringEndpoint, ExpiryStore};
pub use leases::{Granted, LeaseRequest, LeaseStore, Outlook, UncommittedLeases};
pub use pending_change::PendingChange;
pub use scheduled::{ReleaseTurns, ScheduledDeliveries};
pub use summary::{PendingCounts, PendingGroup, PendingScope, PendingSummary};
pub use unmatched::Matching;
