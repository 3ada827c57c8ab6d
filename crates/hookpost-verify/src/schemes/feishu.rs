//! Feishu and Lark, which hash a timestamp, a nonce, the key and the encrypted body.

use crate::rules::{Algorithm, Handshake, HeaderNames, HeaderSet, Rules};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "feishu",
    header_sets: &[HeaderSet {
        signed: HeaderNames {
            event_id: Some("X-Lark-Request-Nonce"),
            timestamp: Some("X-Lark-Request-Timestamp"),
            signature: "X-Lark-Signature",
        },
        event_id: None,
        event_type: None,
    }],
    algorithm: Algorithm::KeyedSha256,
    timestamp_unit: Some(Duration::from_secs(1)),
    // Feishu's own SDK does not check the timestamp, so it is not guaranteed to be recent or even
    // to be a number.
    checks_time: false,
    prefix: |nonce, timestamp| [timestamp, nonce].concat(),
    handshake: Handshake::Encrypted,
    encrypts: true,
    // The first pointer is for version 2 of the payload, and the second for version 1.
    event_id_pointers: &["/header/event_id", "/uuid"],
    event_type_pointers: &["/header/event_type", "/event/type"],
    ..Rules::PLAIN
};
