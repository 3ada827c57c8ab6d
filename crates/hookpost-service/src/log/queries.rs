//! The filters of the lists of events and deliveries.

use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::{Cursor, DeliveryKey, EndpointId, EventType, ReplayId, SourceId};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

/// Selects events in the log.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only the event with this id. For a received event, you can also use its sender's id.
    pub event_id: Option<String>,
    /// Only events of this type.
    pub event_type: Option<EventType>,
    /// Only events with this `resourceId`.
    pub resource_id: Option<String>,
    /// Only events with this `messageId`.
    pub message_id: Option<String>,
    /// Only events whose body contains this text, of up to 1,024 bytes. Letter case matters. The
    /// bodies are read in steps, so a page can be empty and still have a `nextCursor`.
    pub contains: Option<String>,
    /// Only events that this source received.
    pub source_id: Option<SourceId>,
    /// If `true`, only events that were not sent to any endpoint. If `false`, only the others.
    pub dropped: Option<bool>,
    /// Only events created at or after this time.
    pub since: Option<Timestamp>,
    /// Only events created before this time.
    pub until: Option<Timestamp>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// Selects deliveries in the log.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct DeliveryQuery {
    /// Only the delivery with this id.
    #[param(value_type = Option<String>)]
    pub delivery_id: Option<DeliveryKey>,
    /// Only deliveries that this bulk replay created.
    pub replay_id: Option<ReplayId>,
    /// Only deliveries of the event with this id. For a received event, you can also use its
    /// sender's id.
    pub event_id: Option<String>,
    /// Only deliveries of events of this type.
    pub event_type: Option<EventType>,
    /// Only deliveries of events with this `resourceId`.
    pub resource_id: Option<String>,
    /// Only deliveries of events with this `messageId`.
    pub message_id: Option<String>,
    /// Only deliveries of events that this source received.
    pub source_id: Option<SourceId>,
    /// Only deliveries to this endpoint.
    pub endpoint_id: Option<EndpointId>,
    /// Only deliveries with this status.
    pub status: Option<DeliveryStatus>,
    /// Only deliveries created at or after this time.
    pub since: Option<Timestamp>,
    /// Only deliveries created before this time.
    pub until: Option<Timestamp>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// Selects attempts in the log.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptQuery {
    /// Only attempts for this endpoint.
    pub endpoint_id: Option<EndpointId>,
    /// Only those that succeeded, or only those that failed.
    pub succeeded: Option<bool>,
    /// Only those that ended at or after this time.
    pub since: Option<Timestamp>,
    /// Only those that ended before this time.
    pub until: Option<Timestamp>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<Cursor>,
}

/// Selects one attempt of a delivery.
#[derive(Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CurlQuery {
    /// The attempt's number. The default is the latest.
    pub attempt: Option<u32>,
}
