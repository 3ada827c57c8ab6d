//! SQLite's errors, as causes of the store's errors.

/// Ends the chain of causes at rusqlite's error, whose own source only repeats its message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DriverError(pub rusqlite::Error);
