//! The ways in which the engine fails.

use hookpost_store::StoreError;

/// Why events were not acknowledged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SubmitError {
    /// Nothing was stored.
    #[error("too many events are waiting to be committed")]
    Overloaded,
    /// The commit failed or timed out, and may still have taken effect.
    #[error("the database did not confirm the commit")]
    Unconfirmed,
    /// The event at this index has the id of a different event. Nothing was stored.
    #[error("an event has the id of a different event")]
    IdConflict(usize),
    /// The batch would create more than this many deliveries. Nothing was stored.
    #[error("a batch may create at most {0} deliveries")]
    TooManyDeliveries(usize),
}

/// Why this node can't accept and send events at the moment.
#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    /// The catalog could not be read.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The writer or the driver has ended.
    #[error("the delivery engine has stopped")]
    Stopped,
    /// The node's lease has expired.
    #[error("this node can't renew its lease in the database")]
    NoLease,
    /// Checks of the catalog keep expiring before they finish.
    #[error("the database takes over 180 ms to answer, which is too long for this node to send")]
    SlowDatabase,
    /// Commits keep failing.
    #[error("the database is rejecting writes")]
    WritesFail,
}

/// Why the engine can't go on. The process must exit.
#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    /// The writer or the driver has ended.
    #[error("the delivery engine stopped unexpectedly")]
    SenderStopped,
    /// A background job has ended.
    #[error("the background work stopped unexpectedly")]
    JobStopped,
    /// This node can no longer decrypt secrets.
    #[error("the master key has been replaced; start again with the new one")]
    MasterKeyReplaced,
}
