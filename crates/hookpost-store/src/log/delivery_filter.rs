//! The conditions for a list of deliveries.

use super::events::{LabelFilter, References, and_received_by};
use crate::scan::Subset;
use crate::sql::Sql;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::{DeliveryKey, EndpointId, EventType, ReplayId, SourceId};
use hookpost_core::time::Timestamp;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

/// The condition that no replay has repeated a row of `deliveries`.
pub const IS_LATEST: &str = "deliveries.key = (
    SELECT max(same.key + 0) FROM deliveries same
    WHERE same.event_key = deliveries.event_key AND same.endpoint_key = deliveries.endpoint_key)";

pub(super) const IS_OF_REPLAY: &str = "replay_key = (SELECT key FROM replays WHERE id = ?)";
/// An attempt can go on after its delivery was cancelled, but not for this long.
const OUTLIVES_DELIVERY: Duration = Duration::from_hours(1);

/// Conditions for a list of deliveries. The default matches everything.
#[derive(Debug, Clone, Default)]
pub struct DeliveryFilter {
    /// An event's own id, or the id that its sender gave it.
    pub event_id: Option<String>,
    /// The delivery's own id.
    pub delivery: Option<DeliveryKey>,
    /// The bulk replay that created it.
    pub replay_id: Option<ReplayId>,
    /// An exact event type.
    pub event_type: Option<EventType>,
    /// The source that received the event.
    pub source_id: Option<SourceId>,
    /// The event's resource and message.
    pub references: References,
    /// Further conditions on the event.
    pub labels: LabelFilter,
    /// The id of an endpoint, which may have been deleted, or its uid.
    pub endpoint_id: Option<EndpointId>,
    /// The delivery's current status.
    pub status: Option<DeliveryStatus>,
    /// Only those that failed or were dropped.
    pub only_unsent: bool,
    /// Only the latest delivery of each event to each endpoint.
    pub only_latest: bool,
    /// Only those whose endpoints have not been deleted.
    pub only_to_live_endpoints: bool,
    /// Whether it has had an attempt.
    pub is_attempted: Option<bool>,
    /// One of its attempts matches this.
    pub attempt: Option<AttemptFilter>,
}

/// Conditions on one attempt. `None` matches everything.
#[derive(Debug, Clone, Default)]
pub struct AttemptFilter {
    /// Whether it succeeded.
    pub succeeded: Option<bool>,
    /// The HTTP status is in this range. No response counts as 0.
    pub statuses: Option<RangeInclusive<u16>>,
    /// It started at or after this time.
    pub since: Option<Timestamp>,
    /// It started before this time.
    pub until: Option<Timestamp>,
    /// It ended in this period.
    pub ended: Option<Range<Timestamp>>,
}

impl AttemptFilter {
    /// Returns whether an attempt matches.
    pub fn matches(&self, time: Range<Timestamp>, status: Option<u16>, succeeded: bool) -> bool {
        self.succeeded.is_none_or(|wanted| wanted == succeeded)
            && self.statuses.as_ref().is_none_or(|range| range.contains(&status.unwrap_or(0)))
            && self.since.is_none_or(|since| since <= time.start)
            && self.until.is_none_or(|until| time.start < until)
            && self.ended.as_ref().is_none_or(|period| period.contains(&time.end))
    }

    fn and_any_matches(&self) -> Sql {
        let (statuses, ended) = (self.statuses.as_ref(), self.ended.as_ref());
        let select = sql!("SELECT 1 FROM attempts WHERE delivery_key = deliveries.key")
            .and("CASE WHEN error_kind IS NULL THEN 1 ELSE 0 END = ?", self.succeeded)
            .and("coalesce(response_status, 0) >= ?", statuses.map(RangeInclusive::start))
            .and("coalesce(response_status, 0) <= ?", statuses.map(RangeInclusive::end))
            .and("started_at >= ?", self.since)
            .and("started_at < ?", self.until)
            .and("started_at + duration_ms >= ?", ended.map(|period| period.start))
            .and("started_at + duration_ms < ?", ended.map(|period| period.end));
        // This saves looking up the attempts of all the deliveries that ended earlier.
        let since = self.since.or(ended.map(|period| period.start - OUTLIVES_DELIVERY));
        let is_recent = Sql::default().and("(ended_at IS NULL OR ended_at >= ?)", since);
        // An `EXISTS` could become a join, which would not stop at the end of the page.
        is_recent.then(sql!("AND 1 =")).subquery(select.then(sql!("LIMIT 1")))
    }
}

impl DeliveryFilter {
    /// Returns the conditions that a scan doesn't have of its own, each starting with `AND`.
    pub(super) fn conditions(&self) -> Sql {
        let latest = if self.only_latest { format!("AND {IS_LATEST}") } else { String::new() };
        Sql::default()
            .and("status = ?", self.status)
            .and("key = ?", self.delivery)
            .and(IS_OF_REPLAY, self.replay_id.as_ref())
            .and("CASE WHEN attempt_count > 0 THEN 1 ELSE 0 END = ?", self.is_attempted)
            .and(
                "? = (SELECT 1 FROM endpoints WHERE key = endpoint_key AND deleted_at IS NULL)",
                self.only_to_live_endpoints.then_some(true),
            )
            .then(self.labels.and_allowed("event_type"))
            .then(and_received_by(self.source_id.as_ref()))
            .then(self.labels.and_event_matches())
            .then(self.attempt.as_ref().map(AttemptFilter::and_any_matches).unwrap_or_default())
            .then(sql!(latest))
    }

    pub(super) fn subset(&self) -> Option<Subset> {
        match self.status {
            Some(DeliveryStatus::Pending) => Some(Subset::Pending),
            Some(DeliveryStatus::Failed | DeliveryStatus::Dropped) => Some(Subset::Unsent),
            Some(DeliveryStatus::Succeeded) | None => self.only_unsent.then_some(Subset::Unsent),
        }
    }
}
