//! The rows that are written and read for every event, and the columns that they go to. Both
//! databases build their statements from these declarations.

use super::counts::TotalsChange;
use super::inbound::RoutedResource;
use super::input::NewEvent;
use super::ordering::{OrderingGroup, Waiting};
use hookpost_core::delivery::{Attempt, AttemptError, DeliveryStatus, Reason};
use hookpost_core::event::{Fingerprint, Inbound};
use hookpost_core::ids::{
    AppKey, EventKey, EventType, LaneId, ReplayKey, SourceKey, TenantKey, Uid,
};
use hookpost_core::queue::{DeliveryResult, PendingDelivery};
use hookpost_core::time::Timestamp;
use std::collections::BTreeSet;
use std::sync::Arc;

pub struct EventRow {
    pub key: EventKey,
    pub event: Arc<NewEvent>,
    /// Why no delivery was queued, if none was.
    pub drop_reason: Option<Reason>,
    pub delivery_count: i64,
}

impl EventRow {
    fn inbound(&self) -> Option<&Inbound> {
        self.event.payload.inbound.as_ref()
    }
}

bindings! {
    EVENT = |row: EventRow| {
        events.key, bodies.event_key = Integer(row.key.0);
        events.tenant_key = Integer(row.event.tenant.0);
        events.app_key = Integer(row.event.app.0);
        events.created_at = Integer(row.event.created_at.0);
        events.type = Text(row.event.payload.event_type.as_str());
        events.drop_reason = Text(row.drop_reason.map(Reason::as_str));
        events.id = Text(row.event.payload.event_id.as_str());
        events.fingerprint = Blob(&row.event.fingerprint.0[..]);
        events.delivery_count = Integer(row.delivery_count);
        events.body_len = Integer(row.event.payload.body.len() as i64);
        events.resource_id = Text(row.event.resource_id.as_deref());
        events.message_id = Text(row.event.message_id.as_deref());
        events.only_endpoint_key = Integer(row.event.only_endpoint.map(|endpoint| endpoint.0));
        events.source_key = Integer(row.event.origin.as_ref().map(|origin| origin.source.0));
        events.source_event_id = Text(row.inbound().map(|inbound| &*inbound.source_event_id));
        events.content_type = Text(row.event.payload.content_type.as_deref());
        events.channels = Text(row.event.labels.channels.joined());
        events.tags = Text(row.event.labels.tags.joined());
        events.uid = Text(row.event.labels.uid.as_ref().map(Uid::as_str));
        events.always_ordered = Integer(i64::from(row.event.is_always_ordered()));
        events.deliver_at = Integer(row.event.deliver_at.map(|at| at.0));
        bodies.body = Blob(&row.event.payload.body[..]);
        bodies.headers = Blob(row.inbound().map(|inbound| &inbound.headers.0[..]));
    }
}

pub struct DeliveryRow {
    pub tenant: TenantKey,
    pub lane: LaneId,
    pub pending: PendingDelivery,
    pub event_type: EventType,
    /// The name of its ordering group, if it is in one.
    pub group: Option<Arc<str>>,
    pub is_scheduled: bool,
    /// If this is set, the delivery is logged as dropped, and gets no row in `pending`.
    pub drop_reason: Option<Reason>,
    /// The bulk replay that created it.
    pub replay: Option<ReplayKey>,
    pub created_at: Timestamp,
}

impl DeliveryRow {
    fn waiting(&self) -> Waiting {
        match self.group {
            None => Waiting::No,
            Some(_) if self.is_scheduled => Waiting::Scheduled,
            Some(_) => Waiting::BehindHead,
        }
    }

    fn status(&self) -> DeliveryStatus {
        if self.drop_reason.is_some() { DeliveryStatus::Dropped } else { DeliveryStatus::Pending }
    }
}

bindings! {
    DELIVERY = |row: DeliveryRow| {
        deliveries.key, pending.delivery_key, pending.place = Integer(row.pending.delivery.0);
        deliveries.endpoint_key, pending.endpoint_key = Integer(row.lane.endpoint.0);
        deliveries.event_key, pending.event_key = Integer(row.pending.event.0);
        deliveries.tenant_key = Integer(row.tenant.0);
        deliveries.app_key = Integer(row.lane.app.0);
        deliveries.created_at = Integer(row.created_at.0);
        deliveries.event_type = Text(row.event_type.as_str());
        deliveries.status = Text(row.status().as_str());
        deliveries.reason = Text(row.drop_reason.map(Reason::as_str));
        deliveries.ended_at = Integer(row.drop_reason.map(|_| row.created_at.0));
        deliveries.replay_key = Integer(row.replay.map(|replay| replay.0));
        deliveries.attempt_count, pending.attempt_count = Integer(i64::from(row.pending.attempt_count));
        pending.due_at = Integer(row.pending.due_at.0);
        pending.pending_since = Integer(row.pending.pending_since.0);
        pending.body_len = Integer(row.pending.body_len as i64);
        pending.line = Text(row.group.as_deref());
        pending.waiting = Integer(row.waiting() as i64);
    }
}

