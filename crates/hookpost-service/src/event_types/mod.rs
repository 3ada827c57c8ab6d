//! A tenant's catalog of event types, with their descriptions, schemas and examples.

mod fields;
mod manage;

pub use fields::{CatalogEntry, EventTypeFields, SvixTypeFields};
pub use manage::EventTypes;
