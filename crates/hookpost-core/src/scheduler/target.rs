//! An endpoint as the scheduler sees it.

use crate::breaker::{BreakerPolicy, CircuitId};
use crate::endpoint::Endpoint;
use crate::ids::TenantKey;
use crate::profile::Profile;
use crate::retry::RetryPolicy;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A snapshot of an endpoint, with everything that is needed to schedule and send its deliveries.
/// When the endpoint changes, the scheduler marks the snapshot as outdated and asks for a new one.
pub struct Target<T> {
    /// The endpoint as it was loaded.
    pub endpoint: Endpoint,
    /// The tenant of the endpoint's app. Tenants take turns when attempts have to wait.
    pub tenant: TenantKey,
    /// When its failed attempts are retried.
    pub retry: RetryPolicy,
    /// The circuit that it belongs to, if its profile has a circuit breaker.
    pub circuit: Option<(CircuitId, BreakerPolicy)>,
    /// Whatever the caller needs to send to the endpoint. The scheduler never looks at it.
    pub receiver: T,
    outdated: AtomicBool,
}

impl<T> Target<T> {
    /// Takes the retry policy and the circuit from `profile`, which must be the endpoint's.
    pub fn new(endpoint: Endpoint, tenant: TenantKey, profile: &Profile, receiver: T) -> Self {
        Self {
            circuit: profile.circuit_of(&endpoint),
            retry: profile.retry.clone(),
            endpoint,
            tenant,
            receiver,
            outdated: AtomicBool::new(false),
        }
    }

    /// Returns whether the endpoint may have changed since this snapshot was loaded. An attempt
    /// that had to wait before it could send must check this, and be abandoned if it is true.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Relaxed)
    }

    pub(super) fn mark_outdated(&self) {
        self.outdated.store(true, Relaxed);
    }
}
