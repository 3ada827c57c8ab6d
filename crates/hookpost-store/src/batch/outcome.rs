//! What the store reports after it has committed a batch.

use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::NewDelivery;

/// What a commit stored.
#[derive(Debug)]
pub struct CommittedBatch {
    /// One result for each publish, in order.
    pub publish_results: Vec<PublishResult>,
    /// The new pending deliveries that are in no ordering group, and the groups' new heads.
    pub deliveries: Vec<NewDelivery>,
    /// The deliveries whose results changed nothing, because another result had come first. A
    /// scheduler's results are not listed.
    pub stale_results: Vec<DeliveryKey>,
    /// How many new deliveries were dropped at once: filtered out, stale or to a disabled endpoint.
    pub dropped_count: usize,
}

/// The outcome of each event of a publish, or the reason why none of them was stored.
pub type PublishResult = Result<Vec<AcceptedEvent>, IdConflict>;

/// The outcome of one event of an accepted publish.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AcceptedEvent {
    /// The number of active endpoints that want it. A repeated id reports the original's number.
    pub delivery_count: u32,
    /// Whether it was stored.
    pub status: PublishStatus,
}

/// Whether an accepted event is new.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PublishStatus {
    /// It was stored.
    New,
    /// It was stored, but is not sent, because the active endpoints that want it already have a
    /// newer event of its resource.
    Stale,
    /// Its event id was accepted before. Nothing was stored.
    DuplicateEvent,
    /// Its source has accepted its message id before. Nothing was stored.
    DuplicateMessage,
}

/// The event at this index of a publish has the id of a different event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IdConflict(pub usize);
