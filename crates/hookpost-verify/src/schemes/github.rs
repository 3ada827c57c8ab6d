//! GitHub, which signs only the body.

use crate::rules::{HeaderNames, HeaderSet, Rules, labelled_hex};

pub const RULES: Rules = Rules {
    name: "github",
    header_sets: &[HeaderSet {
        signed: HeaderNames { event_id: None, timestamp: None, signature: "X-Hub-Signature-256" },
        event_id: Some("X-GitHub-Delivery"),
        event_type: Some("X-GitHub-Event"),
    }],
    encode: |digest| format!("sha256={}", hex::encode(digest)),
    decode: |value| labelled_hex("sha256=", value),
    ..Rules::PLAIN
};
