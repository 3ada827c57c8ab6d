//! Works out why a pending delivery is waiting. It uses only the store and never asks the
//! scheduler, so every node reports the same reason.

use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{LiveEndpoint, QueuePosition};
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

/// A delivery that has been due for this long is not just about to be sent.
const OVERDUE_AFTER: Duration = Duration::from_secs(3);

/// Why a pending delivery is waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schema(as = Hold)]
pub enum WaitCause {
    /// The endpoint is disabled. The delivery is dropped when it is due, unless the endpoint is
    /// enabled first.
    EndpointDisabled,
    /// The endpoint is paused.
    Pause,
    /// The receiver has answered 429, and its `Retry-After` has not passed.
    RetryAfter,
    /// The circuit breaker is not closed.
    Circuit,
    /// An earlier delivery in its ordering group has not ended yet.
    Order,
    /// An attempt failed, and the next one is not due yet.
    Retry,
    /// The first attempt is not due yet.
    Schedule,
    /// It is due, and is being sent or waiting for the endpoint's rate limit.
    RateLimit,
    /// It is due, and is being sent or waiting for the endpoint's concurrency limit.
    Concurrency,
    /// It is due, and is waiting for the receiver to answer its attempt or earlier ones.
    Receiver,
    /// It is due, and a consumer of the pull endpoint holds it or has yet to ask for it.
    Consumer,
}

/// Why a pending delivery is waiting, and until when.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = Held)]
pub struct WaitReason {
    /// Why the delivery is waiting.
    pub cause: WaitCause,
    /// When the wait ends. `null` if that is not known.
    pub until: Option<Timestamp>,
}

/// Why a delivery's next attempt is waiting, and the URL that it would be sent to.
#[derive(Default)]
pub(crate) struct NextAttempt {
    pub held_by: Option<WaitReason>,
    pub callback_url: Option<String>,
}

/// The state of an endpoint that can delay its deliveries.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct EndpointState {
    is_disabled: bool,
    /// When its circuit becomes half-open, or `None` if the circuit is closed.
    open_until: Option<Timestamp>,
    open_for: Duration,
    paused_until: Option<Timestamp>,
    held_until: Option<Timestamp>,
    limit: Option<WaitCause>,
}

impl EndpointState {
    pub fn of(LiveEndpoint { endpoint, circuits, .. }: &LiveEndpoint, profiles: &Profiles) -> Self {
        let (circuit, breaker) = profiles.circuit_of(endpoint).unzip();
        let controls = &endpoint.settings.controls;
        let rate_limit = controls.rate_limit_per_second.map(|_| WaitCause::RateLimit);
        let consumer = endpoint.settings.is_pull().then_some(WaitCause::Consumer);
        Self {
            open_for: breaker.map(|breaker| breaker.open_for).unwrap_or_default(),
            paused_until: controls.paused_until,
            held_until: endpoint.held_until,
            limit: consumer
                .or(rate_limit)
                .or(controls.max_concurrency.map(|_| WaitCause::Concurrency)),
            is_disabled: !endpoint.settings.is_active(),
            open_until: circuits.open_until(circuit.as_ref()),
        }
    }

    /// Returns why a delivery is waiting. If there are several reasons, it returns the one that
    /// lasts longest. `None` means that the delivery is being sent, or is about to be.
    pub fn wait_reason(self, position: QueuePosition, now: Timestamp) -> Option<WaitReason> {
        let reason = self.wait_reason_if_active(position, now);
        let until = reason.and_then(|reason| reason.until);
        if self.is_disabled {
            Some(WaitReason { cause: WaitCause::EndpointDisabled, until })
        } else {
            reason
        }
    }

