//! Creates and migrates the schema. A migration that has been released must never be edited.

mod conversions;
mod migrations;

pub use migrations::{MIGRATIONS, migrate};
