use super::{HeaderNames, Rules, text_key, url_safe_secret};
use std::time::Duration;

pub const RULES: Rules = Rules {
    name: "open",
    headers: HeaderNames {
        event_id: Some("X-Open-Event-Id"),
        timestamp: Some("X-Open-Timestamp"),
        signature: "X-Open-Signature",
    },
    tick: Some(Duration::from_millis(1)),
    several_signatures: false,
    prefix: |event_id, timestamp| [event_id, "\n", timestamp, "\n"].concat(),
    encode: |mac| hex::encode(mac),
    decode: |value| hex::decode(value).into_iter().collect(),
    key: text_key,
    secret: url_safe_secret,
};
