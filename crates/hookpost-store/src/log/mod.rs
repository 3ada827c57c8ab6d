//! Reads the log of events, deliveries and attempts, and replays from it.

mod deliveries;
mod delivery_counts;
mod delivery_filter;
mod erasure;
mod events;
mod filters;
pub mod payloads;
mod replay_step;
mod replays;
mod search;
mod source_requests;
mod statistics;

pub use deliveries::{
    Delivery, DeliveryHistory, DeliveryLog, LastAttempt, LoggedAttempt, QueuePosition,
};
pub use delivery_counts::{DeliveryCount, DeliveryCounts};
pub use delivery_filter::{AttemptFilter, DeliveryFilter};
pub use erasure::ErasureStore;
pub use events::{Event, EventFilter, EventLog, EventProgress, LabelFilter};
pub use replays::{Replay, ReplayResults, ReplayStore, ReplayTurns};
pub use search::{AccessibleTenant, Search, UnforwardedRequest};
pub use source_requests::{
    LoggedSourceRequest, SourceActivity, SourceRequest, SourceRequestFilter, SourceRequestLog,
};
pub use statistics::{OpenCircuit, Statistics};
