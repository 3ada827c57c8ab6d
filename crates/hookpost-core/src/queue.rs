//! The values that the scheduler and the store exchange: pending deliveries in one direction, and
//! their results in the other.

use crate::audit::HistoryCause;
use crate::breaker::CircuitId;
use crate::delivery::{Attempt, DeliveryStatus, Reason};
use crate::event::Payload;
use crate::ids::{DeliveryKey, EventKey, LaneId, TenantKey};
use crate::time::Timestamp;
use std::sync::Arc;

/// A delivery that has not succeeded, failed or been dropped yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PendingDelivery {
    /// The delivery's key.
    pub delivery: DeliveryKey,
    /// The key of its event.
    pub event: EventKey,
    /// The earliest time for its next attempt.
    pub due_at: Timestamp,
    /// When it was created or, if the publisher scheduled it, when it was first due.
    pub pending_since: Timestamp,
    /// How many attempts have been recorded.
    pub attempt_count: u32,
    /// The length of the event's body in bytes, which is known even if `payload` is not.
    pub body_len: usize,
    /// Whether it is the head of an ordering group, so that others may be waiting for it to end.
    pub is_ordered: bool,
    /// The event, if there is room to keep it in memory. Otherwise the attempt reads it from the
    /// store.
    pub payload: Option<Arc<Payload>>,
}

impl PendingDelivery {
    /// Returns its position in its lane.
    pub fn cursor(&self) -> Cursor {
        Cursor { due_at: self.due_at, delivery: self.delivery }
    }
}

/// A position in a lane, whose deliveries are sorted by due time and then by key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    /// The due time.
    pub due_at: Timestamp,
    /// The position among the deliveries that are due at that time.
    pub delivery: DeliveryKey,
}

impl Cursor {
    /// Comes before every delivery.
    pub const START: Self = Self::before(Timestamp(i64::MIN));

    /// Returns the position before every delivery that is due at `due_at`.
    pub const fn before(due_at: Timestamp) -> Self {
        Self { due_at, delivery: DeliveryKey(0) }
    }
}

/// A delivery that a commit has created, or has made the head of its ordering group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewDelivery {
    /// The tenant of its app.
    pub tenant: TenantKey,
    /// Its lane.
    pub lane: LaneId,
    /// The delivery.
    pub pending: PendingDelivery,
}

/// Asks the store for a lane's earliest pending deliveries.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WindowRequest {
    /// The lane to read.
    pub lane: LaneId,
    /// The lane's tenant. Tenants take turns when loads have to wait.
    pub tenant: TenantKey,
    /// Deliveries before this position are ignored. The store then has no need to pass over the
    /// rows of those that have ended, which PostgreSQL keeps while any old transaction is open.
    pub from: Cursor,
    /// Only deliveries that are due at or before this time are returned.
    pub due_by: Timestamp,
    /// The most deliveries to return.
    pub limit: usize,
    /// Deliveries to leave out, because the scheduler already has them: they are waiting, in
    /// flight, or have a result that is not recorded yet.
    pub skip: Vec<DeliveryKey>,
}

/// The store's answer to a [`WindowRequest`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Window {
    /// The deliveries that are due, earliest first.
    pub due: Vec<PendingDelivery>,
    /// The position of the first delivery after them that is not skipped.
    pub next: Option<Cursor>,
}

/// The state of a delivery after an attempt or a drop.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NextState {
    /// The receiver accepted it.
    Succeeded,
    /// It stays pending, and is due again at this time.
    RetryAt(Timestamp),
    /// The attempt failed or the delivery has expired, and there will be no retry.
    Failed(Reason),
    /// It ends without another attempt.
    Dropped(Reason),
}

impl NextState {
    /// Returns the status that the log shows for this state.
    pub fn status(self) -> DeliveryStatus {
        match self {
            Self::Succeeded => DeliveryStatus::Succeeded,
            Self::RetryAt(_) => DeliveryStatus::Pending,
            Self::Failed(_) => DeliveryStatus::Failed,
            Self::Dropped(_) => DeliveryStatus::Dropped,
        }
    }

