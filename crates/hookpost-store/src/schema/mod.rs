//! Creates and migrates the schema. A migration that has been released must never be edited.

mod conversions;
mod migrations;
mod older_nodes;

pub use migrations::{MIGRATIONS, migrate};
