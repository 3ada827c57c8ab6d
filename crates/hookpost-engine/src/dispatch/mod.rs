//! The two tasks that every event passes through: the writer, which commits in batches, and the
//! driver, which runs the scheduler and starts attempts.
//!
//! ```text
//! events ──> writer ── scheduler events, in commit order ──> driver ──> attempts
//!              ^─────────────── results and loads ─────────────┘
//! ```
//!
//! The channels between them have no limit of their own. An event needs a permit from admission,
//! and the scheduler limits how many results and loads are outstanding.

mod admission;
mod attempt;
mod driver;
mod scheduler_handle;
mod writer;
mod writer_handle;

pub use driver::Driver;
pub use scheduler_handle::{DueLanes, SchedulerHandle};
pub use writer::Writer;
pub use writer_handle::WriterHandle;
