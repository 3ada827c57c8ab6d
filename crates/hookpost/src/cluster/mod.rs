//! A node's dealings with the other nodes, all of which go through the database.

mod keeper;
mod notices;

pub use keeper::Keeper;
pub use notices::{announce_due_lanes, listen};
