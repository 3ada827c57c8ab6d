//! What keeps a pending delivery from being sent. It is worked out from the store, not asked of the
//! scheduler, so every node gives the same answer.

use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{LiveEndpoint, QueuePosition};
use serde::Serialize;
use std::time::Duration;
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Hold {
    /// It will be dropped when its attempt would start, unless the endpoint is enabled first.
    EndpointDisabled,
    Pause,
    Circuit,
    /// An earlier delivery of its line is not final yet.
    Order,
    /// It failed, and its next attempt is not due yet.
    Retry,
    /// Its first attempt is not due yet.
    Schedule,
    /// For these two it is due, and is in flight or awaits its turn.
    RateLimit,
    Concurrency,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
pub struct Held {
    pub cause: Hold,
    /// When that ends, if it is known.
    pub until: Option<Timestamp>,
}

/// What lies ahead of a delivery that is pending, or has had no attempt.
#[derive(Default)]
pub(crate) struct Outlook {
    pub held_by: Option<Held>,
    pub callback_url: Option<String>,
}

/// What an endpoint does to all of its deliveries.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Lane {
    is_disabled: bool,
    /// Present while its circuit is not closed.
    open_until: Option<Timestamp>,
    open_for: Duration,
    paused_until: Option<Timestamp>,
    limit: Option<Hold>,
}

impl Lane {
    pub fn of(LiveEndpoint { endpoint, circuits, .. }: &LiveEndpoint, profiles: &Profiles) -> Self {
        let (circuit, breaker) = profiles.circuit_of(endpoint).unzip();
        let controls = &endpoint.settings.controls;
        let rate_limit = controls.rate_limit_per_second.map(|_| Hold::RateLimit);
        Self {
            open_for: breaker.map(|breaker| breaker.open_for).unwrap_or_default(),
            paused_until: controls.paused_until,
            limit: rate_limit.or(controls.max_concurrency.map(|_| Hold::Concurrency)),
            is_disabled: !endpoint.settings.is_active(),
            open_until: circuits.open_until(circuit.as_ref()),
        }
    }

    /// Of several holds, this gives the one that lasts longest. With none, the delivery is in
    /// flight or about to be.
    pub fn hold(self, place: QueuePosition, now: Timestamp) -> Option<Held> {
        let held = self.hold_if_active(place, now);
        let until = held.and_then(|held| held.until);
        if self.is_disabled { Some(Held { cause: Hold::EndpointDisabled, until }) } else { held }
    }

    fn hold_if_active(self, place: QueuePosition, now: Timestamp) -> Option<Held> {
        let held = |cause, until: Option<Timestamp>| {
            Some(Held { cause, until: until.filter(|&until| until > now) })
        };

        if place.is_behind_head {
            return held(Hold::Order, None);
        }
        let outlasts = |until: &Timestamp| {
            *until > now && Some(*until) >= self.open_until && *until >= place.due_at
        };
        if let Some(until) = self.paused_until.filter(outlasts) {
            return held(Hold::Pause, Some(until));
        }
        match self.open_until {
            Some(until) if place.due_at <= until.max(now) => held(Hold::Circuit, Some(until)),
            // What is published while a circuit is open is put off for as long as one opens.
            Some(_) if !place.attempted && place.due_at <= now + self.open_for => {
                held(Hold::Circuit, Some(place.due_at))
            }
            _ if place.due_at <= now => held(self.limit?, None),
            _ if place.attempted => held(Hold::Retry, Some(place.due_at)),
            _ => held(Hold::Schedule, Some(place.due_at)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp(100);
    const DUE: QueuePosition =
        QueuePosition { is_behind_head: false, attempted: false, due_at: NOW };

    fn hold(lane: Lane, place: QueuePosition) -> Option<(Hold, Option<i64>)> {
        lane.hold(place, NOW).map(|held| (held.cause, held.until.map(|until| until.0)))
    }

    #[test]
    fn the_longest_hold_is_named() {
        let free = Lane::default();
        let open = |until| Lane { open_until: Some(Timestamp(until)), ..free };
        let later = QueuePosition { due_at: Timestamp(150), ..DUE };
        let retry = QueuePosition { attempted: true, ..later };
        assert_eq!(hold(free, DUE), None);
        assert_eq!(hold(free, later), Some((Hold::Schedule, Some(150))));
        assert_eq!(hold(open(120), retry), Some((Hold::Retry, Some(150))));
        assert_eq!(hold(open(160), retry), Some((Hold::Circuit, Some(160))));
        let opening = |ms| Lane { open_for: Duration::from_millis(ms), ..open(120) };
        assert_eq!(hold(opening(50), later), Some((Hold::Circuit, Some(150))));
        assert_eq!(hold(opening(49), later), Some((Hold::Schedule, Some(150))));
        assert_eq!(hold(open(90), DUE), Some((Hold::Circuit, None)));
        assert_eq!(
            hold(open(160), QueuePosition { is_behind_head: true, ..DUE }),
            Some((Hold::Order, None))
        );
        let paused = |until| Lane { paused_until: Some(Timestamp(until)), ..open(160) };
        assert_eq!(hold(paused(170), retry), Some((Hold::Pause, Some(170))));
        assert_eq!(hold(paused(155), retry), Some((Hold::Circuit, Some(160))));
        let limited = Lane { limit: Some(Hold::RateLimit), ..free };
        assert_eq!(hold(limited, DUE), Some((Hold::RateLimit, None)));
        let disabled = Lane { is_disabled: true, ..open(160) };
        assert_eq!(hold(disabled, retry), Some((Hold::EndpointDisabled, Some(160))));
    }
}
