use crate::rules::{HeaderNames, Rules, Spelling};
use base64::prelude::{BASE64_STANDARD, Engine};

pub const RULES: Rules = Rules {
    name: "shopify",
    spellings: &[
        spelling("X-Shopify-Webhook-Id", "X-Shopify-Topic", "X-Shopify-Hmac-Sha256"),
        spelling("Shopify-Webhook-Id", "Shopify-Topic", "Shopify-Hmac-Sha256"),
    ],
    encode: |digest| BASE64_STANDARD.encode(digest),
    decode: |value| BASE64_STANDARD.decode(value).into_iter().collect(),
    ..Rules::PLAIN
};

const fn spelling(id: &'static str, topic: &'static str, signature: &'static str) -> Spelling {
    Spelling {
        signed: HeaderNames { event_id: None, timestamp: None, signature },
        event_id: Some(id),
        event_type: Some(topic),
    }
}
