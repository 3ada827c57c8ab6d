//! Which deliveries a bulk replay makes.

use crate::delivery::{DeliveryStatus, Reason};
use crate::endpoint::{Endpoint, TypePattern};
use crate::ids::{EndpointId, EventType};
use crate::time::Timestamp;

named_enum! {
    ReplayStatus {
        Running = "RUNNING",
        Completed = "COMPLETED",
        Stopped = "STOPPED",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplaySelection {
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub endpoint_id: Option<EndpointId>,
    pub event_types: Vec<TypePattern>,
    pub include_succeeded: bool,
    pub asked_at: Timestamp,
}

/// The latest delivery of an event to an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Latest {
    pub status: DeliveryStatus,
    pub reason: Option<Reason>,
    pub ended_at: Option<Timestamp>,
}

impl ReplaySelection {
    pub fn covers(&self, event_type: &EventType, endpoint: &Endpoint) -> bool {
        self.endpoint_id.as_ref().is_none_or(|id| *id == endpoint.id)
            && self.event_types.iter().any(|pattern| pattern.matches(event_type))
            && endpoint.settings.wants(event_type)
    }

    /// Whether an event that was dropped for `drop_reason`, if at all, goes to an endpoint again.
    pub fn replays(&self, drop_reason: Option<Reason>, latest: Option<Latest>) -> bool {
        let Some(latest) = latest else {
            return drop_reason == Some(Reason::NoActiveEndpoint);
        };
        // What ended after the request was pending then, or is the work of an overlapping replay.
        let had_ended = latest.ended_at.is_some_and(|at| at <= self.asked_at);
        let given_up = matches!(latest.reason, Some(Reason::Cancelled | Reason::Stale));
        had_ended
            && !given_up
            && (latest.status != DeliveryStatus::Succeeded || self.include_succeeded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use DeliveryStatus::{Dropped, Failed, Pending, Succeeded};

    #[test]
    fn only_what_had_ended_badly_is_replayed() {
        let selection = |include_succeeded| ReplaySelection {
            since: Timestamp(0),
            until: None,
            endpoint_id: None,
            event_types: vec![TypePattern::All],
            include_succeeded,
            asked_at: Timestamp(100),
        };
        let latest = |status, reason, ended_at: Option<i64>| {
            Some(Latest { status, reason, ended_at: ended_at.map(Timestamp) })
        };
        let no_endpoint = Some(Reason::NoActiveEndpoint);
        for (drop_reason, latest, plain, with_succeeded) in [
            (no_endpoint, None, true, true),
            (Some(Reason::Stale), None, false, false),
            (None, None, false, false),
            (no_endpoint, latest(Pending, None, None), false, false),
            (no_endpoint, latest(Succeeded, None, Some(100)), false, true),
            (None, latest(Succeeded, None, Some(101)), false, false),
            (None, latest(Failed, Some(Reason::FinalStatus), Some(100)), true, true),
            (None, latest(Failed, Some(Reason::FinalStatus), Some(101)), false, false),
            (None, latest(Dropped, Some(Reason::EndpointDisabled), Some(1)), true, true),
            (None, latest(Dropped, Some(Reason::Cancelled), Some(1)), false, false),
        ] {
            assert_eq!(selection(false).replays(drop_reason, latest), plain, "{latest:?}");
            assert_eq!(selection(true).replays(drop_reason, latest), with_succeeded, "{latest:?}");
        }
    }
}
