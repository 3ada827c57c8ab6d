//! Leases deliveries to a consumer.

use super::endings::LeaseEndings;
use super::endpoint::{PullEndpoint, Received};
use super::prepared::Prepared;
use crate::clock;
use crate::consumers::{Consumers, Waiter};
use crate::transform::Scripts;
use crate::transport::OpenError;
use crate::turns::Turns;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{App, Granted, LeaseRequest, LeaseStore, Queue, StoreError};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A lease is this much longer while its event is being transformed, and then starts again.
const TIME_TO_TRANSFORM: Duration = Duration::from_secs(45);
/// When deliveries are due but none could be leased, a consumer looks again after this long. It is
/// usually woken sooner, by the end of another consumer's lease.
const PAUSE_WHEN_BLOCKED: Duration = Duration::from_secs(1);
/// While consumers get all that they ask for, it saves a query to look at the queue only this often.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// The answer to a consumer.
pub enum Leased {
    /// It holds these deliveries now. There is at least one.
    Deliveries(Vec<Received>),
    /// It should ask again at once, for example because a script has cancelled what was due first.
    Skipped,
    /// There is nothing for it until it is woken, or until this time if there is one.
    NothingUntil(Option<Timestamp>),
    /// The first delivery that is due would not fit in the reply.
    NoRoom,
}

/// Leases the deliveries of pull endpoints.
#[derive(Clone)]
pub struct Leasing {
    pub(crate) store: LeaseStore,
    pub(crate) queue: Queue,
    pub(crate) profiles: Profiles,
    pub(crate) scripts: Scripts,
    pub(crate) consumers: Consumers,
    pub(crate) endings: LeaseEndings,
    pub(crate) turns: Turns,
}

impl Leasing {
    /// Makes a pull endpoint of `app` ready for its consumers. It does no I/O.
    pub fn open(&self, app: App, endpoint: Endpoint) -> Result<PullEndpoint, OpenError> {
        PullEndpoint::new(app, endpoint, &self.profiles, &self.scripts)
    }

    /// Registers a consumer to be woken. Call it before the first [`Self::lease`].
    pub fn wait_for(&self, pull: &PullEndpoint) -> Waiter {
        self.consumers.join(pull.endpoint.lane())
    }

    /// Leases what is due. The consumer is going to wait until `waits_until` at most, and the
    /// endpoint doesn't count as idle before that.
    pub async fn lease(
        &self,
        pull: &PullEndpoint,
        mut request: LeaseRequest,
        waits_until: Timestamp,
    ) -> Result<Leased, StoreError> {
        let turn = self.turns.take(pull.app.tenant).await;
        let (endpoint, now) = (&pull.endpoint, clock::now());
        let backlog_until = Timestamp(pull.has_backlog_until.swap(0, Relaxed));
        let has_backlog = now < backlog_until && endpoint.settings.controls.idle_limit().is_none();
        if !has_backlog {
            let ready_at = self.look(endpoint, now, waits_until).await?;
            if ready_at.is_none_or(|at| at > now) {
                return Ok(Leased::NothingUntil(ready_at));
            }
        }

        // The size of a transformed body is not known yet.
        if pull.transformer.is_some() && (request.room)() < request.max_bytes {
            return Ok(Leased::NoRoom);
        }

        let duration = request.duration;
        request.duration +=
            if pull.transformer.is_some() { TIME_TO_TRANSFORM } else { Duration::ZERO };
        let (leases, uncommitted) = match self.store.lease(endpoint, request, clock::now).await? {
            Granted::Leases(leases, uncommitted) => (leases, uncommitted),
            Granted::NoneUntil(at) => return Ok(Leased::NothingUntil(Some(at))),
            Granted::NoRoom => return Ok(Leased::NoRoom),
            Granted::None if has_backlog => return Ok(Leased::Skipped),
            Granted::None => return Ok(Leased::NothingUntil(Some(now + PAUSE_WHEN_BLOCKED))),
        };
        if leases.len() == request.max {
            let until = if has_backlog { backlog_until } else { now + TIME_BETWEEN_LOOKS };
            pull.has_backlog_until.store(until.0, Relaxed);
        }
        let committing = tokio::spawn(uncommitted.commit());
        let payloads =
            self.queue.payloads(leases.iter().map(|it| it.pending.event).collect()).await;
        drop(turn);
        let prepared = Prepared::of(pull, leases, payloads).await;
        committing.await.map_err(|error| StoreError::Unavailable(error.into()))??;
        let received = self.settle(pull, prepared, duration).await;
        self.endings.expect_end(clock::now() + duration);
        let received = received?;
        Ok(if received.is_empty() { Leased::Skipped } else { Leased::Deliveries(received) })
    }

    /// Notes that a consumer has asked, and returns when a delivery can next be leased.
    async fn look(
        &self,
        endpoint: &Endpoint,
        now: Timestamp,
        waits_until: Timestamp,
    ) -> Result<Option<Timestamp>, StoreError> {
        let outlook = self.store.outlook(endpoint, now).await?;
        outlook.first_lease_end.inspect(|&end| self.endings.expect_end(end));
        let controls = &endpoint.settings.controls;
        if let Some(limit) = controls.idle_limit()
            && outlook.deletes_at < Some(waits_until + limit)
        {
            // The extra time saves a write for each request.
            self.store.keep(endpoint.key, waits_until + limit + limit / 20).await?;
        }
        let next_due = outlook.next_due.filter(|_| endpoint.settings.is_active());
        Ok(next_due.map(|due| controls.pause_at(now).map_or(due, |end| end.max(due))))
    }

    /// Ends or releases the leases that have no request, and returns the requests of the others.
    async fn settle(
        &self,
        pull: &PullEndpoint,
        Prepared { leased_at, mut ready, released, results, error }: Prepared,
        duration: Duration,
    ) -> Result<Vec<Received>, StoreError> {
        let unused = released.len() + results.iter().filter(|it| it.attempt.is_none()).count();
        self.endings.record(results).await?;
        if unused > 0 && pull.endpoint.settings.controls.rate_limit_per_second.is_some() {
            self.store.refund(pull.endpoint.key, unused, leased_at).await?;
        }
        if pull.transformer.is_some() || !released.is_empty() {
            let kept: Vec<_> = ready.iter().map(|(lease, _)| lease).collect();
            let until = clock::now() + duration;
            let held = self.store.amend(pull.endpoint.lane(), &kept, &released, until).await?;
            ready.retain(|(lease, _)| held.contains(&lease.pending.delivery));
        }
        error.map_or_else(|| Ok(ready.into_iter().map(|(_, received)| received).collect()), Err)
    }
}
