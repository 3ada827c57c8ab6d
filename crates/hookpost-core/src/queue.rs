//! What the scheduler and the store say to each other.

use crate::breaker::CircuitId;
use crate::delivery::{Attempt, DeliveryStatus, Reason};
use crate::event::Payload;
use crate::history::HistoryCause;
use crate::ids::{DeliveryKey, EventKey, LaneId};
use crate::time::Timestamp;
use std::sync::Arc;

/// A delivery that is not final yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PendingDelivery {
    pub delivery: DeliveryKey,
    pub event: EventKey,
    pub due_at: Timestamp,
    pub attempt_count: u32,
    pub body_len: usize,
    /// Present while memory allows. Otherwise the attempt fetches it.
    pub payload: Option<Arc<Payload>>,
}

/// Asks for the head of a lane.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WindowRequest {
    pub lane: LaneId,
    pub due_by: Timestamp,
    pub limit: usize,
    /// What the lane has already: waiting, in flight, or with a result not yet recorded.
    pub skip: Vec<DeliveryKey>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Window {
    /// Earliest first.
    pub due: Vec<PendingDelivery>,
    /// When the first of the rest falls due.
    pub next_due: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NextState {
    Succeeded,
    RetryAt(Timestamp),
    Failed(Reason),
    Dropped(Reason),
}

impl NextState {
    pub fn status(self) -> DeliveryStatus {
        match self {
            Self::Succeeded => DeliveryStatus::Succeeded,
            Self::RetryAt(_) => DeliveryStatus::Pending,
            Self::Failed(_) => DeliveryStatus::Failed,
            Self::Dropped(_) => DeliveryStatus::Dropped,
        }
    }

    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Failed(reason) | Self::Dropped(reason) => Some(reason),
            Self::Succeeded | Self::RetryAt(_) => None,
        }
    }

    pub fn retry_at(self) -> Option<Timestamp> {
        if let Self::RetryAt(at) = self { Some(at) } else { None }
    }
}

/// An attempt or a drop, with all that follows from it. It is stored in one transaction.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryResult {
    pub lane: LaneId,
    pub delivery: DeliveryKey,
    /// The count as it was loaded. The settlement applies only while that still holds.
    pub attempt_count: u32,
    pub at: Timestamp,
    pub attempt: Option<Attempt>,
    pub next: NextState,
    pub circuit: Option<CircuitChange>,
    pub disables: Option<DisableEndpoint>,
}

/// Disables the endpoint, unless it has changed since this revision.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DisableEndpoint {
    pub revision: i64,
    pub cause: HistoryCause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CircuitChange {
    pub id: CircuitId,
    /// Absent when it closed.
    pub open_until: Option<Timestamp>,
    /// How often the app's circuits had been reset. A later reset voids the change.
    pub resets: i64,
    pub by_probe: bool,
}

impl CircuitChange {
    /// A probe that fails is no news: the circuit has not been closed in between.
    pub fn cause(&self) -> Option<HistoryCause> {
        match self.open_until {
            Some(_) if self.by_probe => None,
            Some(_) => Some(HistoryCause::TooManyFailures),
            None => Some(HistoryCause::ProbeSucceeded),
        }
    }
}