/// Returns the ordering groups that these deliveries join immediately.
pub fn joined_groups(rows: &[DeliveryRow]) -> BTreeSet<OrderingGroup> {
    let joining = rows.iter().filter(|row| row.drop_reason.is_none() && !row.is_scheduled);
    joining
        .filter_map(|row| Some(OrderingGroup { lane: row.lane, name: row.group.clone()? }))
        .collect()
}

fn attempt(result: &DeliveryResult) -> Option<&Attempt> {
    result.attempt.as_ref()
}

fn error(result: &DeliveryResult) -> Option<&AttemptError> {
    attempt(result)?.error.as_ref()
}

bindings! {
    /// A result updates `deliveries` and `pending`, and inserts into `attempts` unless it is a
    /// drop. `attempt_count` is the value that the delivery must still have.
    RESULT = |result: DeliveryResult| {
        attempts.delivery_key = Integer(result.delivery.0);
        deliveries.attempt_count = Integer(i64::from(result.attempt_count));
        deliveries.status = Text(result.next.status().as_str());
        deliveries.reason = Text(result.next.reason().map(Reason::as_str));
        deliveries.ended_at = Integer(result.next.retry_at().is_none().then_some(result.at.0));
        pending.due_at = Integer(result.next.retry_at().map(|at| at.0));
        attempts.number = Integer(attempt(result).map(|it| i64::from(it.number)));
        attempts.started_at = Integer(attempt(result).map(|it| it.started_at.0));
        attempts.duration_ms = Integer(attempt(result).map(|it| i64::from(it.duration_ms)));
        attempts.url_key = Integer(attempt(result).map(|it| it.url_key.0));
        attempts.internal = Integer(attempt(result).map(|it| i64::from(it.internal)));
        attempt_requests.request = Text(attempt(result).and_then(|it| Some(it.request.as_ref()?.0.as_str())));
        attempts.response_status =
            Integer(attempt(result).and_then(|it| it.response_status).map(i64::from));
        attempts.error_kind = Text(error(result).map(|error| error.kind.as_str()));
        attempts.error_message = Text(error(result).map(|error| error.message.as_str()));
        attempts.response_body = Blob(attempt(result).and_then(|it| it.response_body.as_deref()));
        attempts.headers = Blob(attempt(result).and_then(|it| Some(&it.headers.as_ref()?.0[..])));
    }
}

bindings! {
    TOTALS = |change: TotalsChange| {
        totals.quarter = Integer(change.quarter.0);
        totals.app_key = Integer(change.app.0);
        totals.succeeded = Integer(change.added.succeeded);
        totals.failed = Integer(change.added.failed);
        totals.duration_ms = Integer(change.added.duration_ms);
    }
}

/// A key by which a source recognizes a duplicate of an event.
pub struct DedupKeyRow {
    pub name: String,
    pub source: SourceKey,
    pub event: EventKey,
    pub created_at: Timestamp,
}

bindings! {
    DEDUP_KEY = |row: DedupKeyRow| {
        inbox_keys.name = Text(row.name.as_str());
        inbox_keys.source_key = Integer(row.source.0);
        inbox_keys.event_key = Integer(row.event.0);
        inbox_keys.created_at = Integer(row.created_at.0);
    }
}

/// The version and the time of the newest event of a resource that was routed to an endpoint.
pub struct AgeRow {
    pub routed: RoutedResource,
    pub version: Option<String>,
    pub occurred_at: Option<i64>,
    pub seen_at: Timestamp,
}

bindings! {
    AGE = |row: AgeRow| {
        routed_ages.source_key = Integer(row.routed.resource.source.0);
        routed_ages.resource_id = Text(&*row.routed.resource.id);
        routed_ages.endpoint_key = Integer(row.routed.endpoint.0);
        routed_ages.while_disabled = Integer(i64::from(row.routed.while_disabled));
        routed_ages.version = Text(row.version.as_deref());
        routed_ages.occurred_at = Integer(row.occurred_at);
        routed_ages.seen_at = Integer(row.seen_at.0);
    }
}

row! {
    /// A stored event whose id has been published again.
    #[derive(Clone, Copy)]
    pub struct ExistingEvent {
        pub app: AppKey = "app_key",
        pub fingerprint: Fingerprint,
        pub delivery_count: u32,
    }
}
