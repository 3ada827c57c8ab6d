//! PostgreSQL, which several nodes can share.
//!
//! Accepting, recording and loading keep prepared statements, and so need sessions of their own, as
//! the listener for notifications does. On the other connections no state outlives a transaction,
//! so those may go through a connection pooler.

mod accept;
mod backend;
pub mod client;
mod cluster;
mod connect;
mod connection;
mod epochs;
mod error;
mod inbound;
mod loads;
mod locks;
mod notifications;
mod ordering;
mod outbox;
pub mod parameters;
pub mod pool;
mod publish;
mod rate_buckets;
mod record;
mod results;
mod scan;
mod scratch;
mod url;

pub use backend::Postgres;
pub use cluster::{Cluster, Membership, Node, NodeStatus};
pub use connect::PostgresAddress;
pub use notifications::{Notification, NotificationListener};
pub use outbox::{Outbox, OutboxError, OutboxKey, OutboxRow, OutboxTable, RefusedRow};
pub use rate_buckets::RateReport;
pub use scratch::ScratchSchema;
pub use url::{PostgresSocket, PostgresUrl, RootCertificates, TlsOptions};
