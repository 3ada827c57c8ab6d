//! Reads what is sent for an event: its id, its type and its body.

use crate::backend::Session;
use crate::error::{Result, StoreError};
use bytes::Bytes;
use hookpost_core::event::{Inbound, Payload};
use hookpost_core::ids::{EventId, EventKey, EventType, SourceId};
use hookpost_core::sender_headers::SenderHeaders;
use std::collections::HashMap;
use std::sync::Arc;

row! {
    struct PayloadRow {
        key: EventKey = "e.key",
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
    fn into_payload(self) -> Result<Payload> {
        let inbound = match (self.source_id, self.source_event_id) {
            (Some(source_id), Some(source_event_id)) => Some(Inbound {
                source_id,
                source_event_id,
                content_type: self.content_type,
                headers: SenderHeaders(self.headers.unwrap_or_default()),
            }),
            (Some(_), None) => return Err(StoreError::unreadable("source_event_id", None)),
            (None, _) => None,
        };
        Ok(Payload {
            event_id: self.event_id,
            event_type: self.event_type,
            body: self.body,
            inbound,
        })
    }
}

/// Returns the payloads of those of the events that are still stored.
pub async fn read(
    session: &mut Session,
    events: &[EventKey],
) -> Result<HashMap<EventKey, Arc<Payload>>> {
    let select = select!(
        PayloadRow,
        "FROM events e JOIN bodies ON event_key = e.key LEFT JOIN sources s ON s.key = e.source_key
         WHERE e.key IN"
    );
    let rows: Vec<PayloadRow> = session.all(select.list(events)).await?;
    let mut payloads = HashMap::with_capacity(rows.len());
    for row in rows {
        payloads.insert(row.key, Arc::new(row.into_payload()?));
    }
    Ok(payloads)
}
