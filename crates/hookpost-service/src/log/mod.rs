//! Reads the log of events, deliveries and attempts.
//!
//! What a caller may not see is removed here: what belongs to an internal endpoint, and for a
//! customer the events whose types are not allowed.

mod queries;
mod reader;
mod replayed;
mod scope;
mod views;

pub use queries::{AttemptQuery, CurlQuery, DeliveryQuery, EventQuery};
pub use reader::Log;
pub(crate) use reader::require_content;
pub use scope::{Period, ReadScope};
pub use views::{
    Attempt, Curl, Delivery, DeliveryDetail, Event, EventDetail, EventList, Headers, SearchProgress,
};
