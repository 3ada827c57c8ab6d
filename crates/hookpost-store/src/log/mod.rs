//! The log of events, deliveries and attempts, and the long jobs that work through it.

mod backlog;
mod deliveries;
mod events;
mod overview;
mod purge;
mod replays;
mod requests;
pub(crate) mod scan;
mod search;

pub use backlog::{LiveEndpoint, PendingGroup, Place};
pub use deliveries::{Delivery, DeliveryFilter, DeliveryHistory, LastAttempt};
pub use events::{Event, EventFilter};
pub use overview::OpenCircuit;
pub use replays::Replay;
pub use requests::{SourceNotes, SourceRequest};
pub use scan::LogScope;
pub use search::{Home, TurnedAway};
