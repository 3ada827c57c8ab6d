use crate::rules::{Algorithm, Handshake, HeaderNames, Rules, Spelling};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "feishu",
    spellings: &[Spelling {
        signed: HeaderNames {
            event_id: Some("X-Lark-Request-Nonce"),
            timestamp: Some("X-Lark-Request-Timestamp"),
            signature: "X-Lark-Signature",
        },
        event_id: None,
        event_type: None,
    }],
    algorithm: Algorithm::KeyedSha256,
    tick: Some(Duration::from_secs(1)),
    // Feishu's own SDK doesn't, so nothing says that the time is fresh, or even a number.
    judges_time: false,
    prefix: |nonce, timestamp| [timestamp, nonce].concat(),
    handshake: Handshake::Encrypted,
    encrypts: true,
    // Version 2 of the payload, then version 1.
    event_id_pointers: &["/header/event_id", "/uuid"],
    event_type_pointers: &["/header/event_type", "/event/type"],
    ..Rules::PLAIN
};
