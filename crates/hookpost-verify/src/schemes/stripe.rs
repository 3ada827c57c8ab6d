//! Stripe, which signs a timestamp and the body, and sends the timestamp in the signature header.

use crate::rules::{HeaderNames, HeaderSet, Rules, labelled_hex};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "stripe",
    header_sets: &[HeaderSet {
        signed: HeaderNames { event_id: None, timestamp: None, signature: "Stripe-Signature" },
        event_id: None,
        event_type: None,
    }],
    timestamp_unit: Some(Duration::from_secs(1)),
    inner_timestamp: |value| value.split(',').find_map(|entry| entry.trim().strip_prefix("t=")),
    several_signatures: true,
    prefix: |_, timestamp| [timestamp, "."].concat(),
    encode: |digest| format!("v1={}", hex::encode(digest)),
    join: |timestamp, signatures| format!("t={timestamp},{}", signatures.join(",")),
    decode: |value| value.split(',').flat_map(|entry| labelled_hex("v1=", entry.trim())).collect(),
    // This looks like a `standard` secret, but Stripe uses the whole text as the key, undecoded.
    secret: |random| format!("whsec_{}", hex::encode(random)),
    event_id_pointers: &["/id"],
    event_type_pointers: &["/type"],
    ..Rules::PLAIN
};
