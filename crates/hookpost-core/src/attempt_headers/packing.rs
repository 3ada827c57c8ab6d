//! Packs an attempt's headers. As text they would add a fifth to the disk space of an event, and
//! most of them repeat what the log knows anyway.
//!
//! This is a storage format. The first byte is 1 if the request's names were in title case. The
//! request's headers follow, and then [`RESPONSE`] and the response's. Each header is a code for
//! its name and a code for its value. The tables may only grow at their ends.

use crate::headers::to_title_case;
use crate::sender_headers::SenderHeaders;
use crate::time::Timestamp;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BufMut, Bytes};
use http::HeaderMap;
use std::time::{Duration, UNIX_EPOCH};

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "host", "user-agent", "content-type", "content-length", "webhook-id", "webhook-timestamp",
    "webhook-signature", "date", "x-open-app-id", "x-open-event-id", "x-open-event-type",
    "x-open-timestamp", "x-open-signature", "x-wk-signature", "authorization", "hookpost-source-id",
    "hookpost-source-event-id", "hookpost-event-type", "connection", "server", "keep-alive",
    "transfer-encoding", "cache-control", "vary", "etag", "x-powered-by", "x-request-id",
    "set-cookie", "strict-transport-security", "x-content-type-options", "x-frame-options",
    "x-xss-protection", "referrer-policy", "content-security-policy", "access-control-allow-origin",
    "alt-svc", "via", "pragma", "expires", "cf-ray", "cf-cache-status", "x-amzn-requestid",
    "x-amzn-trace-id", "x-cloud-trace-context", "location", "retry-after",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "application/json; charset=UTF-8", "hookpost/0.1.0", "hookpost/0.2.0", "****", "keep-alive",
    "close", "chunked", "application/json", "application/json; charset=utf-8", "text/plain",
    "text/plain; charset=utf-8", "text/html", "text/html; charset=utf-8", "timeout=5", "no-cache",
    "no-store", "nosniff", "DENY", "SAMEORIGIN", "Accept-Encoding", "Origin", "nginx", "cloudflare",
    "Express", "DYNAMIC", "max-age=31536000", "max-age=31536000; includeSubDomains",
];

// The codes of names, other than the positions in `NAMES`.
/// The position of a whole header among the sender's follows.
const FORWARDED: u8 = 253;
/// The name follows, written as a value.
const OTHER_NAME: u8 = 254;
const RESPONSE: u8 = 255;

// The codes of values. A lower one is the length of the text that follows.
/// The length follows in two bytes, and then the text.
const LONG_TEXT: u8 = 128;
/// The 32 bytes of a signature follow, after each of these three.
const HEX: u8 = 129;
const BASE64: u8 = 130;
const V1_BASE64: u8 = 131;
const FIRST_FACT: u8 = 132;
const FIRST_VALUE: u8 = 160;

const SIGNATURE_LEN: usize = 32;

/// Names and their values, in the order in which they were sent.
pub type HeaderList = Vec<(String, String)>;

/// What the log knows about an attempt apart from its headers. Unpacking needs the same facts as
/// packing had.
pub struct AttemptFacts<'a> {
    /// The host and port of its URL. URLs are stored only encrypted.
    pub authority: &'a str,
    /// The id of its app.
    pub app_id: &'a str,
    /// The id of its event.
    pub event_id: &'a str,
    /// The type of its event.
    pub event_type: &'a str,
    /// The id that the event's sender gave it, or else an empty text.
    pub source_event_id: &'a str,
    /// The headers that the event arrived with.
    pub sender_headers: &'a SenderHeaders,
    /// When it started.
    pub started_at: Timestamp,
}

/// The ways in which a header writes the start of an attempt.
struct Times([String; 3]);

impl AttemptFacts<'_> {
    fn times(&self) -> Times {
        // `httpdate` panics outside of the years 1970 to 9999.
        let seconds = (self.started_at.0 / 1000).clamp(0, 253_402_300_799) as u64;
        let date = httpdate::fmt_http_date(UNIX_EPOCH + Duration::from_secs(seconds));
        Times([seconds.to_string(), self.started_at.0.to_string(), date])
    }

    fn values<'a>(&'a self, Times([seconds, millis, date]): &'a Times) -> [&'a str; 8] {
        [
            self.authority,
            self.app_id,
            self.event_id,
            self.event_type,
            self.source_event_id,
            seconds,
            millis,
            date,
        ]
    }
}

