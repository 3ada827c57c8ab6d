//! Bulk work, such as a replay, shares the connections, the writer and the CPU with everything
//! else. So tenants take turns at its steps, few steps run at once, and it pauses between them while
//! events are being published.

use hookpost_core::ids::TenantKey;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};

/// How many steps of background jobs run at once.
const JOB_STEPS: usize = 1;
/// How many steps of requests run at once. It is fewer than either database has connections.
const REQUEST_STEPS: usize = 2;
/// Publishing counts as active for this long after a commit.
const PUBLISHING_ACTIVE_FOR: Duration = Duration::from_secs(1);
/// A pause is this many times as long as the step before it.
const PAUSE_FACTOR: u32 = 3;
/// A search can go on for minutes, so it pauses for longer if events arrive even during its step.
const SEARCH_PAUSE_FACTOR: u32 = 15;
/// A step that took very long was probably waiting rather than working.
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// Gives tenants turns at bulk work, and slows it down while this node is publishing events.
#[derive(Clone)]
pub struct BulkThrottle {
    last_publish: Arc<Mutex<Option<Instant>>>,
    jobs: Arc<Turns>,
    /// These are separate, so that a request never waits for every tenant's background work.
    requests: Arc<Turns>,
}

impl BulkThrottle {
    pub(crate) fn new() -> Self {
        let (jobs, requests) = (Turns::new(JOB_STEPS), Turns::new(REQUEST_STEPS));
        Self { last_publish: Arc::default(), jobs, requests }
    }

    pub(crate) fn record_publish(&self) {
        *self.last_publish.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// Pauses in proportion to the step that has just ended. Call it after each step of bulk work.
    /// It returns immediately if nothing is being published.
    pub async fn yield_to_publishing(&self, step_began: Instant) {
        if let Some(pause) = self.pause_after(step_began, PAUSE_FACTOR) {
            tokio::time::sleep(pause).await;
        }
    }

    /// Waits for the tenant's turn, and runs one step of a background job.
    pub async fn job_step<T>(&self, tenant: TenantKey, step: impl Future<Output = T>) -> T {
        self.run_in_turn(self.jobs.wait(tenant).await, PAUSE_FACTOR, step).await
    }

    /// Waits for the tenant's turn, and runs one step of a request that writes.
    pub async fn request_step<T>(&self, tenant: TenantKey, step: impl Future<Output = T>) -> T {
        self.run_in_turn(self.requests.wait(tenant).await, PAUSE_FACTOR, step).await
    }

    /// Like [`Self::request_step`], for a step of a search through bodies.
    pub(crate) async fn search_step<T>(
        &self,
        tenant: TenantKey,
        step: impl Future<Output = T>,
    ) -> T {
        self.run_in_turn(self.requests.wait(tenant).await, SEARCH_PAUSE_FACTOR, step).await
    }

    /// Like [`Self::request_step`], for a step that only reads. No pause follows it.
    pub(crate) async fn request_read<T>(
        &self,
        tenant: TenantKey,
        step: impl Future<Output = T>,
    ) -> T {
        let _turn = self.requests.wait(tenant).await;
        step.await
    }

    /// The turn lasts through the pause, so the pause delays the next step and not the caller.
    async fn run_in_turn<T>(
        &self,
        turn: Turn,
        busy_factor: u32,
        step: impl Future<Output = T>,
    ) -> T {
        let began = Instant::now();
        let output = step.await;
        if let Some(pause) = self.pause_after(began, busy_factor) {
            tokio::spawn(async move {
                tokio::time::sleep(pause).await;
                drop(turn);
            });
        }
        output
    }

    /// `busy_factor` applies if an event was published during the step.
    fn pause_after(&self, step_began: Instant, busy_factor: u32) -> Option<Duration> {
        let last_publish = *self.last_publish.lock().unwrap_or_else(PoisonError::into_inner);
        let published_at = last_publish.filter(|at| at.elapsed() < PUBLISHING_ACTIVE_FOR)?;
        let factor = if published_at > step_began { busy_factor } else { PAUSE_FACTOR };
        Some((step_began.elapsed() * factor).min(MAX_PAUSE))
    }
}

type TenantLock = tokio::sync::Mutex<()>;
type Turn = (OwnedSemaphorePermit, OwnedMutexGuard<()>);

/// Each tenant has at most one step running or waiting for a slot, so the slots go to the tenants
/// in turn, however many steps each of them has.
struct Turns {
    slots: Arc<Semaphore>,
    tenants: Mutex<HashMap<TenantKey, Weak<TenantLock>>>,
}

impl Turns {
    fn new(slots: usize) -> Arc<Self> {
        Arc::new(Self { slots: Arc::new(Semaphore::new(slots)), tenants: Mutex::default() })
    }

    async fn wait(&self, tenant: TenantKey) -> Turn {
        let own = self.lock_of(tenant).lock_owned().await;
        (self.slots.clone().acquire_owned().await.expect("the semaphore is never closed"), own)
    }

    fn lock_of(&self, tenant: TenantKey) -> Arc<TenantLock> {
        let mut tenants = self.tenants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lock) = tenants.get(&tenant).and_then(Weak::upgrade) {
            return lock;
        }
        if tenants.len() == tenants.capacity() {
            tenants.retain(|_, lock| lock.strong_count() > 0);
        }
        let lock = Arc::default();
        tenants.insert(tenant, Arc::downgrade(&lock));
        lock
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::future::join_all;

    #[tokio::test]
    async fn tenants_take_turns_however_many_steps_each_has_waiting() {
        let (throttle, order) = (BulkThrottle::new(), Mutex::new(Vec::new()));
        let step = async |tenant| {
            tokio::task::yield_now().await;
            order.lock().unwrap().push(tenant);
        };
        let waiting = [1, 1, 1, 1, 2, 2, 3];
        join_all(waiting.map(|tenant| throttle.job_step(TenantKey(tenant), step(tenant)))).await;
        assert_eq!(*order.lock().unwrap(), [1, 2, 3, 1, 2, 1, 1]);
    }
}
