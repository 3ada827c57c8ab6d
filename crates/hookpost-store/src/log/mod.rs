//! The log of events, deliveries and attempts, and the long jobs that work through it.

mod deliveries;
mod events;
mod purge;
mod replays;
mod requests;
pub(crate) mod scan;

pub use deliveries::{Delivery, DeliveryFilter, DeliveryHistory};
pub use events::{Event, EventFilter};
pub use replays::Replay;
pub use requests::{SourceNotes, SourceRequest};
pub use scan::LogScope;
