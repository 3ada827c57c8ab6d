//! Which deliveries a bulk replay makes.

use crate::delivery::{DeliveryStatus, Reason};
use crate::endpoint::{Endpoint, TypePattern};
use crate::ids::{EndpointId, EndpointKey, EventType};
use crate::time::Timestamp;
use serde::Serialize;
use std::time::Duration;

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
    /// Also takes the events that the endpoint has no delivery of.
    pub backfill: bool,
    /// Set for a caller who may not see internal endpoints.
    pub hides_internal: bool,
    /// It takes the log as it was then, so a replay that was counted first sends what was counted.
    pub as_of: Timestamp,
}

/// What a replay needs to know of an event.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub event_type: &'a EventType,
    pub created_at: Timestamp,
    pub drop_reason: Option<Reason>,
    /// Set for a test event.
    pub only_endpoint: Option<EndpointKey>,
}

/// The latest delivery of an event to an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LatestDelivery {
    pub status: DeliveryStatus,
    pub reason: Option<Reason>,
    pub ended_at: Option<Timestamp>,
}

/// What a replay does with one event for one endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Send,
    Pending,
    Succeeded,
    Cancelled,
    Filtered,
    EndpointDisabled,
}

/// The deliveries that a replay leaves out, by their reason.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skipped {
    /// They are still being tried. Retry them, or recover their endpoint, to send them now.
    pub pending: u64,
    /// `includeSucceeded` sends them again.
    pub succeeded: u64,
    /// A person gave them up. Replay each event by its id.
    pub cancelled: u64,
    /// The endpoint's filter refuses them, or their source found them stale.
    pub filtered: u64,
    /// Enable the endpoint first.
    pub endpoint_disabled: u64,
}

/// The result of a dry run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReplayCount {
    pub count: u64,
    pub skipped: Skipped,
}

impl ReplayCount {
    pub fn add(&mut self, decision: Decision) {
        *match decision {
            Decision::Send => &mut self.count,
            Decision::Pending => &mut self.skipped.pending,
            Decision::Succeeded => &mut self.skipped.succeeded,
            Decision::Cancelled => &mut self.skipped.cancelled,
            Decision::Filtered => &mut self.skipped.filtered,
            Decision::EndpointDisabled => &mut self.skipped.endpoint_disabled,
        } += 1;
    }
}

/// The `until` that takes in exactly the events of a period that were counted at `as_of`.
pub fn until_as_of(since: Timestamp, until: Option<Timestamp>, as_of: Timestamp) -> Timestamp {
    let end = (as_of + Duration::from_millis(1)).max(since);
    until.map_or(end, |until| until.min(end))
}

impl ReplaySelection {
    /// Everything that failed or was dropped from `since` on.
    pub fn new(since: Timestamp, as_of: Timestamp) -> Self {
        Self {
            since,
            until: None,
            endpoint_id: None,
            event_types: vec![TypePattern::All],
            include_succeeded: false,
            backfill: false,
            hides_internal: false,
            as_of,
        }
    }

    pub fn covers(&self, endpoint: &Endpoint) -> bool {
        self.endpoint_id.as_ref().is_none_or(|id| *id == endpoint.id)
            && !(self.hides_internal && endpoint.settings.internal)
    }

    /// Decides for an endpoint that it covers, by all but its filter and the resource's other
    /// events. It gives `None` if the event is no concern of that endpoint.
    pub fn decide(
        &self,
        event: Candidate<'_>,
        endpoint: &Endpoint,
        latest: Option<LatestDelivery>,
    ) -> Option<Decision> {
        let is_wanted = event.created_at <= self.as_of
            && self.event_types.iter().any(|pattern| pattern.matches(event.event_type))
            && endpoint.settings.subscribes_to(event.event_type)
            && event.only_endpoint.is_none_or(|tested| tested == endpoint.key);
        match self.by_history(event.drop_reason, latest).filter(|_| is_wanted)? {
            Decision::Send if !endpoint.settings.is_active() => Some(Decision::EndpointDisabled),
            decision => Some(decision),
        }
    }

    fn by_history(
        &self,
        drop_reason: Option<Reason>,
        latest: Option<LatestDelivery>,
    ) -> Option<Decision> {
        let Some(latest) = latest else {
            return match drop_reason {
                Some(Reason::NoActiveEndpoint) => Some(Decision::Send),
                _ => self.backfill.then_some(Decision::Send),
            };
        };
        // What ended later was pending then, or is the work of an overlapping replay.
        let had_ended = latest.ended_at.is_some_and(|at| at <= self.as_of);
        Some(match (latest.status, latest.reason) {
            _ if !had_ended => Decision::Pending,
            (DeliveryStatus::Succeeded, _) if !self.include_succeeded => Decision::Succeeded,
            (_, Some(Reason::Cancelled)) => Decision::Cancelled,
            (_, Some(Reason::Stale)) => Decision::Filtered,
            _ => Decision::Send,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Decision::Send;
    use DeliveryStatus::{Dropped, Failed, Pending, Succeeded};

    fn plain() -> ReplaySelection {
        ReplaySelection::new(Timestamp(0), Timestamp(100))
    }

    #[test]
    fn only_what_had_ended_badly_is_replayed() {
        let with_succeeded = ReplaySelection { include_succeeded: true, ..plain() };
        for (status, reason, ended_at, usually, also_succeeded) in [
            (Pending, None, None, Decision::Pending, Decision::Pending),
            (Succeeded, None, Some(100), Decision::Succeeded, Send),
            (Succeeded, None, Some(101), Decision::Pending, Decision::Pending),
            (Failed, Some(Reason::FinalStatus), Some(100), Send, Send),
            (Failed, Some(Reason::FinalStatus), Some(101), Decision::Pending, Decision::Pending),
            (Dropped, Some(Reason::EndpointDisabled), Some(1), Send, Send),
            (Dropped, Some(Reason::Cancelled), Some(1), Decision::Cancelled, Decision::Cancelled),
            (Dropped, Some(Reason::Stale), Some(1), Decision::Filtered, Decision::Filtered),
        ] {
            let latest = Some(LatestDelivery { status, reason, ended_at: ended_at.map(Timestamp) });
            let drop_reason = Some(Reason::NoActiveEndpoint);
            assert_eq!(plain().by_history(drop_reason, latest), Some(usually), "{latest:?}");
            assert_eq!(with_succeeded.by_history(None, latest), Some(also_succeeded), "{latest:?}");
        }
    }

    #[test]
    fn an_event_with_no_delivery_needs_a_backfill_unless_no_endpoint_got_it() {
        let backfill = ReplaySelection { backfill: true, ..plain() };
        for (drop_reason, usually, backfilled) in [
            (Some(Reason::NoActiveEndpoint), Some(Send), Send),
            (Some(Reason::Stale), None, Send),
            (Some(Reason::Filtered), None, Send),
            (None, None, Send),
        ] {
            assert_eq!(plain().by_history(drop_reason, None), usually);
            assert_eq!(backfill.by_history(drop_reason, None), Some(backfilled));
        }
    }
}
