//! Reads the log of events, deliveries and attempts, and replays from it.

pub mod body_search;
mod deliveries;
mod delivery_counts;
mod delivery_filter;
pub mod events;
pub mod filters;
pub mod payloads;
mod replay_step;
mod replays;
mod search;
mod source_requests;
mod statistics;

pub use body_search::{BodySearch, SearchProgress};
pub use deliveries::{
    Delivery, DeliveryHistory, DeliveryLog, LastAttempt, LoggedAttempt, Outcome, QueuePosition,
};
pub use delivery_counts::{DeliveryCount, DeliveryCounts};
pub(crate) use delivery_filter::IS_LATEST;
pub use delivery_filter::{AttemptFilter, DeliveryFilter};
pub use events::{Event, EventFilter, EventLog, EventProgress, LabelFilter, References};
pub use replays::{Replay, ReplayResults, ReplayStore, ReplayTurns};
pub use search::{AccessibleTenant, Search, UnforwardedRequest};
pub use source_requests::{
    LoggedSourceRequest, SourceActivity, SourceRequest, SourceRequestFilter, SourceRequestLog,
};
pub use statistics::{OpenCircuit, Statistics};