    fn wait_reason_if_active(self, position: QueuePosition, now: Timestamp) -> Option<WaitReason> {
        let reason = |cause, until: Option<Timestamp>| {
            Some(WaitReason { cause, until: until.filter(|&until| until > now) })
        };

        if position.is_behind_head {
            return reason(WaitCause::Order, None);
        }
        let outlasts = |until: &Timestamp| {
            *until > now && Some(*until) >= self.open_until && *until >= position.due_at
        };
        if let Some(until) = self.paused_until.max(self.held_until).filter(outlasts) {
            let is_pause = self.paused_until == Some(until);
            return reason(
                if is_pause { WaitCause::Pause } else { WaitCause::RetryAfter },
                Some(until),
            );
        }
        match self.open_until {
            Some(until) if position.due_at <= until.max(now) => {
                reason(WaitCause::Circuit, Some(until))
            }
            // An event that is published while the circuit is not closed is delayed by `open_for`.
            Some(_) if !position.attempted && position.due_at <= now + self.open_for => {
                reason(WaitCause::Circuit, Some(position.due_at))
            }
            _ if position.due_at <= now => {
                let is_overdue = position.due_at + OVERDUE_AFTER <= now;
                reason(self.limit.or(is_overdue.then_some(WaitCause::Receiver))?, None)
            }
            _ if position.attempted => reason(WaitCause::Retry, Some(position.due_at)),
            _ => reason(WaitCause::Schedule, Some(position.due_at)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp(100);
    const DUE: QueuePosition =
        QueuePosition { is_behind_head: false, attempted: false, due_at: NOW };

    fn cause(endpoint: EndpointState, position: QueuePosition) -> Option<(WaitCause, Option<i64>)> {
        endpoint
            .wait_reason(position, NOW)
            .map(|reason| (reason.cause, reason.until.map(|until| until.0)))
    }

    #[test]
    fn the_reason_that_lasts_longest_is_reported() {
        let free = EndpointState::default();
        let open = |until| EndpointState { open_until: Some(Timestamp(until)), ..free };
        let later = QueuePosition { due_at: Timestamp(150), ..DUE };
        let retry = QueuePosition { attempted: true, ..later };
        assert_eq!(cause(free, DUE), None);
        let overdue = QueuePosition { due_at: NOW - OVERDUE_AFTER, ..DUE };
        assert_eq!(cause(free, overdue), Some((WaitCause::Receiver, None)));
        assert_eq!(cause(free, later), Some((WaitCause::Schedule, Some(150))));
        assert_eq!(cause(open(120), retry), Some((WaitCause::Retry, Some(150))));
        assert_eq!(cause(open(160), retry), Some((WaitCause::Circuit, Some(160))));
        let opening = |ms| EndpointState { open_for: Duration::from_millis(ms), ..open(120) };
        assert_eq!(cause(opening(50), later), Some((WaitCause::Circuit, Some(150))));
        assert_eq!(cause(opening(49), later), Some((WaitCause::Schedule, Some(150))));
        assert_eq!(cause(open(90), DUE), Some((WaitCause::Circuit, None)));
        assert_eq!(
            cause(open(160), QueuePosition { is_behind_head: true, ..DUE }),
            Some((WaitCause::Order, None))
        );
        let paused = |until| EndpointState { paused_until: Some(Timestamp(until)), ..open(160) };
        assert_eq!(cause(paused(170), retry), Some((WaitCause::Pause, Some(170))));
        assert_eq!(cause(paused(155), retry), Some((WaitCause::Circuit, Some(160))));
        let held = EndpointState { held_until: Some(Timestamp(180)), ..paused(170) };
        assert_eq!(cause(held, retry), Some((WaitCause::RetryAfter, Some(180))));
        let limited = EndpointState { limit: Some(WaitCause::RateLimit), ..free };
        assert_eq!(cause(limited, DUE), Some((WaitCause::RateLimit, None)));
        let disabled = EndpointState { is_disabled: true, ..open(160) };
        assert_eq!(cause(disabled, retry), Some((WaitCause::EndpointDisabled, Some(160))));
    }
}