/// The headers of a request and of its response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackedHeaders(pub Bytes);

impl PackedHeaders {
    /// Packs headers whose credentials have been masked.
    pub fn new<'a>(
        facts: &AttemptFacts<'_>,
        (request, is_title_case): (&HeaderMap, bool),
        response: Option<impl Iterator<Item = (&'a str, &'a [u8])>>,
    ) -> Self {
        let (times, forwarded) = (facts.times(), Vec::from_iter(facts.sender_headers.iter()));
        let (known, mut packed) = (facts.values(&times), Vec::with_capacity(96));
        packed.push(is_title_case.into());
        for (name, value) in request {
            match forwarded.iter().position(|(own, same)| own == name && same == value) {
                Some(index) => packed.extend([FORWARDED, index as u8]),
                None => put_header(&mut packed, &known, name.as_str(), value.as_bytes()),
            }
        }
        if let Some(response) = response {
            packed.push(RESPONSE);
            response.for_each(|(name, value)| put_header(&mut packed, &known, name, value));
        }
        Self(packed.into())
    }

    /// Returns the request's headers, and the response's if there was one. It returns `None` if the
    /// bytes are damaged.
    pub fn unpack(&self, facts: &AttemptFacts<'_>) -> Option<(HeaderList, Option<HeaderList>)> {
        let (times, mut rest) = (facts.times(), &self.0[..]);
        let (known, is_title_case) = (facts.values(&times), rest.try_get_u8().ok()? == 1);
        let (mut request, mut response) = (HeaderList::new(), None);
        while let Ok(code) = rest.try_get_u8() {
            let (name, value) = match code {
                RESPONSE => {
                    response = Some(HeaderList::new());
                    continue;
                }
                FORWARDED => {
                    let (name, value) =
                        facts.sender_headers.iter().nth(rest.try_get_u8().ok()?.into())?;
                    (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
                }
                OTHER_NAME => (take_value(&mut rest, &known)?, take_value(&mut rest, &known)?),
                _ => (NAMES.get(usize::from(code))?.to_string(), take_value(&mut rest, &known)?),
            };
            let mut name = name.into_bytes();
            if is_title_case && response.is_none() {
                to_title_case(&mut name);
            }
            response.as_mut().unwrap_or(&mut request).push((String::from_utf8(name).ok()?, value));
        }
        Some((request, response))
    }
}

/// Every attempt does dozens of these lookups, and the last byte rules out most entries cheaply.
fn index_in(table: &[&str], text: &[u8]) -> Option<u8> {
    let is_same = |it: &[u8]| it.len() == text.len() && it.last() == text.last() && it == text;
    table.iter().position(|it| is_same(it.as_bytes())).map(|index| index as u8)
}

fn put_header(packed: &mut Vec<u8>, known: &[&str], name: &str, value: &[u8]) {
    match index_in(NAMES, name.as_bytes()) {
        Some(index) => packed.push(index),
        None => {
            packed.push(OTHER_NAME);
            put_value(packed, known, name.as_bytes());
        }
    }
    put_value(packed, known, value);
}

fn put_value(packed: &mut Vec<u8>, known: &[&str], value: &[u8]) {
    let find = |table: &[&str], first: u8| index_in(table, value).map(|index| first + index);
    if let Some(code) = find(known, FIRST_FACT).or_else(|| find(VALUES, FIRST_VALUE)) {
        packed.push(code);
    } else if let Some((code, signature)) = as_signature(value) {
        packed.push(code);
        packed.extend(signature);
    } else if value.len() < LONG_TEXT.into() {
        packed.push(value.len() as u8);
        packed.extend(value);
    } else {
        let kept = &value[..value.len().min(u16::MAX.into())];
        packed.push(LONG_TEXT);
        packed.put_u16(kept.len() as u16);
        packed.extend(kept);
    }
}

/// Decodes a value only if encoding the result gives the same text again.
fn as_signature(value: &[u8]) -> Option<(u8, Vec<u8>)> {
    let (code, bytes) = match value.len() {
        64 if !value.iter().any(u8::is_ascii_uppercase) => (HEX, hex::decode(value).ok()?),
        44 => (BASE64, BASE64_STANDARD.decode(value).ok()?),
        47 => (V1_BASE64, BASE64_STANDARD.decode(value.strip_prefix(b"v1,")?).ok()?),
        _ => return None,
    };
    (bytes.len() == SIGNATURE_LEN).then_some((code, bytes))
}

