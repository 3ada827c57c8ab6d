use super::{HeaderNames, Rules, text_key, url_safe_secret};
use base64::prelude::{BASE64_STANDARD, Engine};

pub const RULES: Rules = Rules {
    name: "wk",
    headers: HeaderNames { event_id: None, timestamp: None, signature: "x-wk-signature" },
    tick: None,
    several_signatures: false,
    prefix: |_, _| String::new(),
    encode: |mac| BASE64_STANDARD.encode(mac),
    decode: |value| BASE64_STANDARD.decode(value).into_iter().collect(),
    key: text_key,
    secret: url_safe_secret,
};
