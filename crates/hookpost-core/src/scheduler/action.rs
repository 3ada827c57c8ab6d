//! What the scheduler asks the driver to do, and the values with which the driver answers.

use super::circuits::StoredCircuit;
use super::pools::PoolKind;
use super::target::Target;
use crate::breaker::BreakerPermit;
use crate::delivery::{Attempt, Outcome};
use crate::ids::{LaneId, TenantKey};
use crate::queue::{DeliveryResult, PendingDelivery, WindowRequest};
use crate::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;

/// Work for the driver. The driver must answer each action by calling the method that it names.
pub enum Action<T> {
    /// Read a lane's endpoint from the store. The lane's tenant may not be known yet. Answer with
    /// [`endpoint_loaded`](super::Scheduler::endpoint_loaded).
    LoadEndpoint(LaneId, Option<TenantKey>, Generation),
    /// Read a lane's earliest due deliveries from the store. Answer with
    /// [`window_loaded`](super::Scheduler::window_loaded).
    LoadWindow(WindowRequest, Generation),
    /// Make one attempt. Answer with [`finished`](super::Scheduler::finished) or
    /// [`abandoned`](super::Scheduler::abandoned), or with [`cancelled`](super::Scheduler::cancelled)
    /// if the endpoint's transformation doesn't want the event. If the attempt [is rate
    /// limited](Dispatch::is_rate_limited), call [`sent`](super::Scheduler::sent) once before that.
    Send(Dispatch<T>),
    /// Store a result. Answer with [`recorded`](super::Scheduler::recorded) once it has committed.
    Record(Box<DeliveryResult>),
    /// Tell the consumers that are waiting for this pull endpoint, on any node, that it may have
    /// deliveries. It needs no answer.
    WakeConsumers(LaneId),
}

/// The version of a lane's state at which a load was requested. Pass it back with the answer, so
/// that the scheduler can ignore an answer that was read before the endpoint changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Generation(pub(super) u64);

/// The answer to [`Action::LoadEndpoint`].
pub enum LoadedEndpoint<T> {
    /// The endpoint exists, whether it is active or disabled.
    Known(Arc<Target<T>>, StoredCircuit),
    /// It is an active pull endpoint, whose consumers lease its deliveries from the store.
    Pulled,
    /// This tenant's endpoint was deleted, so its pending deliveries are dropped.
    Deleted(TenantKey),
    /// Its app was deleted or it can't be read, so its deliveries are left in the store as they
    /// are.
    Unavailable,
}

/// An attempt that may start at once. It occupies a slot in a pool until the driver returns it to
/// the scheduler.
pub struct Dispatch<T> {
    /// The endpoint to send to.
    pub target: Arc<Target<T>>,
    /// The delivery to attempt.
    pub pending: PendingDelivery,
    /// When the scheduler started the attempt.
    pub started_at: Timestamp,
    /// Whether the attempt counts against its endpoint's rate limit.
    pub is_rate_limited: bool,
    pub(super) pool: PoolKind,
    pub(super) permit: Option<BreakerPermit>,
}

impl<T> Dispatch<T> {
    /// Returns the number of this attempt among its delivery's attempts, counting from 1.
    pub fn attempt_number(&self) -> u32 {
        self.pending.attempt_count + 1
    }

    /// Returns whether this attempt is the probe of a half-open circuit, whose result closes or
    /// reopens the circuit.
    pub fn is_probe(&self) -> bool {
        self.permit.is_some_and(|permit| permit.is_probe)
    }
}

/// What a transport reports when an attempt has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttemptReport {
    /// Decides the delivery's next state, and counts towards the circuit breaker.
    pub outcome: Outcome,
    /// How long the attempt took.
    pub duration: Duration,
    /// The entry for the log. The scheduler passes it to the store unread, so any secret in it must
    /// already be masked.
    pub attempt: Attempt,
}
