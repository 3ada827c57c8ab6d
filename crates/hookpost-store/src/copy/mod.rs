//! Copies a stopped SQLite installation into an empty PostgreSQL database.
//!
//! It takes the tables and their columns from SQLite's schema, so a migration needs no change here.

mod error;
mod export;
mod import;
mod table;
mod transfer;

pub use error::CopyError;
pub use import::reject_unfinished_copy;
pub use table::CopiedTable;
pub use transfer::copy;
