//! The `open` protocol, which signs the event id, a timestamp in milliseconds and the body.

use crate::rules::{Handshake, HeaderNames, HeaderSet, Rules};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "open",
    header_sets: &[HeaderSet {
        signed: HeaderNames {
            event_id: Some("X-Open-Event-Id"),
            timestamp: Some("X-Open-Timestamp"),
            signature: "X-Open-Signature",
        },
        event_id: Some("X-Open-Event-Id"),
        event_type: Some("X-Open-Event-Type"),
    }],
    timestamp_unit: Some(Duration::from_millis(1)),
    prefix: |event_id, timestamp| [event_id, "\n", timestamp, "\n"].concat(),
    handshake: Handshake::Unsigned,
    event_id_pointers: &["/eventId"],
    event_type_pointers: &["/eventType"],
    ..Rules::PLAIN
};
