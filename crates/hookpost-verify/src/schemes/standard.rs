use super::{HeaderNames, Rules};
use crate::SecretError;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::time::Duration;

const SECRET_PREFIX: &str = "whsec_";

pub const RULES: Rules = Rules {
    name: "standard",
    headers: HeaderNames {
        event_id: Some("webhook-id"),
        timestamp: Some("webhook-timestamp"),
        signature: "webhook-signature",
    },
    tick: Some(Duration::from_secs(1)),
    several_signatures: true,
    prefix: |event_id, timestamp| [event_id, ".", timestamp, "."].concat(),
    encode: |mac| format!("v1,{}", BASE64_STANDARD.encode(mac)),
    decode: |value| {
        let known_version = value.split(' ').filter_map(|entry| entry.strip_prefix("v1,"));
        known_version.filter_map(|text| BASE64_STANDARD.decode(text).ok()).collect()
    },
    key: |secret| {
        let encoded = secret.strip_prefix(SECRET_PREFIX).unwrap_or(secret);
        BASE64_STANDARD.decode(encoded).map_err(|_| SecretError::NotBase64)
    },
    secret: |random| format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(random)),
};