    /// Returns why the delivery failed or was dropped, if it did.
    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Failed(reason) | Self::Dropped(reason) => Some(reason),
            Self::Succeeded | Self::RetryAt(_) => None,
        }
    }

    /// Returns the next due time, or `None` if the delivery has ended.
    pub fn retry_at(self) -> Option<Timestamp> {
        if let Self::RetryAt(at) = self { Some(at) } else { None }
    }
}

/// The result of an attempt or a drop, with all of its effects. The store records it in one
/// transaction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryResult {
    /// The tenant of the delivery's app.
    pub tenant: TenantKey,
    /// The delivery's lane.
    pub lane: LaneId,
    /// The delivery's key.
    pub delivery: DeliveryKey,
    /// The delivery's attempt count when it was loaded. The result applies only if the stored count
    /// is still the same, so recording it twice is harmless.
    pub attempt_count: u32,
    /// Whether the delivery was the head of an ordering group when it was loaded.
    pub is_ordered: bool,
    /// When the attempt ended, or the delivery was dropped.
    pub at: Timestamp,
    /// The entry for the log, or `None` for a drop.
    pub attempt: Option<Attempt>,
    /// The delivery's new state.
    pub next: NextState,
    /// Present if the attempt opened or closed its circuit.
    pub circuit: Option<CircuitChange>,
    /// Present if the attempt disables its endpoint.
    pub disables: Option<DisableEndpoint>,
    /// Present if the receiver has asked to be sent nothing for a while.
    pub hold: Option<Hold>,
    /// Whether a scheduler decided it, which it may do only for the shards that its node owns. The
    /// end of a lease and an expiry can be recorded by any node.
    pub is_from_scheduler: bool,
}

impl DeliveryResult {
    /// Creates a result that has no attempt and no other effect, and is not a scheduler's.
    pub fn new(
        tenant: TenantKey,
        lane: LaneId,
        pending: &PendingDelivery,
        next: NextState,
        at: Timestamp,
    ) -> Self {
        Self {
            tenant,
            lane,
            delivery: pending.delivery,
            attempt_count: pending.attempt_count,
            is_ordered: pending.is_ordered,
            at,
            attempt: None,
            next,
            circuit: None,
            disables: None,
            hold: None,
            is_from_scheduler: false,
        }
    }

    /// Returns whether it changes a circuit, or disables or holds its endpoint.
    pub fn has_effect(&self) -> bool {
        self.circuit.is_some() || self.disables.is_some() || self.hold.is_some()
    }

    /// Returns whether anything waits for it to be recorded, such as the next delivery of its
    /// ordering group. A failure must not be counted after a user has reset its endpoint's count.
    /// Other results can wait a moment, to be committed together.
    pub fn is_urgent(&self) -> bool {
        let has_failed = self.attempt.as_ref().is_some_and(|attempt| attempt.error.is_some());
        has_failed || self.is_ordered || self.has_effect()
    }
}

/// A receiver has asked, with a 429, to be sent nothing. Of two holds, the greater one applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    /// It applies only while this is the endpoint's `hold_generation`.
    pub generation: i64,
    /// When it ends.
    pub until: Timestamp,
}

/// Asks the store to disable an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DisableEndpoint {
    /// The revision that the attempt used. An endpoint that has changed since then is not disabled.
    pub revision: i64,
    /// The cause to record in the app's history.
    pub cause: HistoryCause,
}

/// A circuit has opened or closed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CircuitChange {
    /// The circuit that changed.
    pub id: CircuitId,
    /// The end of its open period, or `None` if it closed.
    pub open_until: Option<Timestamp>,
    /// How many times the app's circuits had been reset. The store ignores the change if there has
    /// been another reset since.
    pub resets: i64,
    /// Whether the result of a probe caused the change.
    pub by_probe: bool,
}

impl CircuitChange {
    /// Returns the cause to record in the app's history. A failed probe has none, because the
    /// circuit has not been closed since it was last reported as open.
    pub fn cause(&self) -> Option<HistoryCause> {
        match self.open_until {
            Some(_) if self.by_probe => None,
            Some(_) => Some(HistoryCause::TooManyFailures),
            None => Some(HistoryCause::ProbeSucceeded),
        }
    }
}
