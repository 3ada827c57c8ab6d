//! A lease is the attempt of a pull endpoint. It lends a delivery to one consumer, and ends when
//! that consumer reports a result or the time runs out.

use crate::audit::HistoryCause;
use crate::controls::Controls;
use crate::delivery::{Attempt, AttemptError, ErrorKind, Outcome};
use crate::ids::{DeliveryKey, LaneId, ProfileName, TenantKey, UrlKey};
use crate::profile::Profile;
use crate::queue::{DeliveryResult, DisableEndpoint, PendingDelivery};
use crate::response::Reply;
use crate::scheduler::RATE_WINDOW;
use crate::text::Invalid;
use crate::time::Timestamp;
use crate::transformation::EncodedRequest;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// Names one lease of one delivery. A later lease of the same delivery has another receipt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    /// The delivery.
    pub delivery: DeliveryKey,
    attempt_count: u32,
    leased_at: Timestamp,
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.delivery.0, self.attempt_count, self.leased_at.0)
    }
}

impl FromStr for Receipt {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let mut parts = text.splitn(3, '-');
            Some(Self {
                delivery: DeliveryKey(parts.next()?.parse().ok()?),
                attempt_count: parts.next()?.parse().ok()?,
                leased_at: Timestamp(parts.next()?.parse().ok()?),
            })
        };
        parse().ok_or_else(|| Invalid::new("must be a receipt, exactly as receive returned it"))
    }
}

json_string!(Receipt, |schema| schema.pattern(Some(r"^[0-9]{1,18}-[0-9]{1,9}-[0-9]{1,18}$")));

/// A delivery that a consumer holds.
#[derive(Debug, Clone)]
pub struct Lease {
    /// The delivery.
    pub pending: PendingDelivery,
    /// When the lease began.
    pub leased_at: Timestamp,
    /// What the endpoint's transformation made of the event, if it has one.
    pub request: Option<EncodedRequest>,
}

/// What the end of a lease depends on, as it is stored at that time.
#[derive(Debug, Clone)]
pub struct LeasingEndpoint {
    /// The endpoint's tenant.
    pub tenant: TenantKey,
    /// The endpoint's lane.
    pub lane: LaneId,
    /// The profile that schedules its retries.
    pub profile: ProfileName,
    /// Its controls.
    pub controls: Controls,
    /// Its revision.
    pub revision: i64,
    /// The key by which the log refers to it.
    pub url_key: UrlKey,
    /// Whether it is internal.
    pub internal: bool,
    /// The time of the first failure since the last success.
    pub failing_since: Option<Timestamp>,
}

/// How a lease has ended.
#[derive(Debug, Clone)]
pub struct LeaseEnd {
    /// Why it failed, or `None` if the consumer acknowledged the delivery.
    pub error: Option<AttemptError>,
    /// The response that the consumer has reported for a failure. It has the effect that it would
    /// have as a receiver's.
    pub reply: Option<Reply>,
}

impl LeaseEnd {
    /// The consumer has handled the delivery.
    pub const ACKNOWLEDGED: Self = Self { error: None, reply: None };

    /// The attempt has failed, and the delivery is retried if it has attempts left.
    pub fn failed(kind: ErrorKind, message: &str) -> Self {
        Self { error: Some(AttemptError::new(kind, message)), reply: None }
    }
}

impl Lease {
    /// Returns the receipt that names it.
    pub fn receipt(&self) -> Receipt {
        let PendingDelivery { delivery, attempt_count, .. } = self.pending;
        Receipt { delivery, attempt_count, leased_at: self.leased_at }
    }

    /// For a cancelled delivery, whose `due_at` is when it ended. If the receipt could be that of
    /// its last lease, this takes the start from it and returns true.
    pub fn adopt(&mut self, receipt: &Receipt) -> bool {
        let PendingDelivery { delivery, attempt_count, pending_since, due_at, .. } = self.pending;
        let fits = (receipt.delivery, receipt.attempt_count) == (delivery, attempt_count)
            && (pending_since..=due_at).contains(&receipt.leased_at);
        if fits {
            self.leased_at = receipt.leased_at;
        }
        fits
    }

    /// Returns the result of a lease that has ended at `now`. `random` is in `0..1`, and chooses
    /// the jitter of a retry.
    pub fn end(
        self,
        endpoint: &LeasingEndpoint,
        profile: &Profile,
        LeaseEnd { error, reply }: LeaseEnd,
        now: Timestamp,
        random: f64,
    ) -> DeliveryResult {
        let outcome = match (&error, &reply) {
            (None, _) => Outcome::Delivered,
            (_, None) => Outcome::RETRY,
            (_, Some(reply)) => profile.http.classify(reply, now),
        };
        let since = endpoint.failing_since.filter(|_| error.is_some());
        let cause = HistoryCause::for_disabling(outcome, &endpoint.controls, since, now);
        let number = self.pending.attempt_count + 1;
        let next = profile.retry.next_state(outcome, number, now, random);
        let attempt = Attempt {
            headers: None,
            number,
            started_at: self.leased_at,
            duration_ms: now.since(self.leased_at).as_millis().try_into().unwrap_or(u32::MAX),
            url_key: endpoint.url_key,
            internal: endpoint.internal,
            request: self.request,
            response_status: reply.as_ref().map(|reply| reply.status),
            response_body: reply.map(|reply| reply.body),
            error,
        };
        DeliveryResult {
            attempt: Some(attempt),
            disables: cause.map(|cause| DisableEndpoint { revision: endpoint.revision, cause }),
            ..DeliveryResult::new(endpoint.tenant, endpoint.lane, &self.pending, next, now)
        }
    }
}

/// When each of an endpoint's recent groups of leases began, and its size. The store keeps its
/// JSON, so that a rate limit holds whichever nodes the consumers ask.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecentLeases(Vec<(i64, usize)>);

impl RecentLeases {
    /// Returns how many more leases the rate limit allows at `now`, and forgets those that no
    /// longer count.
    pub fn room(&mut self, per_second: u32, now: Timestamp) -> usize {
        // One that lies ahead comes from a clock that is fast, or has been set back since.
        self.0.retain(|&(at, _)| {
            now - RATE_WINDOW < Timestamp(at) && Timestamp(at) <= now + RATE_WINDOW
        });
        (per_second as usize).saturating_sub(self.0.iter().map(|(_, count)| count).sum())
    }

    /// Returns when the oldest of them stops counting.
    pub fn frees_at(&self) -> Option<Timestamp> {
        self.0.iter().map(|&(at, _)| Timestamp(at) + RATE_WINDOW).min()
    }

    /// Counts leases that begin at `now`.
    pub fn add(&mut self, count: usize, now: Timestamp) {
        self.0.push((now.0, count));
    }

    /// Takes back some of the leases that were counted at `at`.
    pub fn remove(&mut self, count: usize, at: Timestamp) {
        if let Some((_, added)) = self.0.iter_mut().find(|it| it.0 == at.0 && it.1 >= count) {
            *added -= count;
        }
        self.0.retain(|&(_, count)| count > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_has_more_leases_than_the_limit() {
        let mut recent = RecentLeases::default();
        recent.add(3, Timestamp(10_000));
        recent.add(1, Timestamp(10_600));
        assert_eq!(recent.room(5, Timestamp(10_999)), 1);
        let frees_at = recent.frees_at().unwrap();
        assert_eq!(frees_at, Timestamp(10_000) + RATE_WINDOW);
        assert_eq!(recent.room(5, frees_at), 4);
        assert_eq!(recent.room(5, Timestamp(0)), 5, "the clock was set back");
    }
}
