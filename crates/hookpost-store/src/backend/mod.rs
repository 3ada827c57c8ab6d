//! The traits for what differs between SQLite and PostgreSQL. All other SQL is written once.

mod connection;
mod database;
mod session;

pub use connection::{
    DiskConnection, QueueChange, QueueConnection, SchemaConnection, SqlConnection,
};
pub use database::{
    Backend, CheckedStatement, Connections, DatabaseInfo, Dialect, Disk, LOADS_AT_ONCE, LogIndex,
    Migrator, QueueBackend, Wipe, Writers,
};
pub use session::{Session, Transaction};
