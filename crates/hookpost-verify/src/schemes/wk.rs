//! The `wk` protocol, which signs only the body.

use crate::rules::{Handshake, HeaderNames, HeaderSet, Rules};
use base64::prelude::{BASE64_STANDARD, Engine};

pub const RULES: Rules = Rules {
    name: "wk",
    header_sets: &[HeaderSet {
        signed: HeaderNames { event_id: None, timestamp: None, signature: "x-wk-signature" },
        event_id: None,
        event_type: None,
    }],
    encode: |digest| BASE64_STANDARD.encode(digest),
    decode: |value| BASE64_STANDARD.decode(value).into_iter().collect(),
    handshake: Handshake::Signed,
    event_id_pointers: &["/eventId"],
    event_type_pointers: &["/eventType"],
    ..Rules::PLAIN
};