fn take_value(rest: &mut &[u8], known: &[&str]) -> Option<String> {
    let code = rest.try_get_u8().ok()?;
    let len = match code {
        ..LONG_TEXT => code.into(),
        LONG_TEXT => rest.try_get_u16().ok()?.into(),
        HEX..FIRST_FACT => SIGNATURE_LEN,
        FIRST_FACT..FIRST_VALUE => {
            return known.get(usize::from(code - FIRST_FACT)).map(ToString::to_string);
        }
        FIRST_VALUE.. => {
            return VALUES.get(usize::from(code - FIRST_VALUE)).map(ToString::to_string);
        }
    };
    let bytes = rest.split_off(..len)?;
    Some(match code {
        HEX => hex::encode(bytes),
        BASE64 => BASE64_STANDARD.encode(bytes),
        V1_BASE64 => format!("v1,{}", BASE64_STANDARD.encode(bytes)),
        _ => String::from_utf8_lossy(bytes).into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::headers::{AGENT, JSON_CONTENT_TYPE};

    fn facts(sender_headers: &SenderHeaders) -> AttemptFacts<'_> {
        let (authority, app_id, event_id, event_type) =
            ("example.com:8443", "shop", "evt_1", "a.b");
        let started_at = Timestamp(1_798_185_600_123);
        AttemptFacts {
            authority,
            app_id,
            event_id,
            event_type,
            source_event_id: "",
            sender_headers,
            started_at,
        }
    }

    fn round_trip(
        facts: &AttemptFacts<'_>,
        request: &[(&str, &str)],
        response: &[(&str, &str)],
    ) -> PackedHeaders {
        let map = request
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let lines = response.iter().map(|(name, value)| (*name, value.as_bytes()));
        let packed = PackedHeaders::new(facts, (&map, false), Some(lines));
        let owned = |list: &[(&str, &str)]| {
            list.iter().map(|&(name, value)| (name.into(), value.into())).collect()
        };
        assert_eq!(packed.unpack(facts), Some((owned(request), Some(owned(response)))));
        packed
    }

    #[test]
    fn a_usual_attempt_takes_under_64_bytes() {
        let signature = format!("v1,{}", BASE64_STANDARD.encode([7; 32]));
        let request = [
            ("host", "example.com:8443"),
            ("user-agent", AGENT),
            ("content-type", JSON_CONTENT_TYPE),
            ("content-length", "1166"),
            ("webhook-id", "evt_1"),
            ("webhook-timestamp", "1798185600"),
            ("webhook-signature", &signature),
        ];
        let response = [("date", "Fri, 25 Dec 2026 08:00:00 GMT"), ("content-length", "0")];
        let packed = round_trip(&facts(&SenderHeaders::default()), &request, &response);
        assert!(packed.0.len() < 64, "{}", packed.0.len());
    }

    #[test]
    fn values_that_only_resemble_a_signature_and_long_ones_come_back_unchanged() {
        let sender = SenderHeaders("x-a:1\nx-shop:acme\n".into());
        for value in [
            "A".repeat(64),
            "a".repeat(64),
            "0123456789abcdef".repeat(4),
            "g".repeat(64),
            "A".repeat(44),
            "B".repeat(43) + "=",
            "v".repeat(47),
            "x".repeat(127),
            "x".repeat(128),
            String::new(),
        ] {
            let headers = [("x-shop", "acme"), ("x-a", "2"), ("x-other", value.as_str())];
            let packed = round_trip(&facts(&sender), &headers, &headers);
            let cut = PackedHeaders(packed.0.slice(..packed.0.len() - 1));
            assert_eq!(cut.unpack(&facts(&sender)), None);
        }
    }

    #[test]
    fn stored_bytes_keep_their_meaning() {
        let stored =
            PackedHeaders(Bytes::from_static(b"\x01\x00\x84\x01\xa1\x0b\x8a\xff\x2d\x015\x1c\xba"));
        let (request, response) = stored.unpack(&facts(&SenderHeaders::default())).unwrap();
        let lines = request
            .iter()
            .chain(response.iter().flatten())
            .map(|(name, value)| format!("{name}: {value}"));
        let expected = [
            "Host: example.com:8443",
            "User-Agent: hookpost/0.1.0",
            "X-Open-Timestamp: 1798185600123",
            "retry-after: 5",
            "strict-transport-security: max-age=31536000; includeSubDomains",
        ];
        assert_eq!(Vec::from_iter(lines), expected);
    }
}
