//! An outbox: a table in an application's own database, whose rows are events to publish.
//!
//! Transactions commit in another order than that of their rows' ids. So nothing here remembers a
//! position. Each read starts at the lowest id that is left, and a row is deleted once it is published.

mod session;
mod table;

pub use session::{Outbox, OutboxError, OutboxKey, OutboxRow, RefusedRow};
pub use table::OutboxTable;
