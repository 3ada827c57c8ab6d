//! Slack, which signs a timestamp and the body.

use crate::rules::{Handshake, HeaderNames, HeaderSet, Rules, labelled_hex};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "slack",
    header_sets: &[HeaderSet {
        signed: HeaderNames {
            event_id: None,
            timestamp: Some("X-Slack-Request-Timestamp"),
            signature: "X-Slack-Signature",
        },
        event_id: None,
        event_type: None,
    }],
    timestamp_unit: Some(Duration::from_secs(1)),
    prefix: |_, timestamp| ["v0:", timestamp, ":"].concat(),
    encode: |digest| format!("v0={}", hex::encode(digest)),
    decode: |value| labelled_hex("v0=", value),
    handshake: Handshake::Signed,
    event_id_pointers: &["/event_id"],
    // Notifications such as `app_rate_limited` have no inner event, only a top-level type.
    event_type_pointers: &["/event/type", "/type"],
    ..Rules::PLAIN
};
