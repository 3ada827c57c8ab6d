//! Shopify, which signs only the body.

use crate::rules::{HeaderNames, HeaderSet, Rules};
use base64::prelude::{BASE64_STANDARD, Engine};

pub const RULES: Rules = Rules {
    name: "shopify",
    header_sets: &[
        header_set("X-Shopify-Webhook-Id", "X-Shopify-Topic", "X-Shopify-Hmac-Sha256"),
        header_set("Shopify-Webhook-Id", "Shopify-Topic", "Shopify-Hmac-Sha256"),
    ],
    encode: |digest| BASE64_STANDARD.encode(digest),
    decode: |value| BASE64_STANDARD.decode(value).into_iter().collect(),
    ..Rules::PLAIN
};

const fn header_set(id: &'static str, topic: &'static str, signature: &'static str) -> HeaderSet {
    HeaderSet {
        signed: HeaderNames { event_id: None, timestamp: None, signature },
        event_id: Some(id),
        event_type: Some(topic),
    }
}
