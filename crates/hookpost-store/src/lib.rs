//! Hookpost's storage, on SQLite or PostgreSQL. It knows nothing about HTTP or about who may do
//! what.
//!
//! Connect with [`Database`], and then call [`Store::open`], which migrates the schema. A [`Store`]
//! is only a collection of small types, such as [`AppStore`] and [`Queue`]. Each of them is cheap
//! to clone, so a caller keeps just the ones that it uses.
//!
//! # Layers
//!
//! Each module imports only from the rows below its own, or from a module to its left.
//!
//! | modules | job |
//! | --- | --- |
//! | `copy`, `database`, `store` | Open a database and assemble the store. |
//! | `catalog`, `log`, `queue`, `idempotency`, `erasure`, `retention`, `maintenance`, `schema` | The public types and the migrations. Their SQL is written once, for both databases. |
//! | `sqlite`, `postgres` | Implement `backend`, including the statements that run for every event. |
//! | `backend` | The traits for what differs between the databases. |
//! | `statements`, `batch` | Decide what a commit writes. They do no I/O. |
//! | `error`, `sql`, `page`, `scan`, `master_key`, `throttle` | Building blocks. |
//!
//! To add a column, write a migration for each database, and add one line to the table's
//! `writable_row!` or `bindings!` declaration. A new field of an endpoint's
//! [`Controls`](hookpost_core::controls::Controls) needs no change here, because they are stored as
//! one JSON text.
//!
//! # Invariants
//!
//! - A write is on disk when its call returns. It is one transaction, unless its documentation says
//!   that it works in steps.
//! - A key is never reused, even after its row has been deleted.
//! - Every change to the catalog increments the [`CatalogVersion`], and versions commit in order.
//!   A write that makes a cached record stale also records a [`Change`].
//! - A write that takes an [`Author`](hookpost_core::audit::Author) adds to the audit log in its own
//!   transaction. One that works in steps does so in one of them.
//! - After every commit, each ordering group that is not empty has exactly one head.
//! - Endpoints' URLs, secrets, custom headers, certificates and transformations, sources'
//!   secrets, and saved responses are stored only encrypted. No error quotes them.
//!
//! # Lock order
//!
//! SQLite has one writer, so its transactions take turns and can't deadlock. On PostgreSQL, every
//! transaction takes its locks in this order, and skips those that it doesn't need:
//!
//! 1. The `installation` row, for a change to the catalog. A result that disables an endpoint is one.
//! 2. The advisory lock on each app's resource ages, for sources that skip stale events.
//! 3. The unique entries for new event ids and de-duplication keys, in sorted order.
//! 4. The advisory lock on each app's queue, in the order of the apps' keys.
//! 5. The rows of this node's shards, shared, so that no other node takes them over meanwhile.
//! 6. Existing rows of `circuits`, `deliveries`, `pending`, `totals` and `endpoints`. They belong to
//!    the apps that are locked, so their order doesn't matter.
//!
//! Recording results, cancelling, regrouping and purging all take the app's lock before any of its
//! rows. Accepting events only inserts, and takes that lock last, and only to join an ordering group.
//! Leasing takes no app's lock: it waits only for its endpoint's row, and skips locked deliveries.
//!
//! One exception remains: a commit of results learns of its alerts while it holds its locks, and
//! stores them then. Their ids are new and their app is already locked, so it waits for nothing.
//!
//! If PostgreSQL does roll a transaction back, the error is [`StoreError::RolledBack`]. Nothing was
//! written, so it is safe to repeat. The writer and background jobs do so, and a user is asked to.

#![warn(missing_docs)]

#[macro_use]
mod sql;

mod backend;
mod batch;
mod catalog;
mod copy;
mod database;
mod erasure;
mod error;
mod idempotency;
mod log;
mod maintenance;
mod master_key;
mod page;
mod postgres;
mod queue;
mod retention;
mod scan;
mod schema;
mod sqlite;
mod statements;
mod store;
mod throttle;

pub use backend::{Wipe, Writers};
pub use batch::{
    AcceptedEvent, Alert, AttemptTotals, CommittedBatch, IdConflict, InboundOrigin, NewEvent,
    PublishResult, PublishStatus, Route, WriteBatch,
};
pub use catalog::{
    App, AppSettings, AppStore, AuditFilter, AuditStore, CatalogChanges, CatalogVersion,
    ChangeFeed, CircuitStates, CircuitStore, DeletedParent, EndpointEdit, EndpointLookups,
    EndpointSelector, EndpointStore, EventTypeDefinition, EventTypeEntry, EventTypeFilter,
    EventTypeStore, LiveEndpoint, Login, NewToken, NewUser, RegroupStore, Regrouping, Source,
    SourceSecret, SourceSettings, SourceStore, SsoIdentity, SvixTypeSettings, Tenant,
    TenantSettings, TenantStore, Token, TokenFilter, TokenHash, TokenStore, User, UserAccess,
    UserChange, UserStore,
};
pub use copy::{CopiedTable, CopyError, copy};
pub use database::Database;
pub use erasure::{Eraser, Erasure, ErasureStep, ErasureStore, NewErasure};
pub use error::{OpenError, Result, StoreError};
pub use idempotency::{IdempotencyStore, KeyState};
pub use log::{
    AccessibleTenant, AttemptFilter, BodySearch, Delivery, DeliveryCount, DeliveryCounts,
    DeliveryFilter, DeliveryHistory, DeliveryLog, Event, EventFilter, EventLog, EventProgress,
    LabelFilter, LastAttempt, LoggedAttempt, LoggedSourceRequest, OpenCircuit, Outcome,
    QueuePosition, References, Replay, ReplayResults, ReplayStore, ReplayTurns, Search,
    SearchProgress, SourceActivity, SourceRequest, SourceRequestFilter, SourceRequestLog,
    Statistics, UnforwardedRequest,
};
pub use maintenance::{
    ClockCorrection, ClockStep, DatabaseMonitor, DatabaseStats, DiskSpace, KeyRotation,
    RotationError,
};
pub use master_key::MasterKey;
pub use page::{Page, PageRequest};
pub use postgres::{
    Cluster, Membership, Node, NodeStatus, Notification, NotificationListener, Outbox, OutboxError,
    OutboxKey, OutboxRow, OutboxTable, PostgresAddress, PostgresSocket, PostgresUrl, RateReport,
    RefusedRow, RootCertificates, ScratchSchema, TlsOptions,
};
pub use queue::{
    AlertApp, AlertStore, Backlog, BacklogSelection, ExpiringEndpoint, ExpiryStore, Granted,
    LaneEndpoint, LeaseRequest, LeaseStore, Matching, Outage, Outlook, PendingChange,
    PendingCounts, PendingGroup, PendingScope, PendingSummary, Queue, ReleaseTurns,
    ScheduledDeliveries, UncommittedLeases,
};
pub use retention::{Policies, PurgePass, Retention, RetentionCutoffs, RetentionPass, Sweep};
pub use scan::LogScope;
pub use sqlite::{BackupError, BackupSource, PartialBackup, is_unused_folder};
pub use statements::audit::{AuditEntry, AuditRecord, Place};
pub use statements::change_log::{Change, TokenTag};
pub use store::{Catalog, Log, Maintenance, Store};
pub use throttle::BulkThrottle;
