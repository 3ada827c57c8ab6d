//! The log of events, deliveries and attempts, and the long jobs that work through it.

mod backlog;
mod deliveries;
mod events;
mod overview;
mod purge;
mod replay_step;
mod replays;
mod requests;
pub(crate) mod scan;
mod search;

pub use backlog::{LiveEndpoint, PendingGroup, QueuePosition};
pub use deliveries::{Delivery, DeliveryFilter, DeliveryHistory, LastAttempt, LoggedAttempt};
pub use events::{Event, EventFilter};
pub use overview::OpenCircuit;
pub use replays::{Replay, ReplayResults};
pub use requests::{SourceActivity, SourceRequest};
pub use scan::LogScope;
pub use search::{AccessibleTenant, UnforwardedRequest};
