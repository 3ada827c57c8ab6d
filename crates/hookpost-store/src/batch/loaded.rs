//! The rows that are read in order to send a delivery.

use crate::error::{Result, StoreError};
use bytes::Bytes;
use hookpost_core::event::{Inbound, Payload};
use hookpost_core::ids::{DeliveryKey, EventId, EventKey, EventType, SourceId};
use hookpost_core::queue::PendingDelivery;
use hookpost_core::sender_headers::SenderHeaders;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// A larger body is not read with its delivery, but only when its attempt starts.
pub const MAX_PRELOADED_BODY_BYTES: usize = 64 << 10;
/// Limits the total size of the bodies that one load or one commit reads.
pub const MAX_PRELOADED_BYTES: usize = 2 << 20;

/// The tables that a [`PayloadRow`] is selected from.
pub const PAYLOAD_TABLES: &str =
    "events e JOIN bodies ON event_key = e.key LEFT JOIN sources s ON s.key = e.source_key";

row! {
    /// What the scheduler loads from `pending`, which must have the alias `p`.
    pub struct PendingRow {
        delivery: DeliveryKey = "p.delivery_key",
        event: EventKey = "p.event_key",
        due_at: Timestamp = "p.due_at",
        pending_since: Timestamp = "p.pending_since",
        attempt_count: u32 = "p.attempt_count",
        body_len: usize = "p.body_len",
        is_ordered: bool = "p.line IS NOT NULL",
    }
}

impl From<PendingRow> for PendingDelivery {
    fn from(row: PendingRow) -> Self {
        let PendingRow {
            delivery,
            event,
            due_at,
            pending_since,
            attempt_count,
            body_len,
            is_ordered,
        } = row;
        Self {
            delivery,
            event,
            due_at,
            pending_since,
            attempt_count,
            body_len,
            is_ordered,
            payload: None,
        }
    }
}

row! {
    /// What is sent for an event: its id, its type and its body.
    pub struct PayloadRow {
        pub key: EventKey = "e.key",
        event_id: EventId = "e.id",
        event_type: EventType = "type",
        body: Bytes,
        source_id: Option<SourceId> = "s.id",
        source_event_id: Option<Arc<str>>,
        content_type: Option<Arc<str>>,
        headers: Option<Bytes>,
    }
}

impl PayloadRow {
    pub fn into_payload(self) -> Result<Arc<Payload>> {
        let inbound = match (self.source_id, self.source_event_id) {
            (Some(source_id), Some(source_event_id)) => Some(Inbound {
                source_id,
                source_event_id,
                headers: SenderHeaders(self.headers.unwrap_or_default()),
            }),
            (Some(_), None) => return Err(StoreError::unreadable("source_event_id", None)),
            (None, _) => None,
        };
        Ok(Arc::new(Payload {
            event_id: self.event_id,
            event_type: self.event_type,
            body: self.body,
            content_type: self.content_type,
            inbound,
        }))
    }
}
