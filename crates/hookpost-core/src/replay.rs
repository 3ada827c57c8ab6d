//! The rules of a bulk replay, which sends past events again: which events it selects, and what it
//! does with each of them for each endpoint. A dry run and a real replay use the same rules.

use crate::delivery::{DeliveryStatus, Reason};
use crate::endpoint::{Endpoint, TypePattern};
use crate::event::Topic;
use crate::ids::{EndpointId, EndpointKey};
use crate::time::Timestamp;
use serde::Serialize;
use std::time::Duration;

named_enum! {
    /// The state of a bulk replay.
    ReplayStatus {
        /// It is still creating deliveries.
        Running = "RUNNING",
        /// It has created all of its deliveries, though they may still be pending.
        Completed = "COMPLETED",
        /// It was stopped before it completed.
        Stopped = "STOPPED",
    }
}

/// Which events and endpoints a replay covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ReplaySelection {
    /// Selects events that were created at or after this time.
    pub since: Timestamp,
    /// Selects events that were created before this time.
    pub until: Option<Timestamp>,
    /// Limits the replay to one endpoint.
    pub endpoint_id: Option<EndpointId>,
    /// Selects events whose type matches one of these.
    pub event_types: Vec<TypePattern>,
    /// Whether deliveries that succeeded are also sent again.
    pub include_succeeded: bool,
    /// Whether an endpoint is also sent the events for which it has no delivery.
    pub backfill: bool,
    /// Leaves out internal endpoints, for a caller who may not see them.
    pub hides_internal: bool,
    /// The replay sees the log as it was at this time, so that it sends what an earlier dry run
    /// counted.
    pub as_of: Timestamp,
}

/// What a replay needs to know about an event.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    /// Its type, source and channels.
    pub topic: Topic<'a>,
    /// When the event was stored.
    pub created_at: Timestamp,
    /// Why the event was dropped when it was published, if it was.
    pub drop_reason: Option<Reason>,
    /// For a test event, the one endpoint that it was meant for.
    pub only_endpoint: Option<EndpointKey>,
    /// Whether its body has been erased, so that it can't be sent again.
    pub is_erased: bool,
}

/// The latest delivery of an event to an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LatestDelivery {
    /// The delivery's current status.
    pub status: DeliveryStatus,
    /// Why it failed or was dropped.
    pub reason: Option<Reason>,
    /// When it ended, or `None` if it is pending.
    pub ended_at: Option<Timestamp>,
}

/// What a replay does with one event for one endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// Creates a new delivery.
    Send,
    /// Skips it, because its delivery had not ended at the selection's `as_of`.
    Pending,
    /// Skips it, because it was delivered.
    Succeeded,
    /// Skips it, because a user cancelled its delivery.
    Cancelled,
    /// Skips it, because it is stale or doesn't match the endpoint's filter.
    Filtered,
    /// Skips it, because the endpoint is disabled.
    EndpointDisabled,
}

/// How many deliveries the replay skips, for each reason.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Skipped {
    /// Deliveries that are still pending. To send them now, retry them or recover their endpoint.
    pub pending: u64,
    /// Deliveries that succeeded. To send them again, set `includeSucceeded`.
    pub succeeded: u64,
    /// Deliveries that a user cancelled. To send one, replay its event by its id.
    pub cancelled: u64,
    /// Events that don't match the endpoint's filter, or that their source skipped as stale.
    pub filtered: u64,
    /// Deliveries to an endpoint that is disabled. To send them, enable the endpoint first.
    pub endpoint_disabled: u64,
}

/// The result of a dry run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReplayCount {
    /// How many deliveries the replay would create.
    pub count: u64,
    /// How many it would skip, for each reason.
    pub skipped: Skipped,
}

impl ReplayCount {
    /// Counts one decision.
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

/// Returns the `until` that selects exactly those events of a period that a dry run counted at
/// `as_of`.
pub fn until_as_of(since: Timestamp, until: Option<Timestamp>, as_of: Timestamp) -> Timestamp {
    let end = (as_of + Duration::from_millis(1)).max(since);
    until.map_or(end, |until| until.min(end))
}

impl ReplaySelection {
    /// Selects everything that failed or was dropped among the events created from `since` on.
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

    /// Returns whether the replay applies to this endpoint.
    pub fn covers(&self, endpoint: &Endpoint) -> bool {
        self.endpoint_id.as_ref().is_none_or(|id| *id == endpoint.id)
            && !(self.hides_internal && endpoint.settings.internal)
    }

    /// Decides what to do with an event for an endpoint that the selection [covers](Self::covers).
    /// Returns `None` if the event is not selected, or not meant for that endpoint.
    ///
    /// The caller must still apply the endpoint's filter, and check for newer events of the same
    /// resource.
    pub fn decide(
        &self,
        event: Candidate<'_>,
        endpoint: &Endpoint,
        latest: Option<LatestDelivery>,
    ) -> Option<Decision> {
        let is_wanted = event.created_at <= self.as_of
            && !event.is_erased
            && self.event_types.iter().any(|pattern| pattern.matches(event.topic.event_type))
            && endpoint.settings.subscribes_to(event.topic)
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
        // A delivery that ended later was pending at `as_of`, or was created by an overlapping
        // replay.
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
