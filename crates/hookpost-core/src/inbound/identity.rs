//! Identifies the webhooks that a source receives: reads the sender's ids from the request, and
//! decides what makes an event a duplicate or stale.
//!
//! Dropping a real event is worse than forwarding one twice, so an event that can't be compared
//! with another is neither a duplicate nor stale.

use super::pointers::Pointers;
use crate::ids::{EventId, EventType};
use hookpost_verify::{Definition, Event, Field, Pointer, Request, Value, fields_at};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};
use std::sync::Arc;

const MAX_ID_LEN: usize = 256;
const MAX_TYPE_LEN: usize = 128;
/// Includes `%` itself, or two different ids could have the same encoding.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const UNKNOWN_TYPE: &str = "unknown";
/// A Unix time of at least this is taken as milliseconds. As seconds it would be the year 5138, and
/// as milliseconds it is 1973.
const MIN_MILLISECONDS: f64 = 1e11;

/// How recent an event is among the events of its resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recency {
    /// The resource's version, if the event has one that is an integer.
    pub version: Option<i128>,
    /// When it happened, in Unix microseconds, because a resource can change twice in a
    /// millisecond.
    pub occurred_at: Option<i64>,
}

impl Recency {
    /// Compares by version if both have one, and otherwise by time. Returns false if they are equal
    /// or can't be compared.
    pub fn is_older_than(self, newest: Self) -> bool {
        match self.version.zip(newest.version) {
            Some((own, newest)) => own < newest,
            None => {
                self.occurred_at.zip(newest.occurred_at).is_some_and(|(own, newest)| own < newest)
            }
        }
    }

    /// Returns the higher version and the later time of the two.
    pub fn merge(self, other: Self) -> Self {
        Self {
            version: self.version.max(other.version),
            occurred_at: self.occurred_at.max(other.occurred_at),
        }
    }
}

/// A request that a source has verified.
#[derive(Clone, Copy)]
pub struct VerifiedRequest<'a> {
    /// The source's scheme.
    pub scheme: &'a Definition,
    /// The request as it arrived.
    pub request: &'a Request<'a>,
    /// What its verification returned.
    pub event: &'a Event<'a>,
}

/// What an inbound request says about one event. The ids are [normalized](normalize_id).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventIdentity {
    /// The sender's event id, or the body's SHA-256 if there is none.
    pub event_id: Arc<str>,
    /// Whether the sender provided no event id.
    pub id_is_missing: bool,
    /// The body's SHA-256, if the id alone is not enough: because it came in a header that the
    /// signature doesn't cover, or because another event may have it too.
    id_qualifier: Option<Arc<str>>,
    /// The SHA-256 of the id's parts, if other parts could have been joined into the same id.
    id_parts: Option<Arc<str>>,
    /// The event type as the sender spelled it.
    pub sent_type: Option<String>,
    /// The sender's message id.
    pub message_id: Option<Arc<str>>,
    /// The id of the resource that the event is about, if it is a string or a number.
    pub resource_id: Option<Arc<str>>,
    /// The `resource_id`, or else the raw JSON at its pointer, such as an object.
    resource: Option<Arc<str>>,
    /// The resource's version as it was sent, except that an integer is normalized to one spelling.
    version: Option<Arc<str>>,
    /// The version and the time, for detecting stale events.
    pub recency: Recency,
}

/// The keys by which a source recognizes duplicates. They are stored, so their format must not
/// change: `e ID` or `m MESSAGE`, optionally followed by further parts. Tabs separate the parts,
/// and no part contains one.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DedupKeys {
    /// If the source has seen any of these, the event is a duplicate.
    pub same_event: Vec<String>,
    /// If the source has seen this, the event repeats an earlier message.
    pub same_message: Option<String>,
    /// The keys to store if the event is new.
    pub remembered: Vec<String>,
}

impl DedupKeys {
    /// Returns the range of the keys that events with this normalized id can have. The start is
    /// included, and the end is not.
    pub fn range_of_event(stored_id: &str) -> (String, String) {
        (format!("e {stored_id}"), format!("e {stored_id}\n"))
    }

    /// Converts the key of an id alone into the key of an event with an unsigned id, by appending
    /// the start of the body's SHA-256. A key whose id is already that hash is returned unchanged.
    pub fn with_body(key_of_id: &str, body: &[u8]) -> String {
        let digest = digest(body);
        if key_of_id.ends_with(&*digest) { key_of_id.into() } else { qualified(key_of_id, &digest) }
    }

    /// Returns every key that has to be looked up, once each.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.remembered.iter().chain(self.only_looked_up())
    }

    /// Returns the keys that make the event a duplicate, but are not stored for it.
    pub fn only_looked_up(&self) -> impl Iterator<Item = &String> {
        let all = self.same_event.iter().chain(&self.same_message);
        all.filter(|key| !self.remembered.contains(key))
    }
}

impl EventIdentity {
    /// Reads the identity of the event with this `body`, which is one of a batch's or the whole
    /// request's. A pointer that the user has set comes first, then the scheme's header, and then
    /// the scheme's own pointers.
    pub fn of(verified: VerifiedRequest<'_>, body: &[u8], pointers: &Pointers) -> Self {
        let VerifiedRequest { scheme, request, event } = verified;
        let defaults = scheme.pointers();
        let repeatable =
            if pointers.event_id.is_none() { &defaults.repeatable_event_id[..] } else { &[] };
        let candidates = pointers.candidates(scheme);
        let all = Vec::from_iter(candidates.into_iter().chain([repeatable]).flatten());
        let fields = fields_at(request.headers, body, &all);
        let mut rest = &fields[..];
        let [id, sent_type, message, resource, version, time] =
            candidates.map(|tried| rest.split_off(..tried.len()).unwrap_or_default());

        let id = SentId::choose(verified, body, pointers.event_id.as_ref(), id, rest);
        let (in_header, pointed) =
            (event.event_type.clone(), sent_type.iter().find_map(Field::partial));
        let sent_type = match pointers.event_type {
            Some(_) => pointed.or(in_header),
            None => in_header.or(pointed).or_else(|| scheme.derive_event_type(body)),
        };
        let has_message = pointers.message_id.is_some()
            || defaults.message_event_type.is_none_or(|only| sent_type.as_deref() == Some(only));
        let text = |fields: &[Field]| fields.iter().find_map(|it| distinct(it, Value::text));
        // A resource or a version that is not a string or a number still distinguishes two
        // messages.
        let raw = |fields: &[Field]| fields.iter().find_map(|it| distinct(it, text_or_json));
        let normalized = |text: Option<String>| text.as_deref().map(normalize_id);
        let recency = Recency {
            version: text(version).as_deref().and_then(integer),
            occurred_at: time.iter().find_map(Field::whole).as_deref().and_then(microseconds),
        };
        let fingerprint = || Arc::from(hex::encode(scheme.fingerprint(body)));
        Self {
            id_is_missing: id.is_none(),
            id_qualifier: id.as_ref().filter(|id| !id.is_enough).map(|_| fingerprint()),
            id_parts: id.as_ref().and_then(|id| Some(digest(id.distinct.as_ref()?.as_bytes()))),
            event_id: id.map_or_else(fingerprint, |id| normalize_id(&id.text)),
            sent_type,
            message_id: normalized(text(message).filter(|_| has_message)),
            resource_id: normalized(text(resource)),
            resource: normalized(text(resource).or_else(|| raw(resource))),
            version: normalized(recency.version.map(|it| it.to_string()).or_else(|| raw(version))),
            recency,
        }
    }

    /// Converts the sender's type into a valid event type. `/` becomes `.`, and any other character
    /// that is not allowed becomes `_`. A type that would start with punctuation or be reserved
    /// gets the prefix `in.`, and a missing type is `unknown`.
    pub fn event_type(&self) -> EventType {
        let map = |c: char| match c {
            '/' => '.',
            _ if c.is_ascii_alphanumeric() || "_.:-".contains(c) => c,
            _ => '_',
        };
        let name: String = self
            .sent_type
            .as_deref()
            .unwrap_or(UNKNOWN_TYPE)
            .chars()
            .take(MAX_TYPE_LEN)
            .map(map)
            .collect();
        let as_it_is = name.parse().ok().filter(|name: &EventType| !name.is_reserved());
        as_it_is.unwrap_or_else(|| {
            format!("{:.MAX_TYPE_LEN$}", format!("in.{name}")).parse().expect("it has been mapped")
        })
    }

    /// Returns the keys for detecting duplicates. `own_id` is the id that Hookpost assigns to the
    /// event. An event without a sender's id is a duplicate of one with the same body only if
    /// `deduplicates_by_body` is set.
    pub fn dedup_keys(&self, own_id: &EventId, deduplicates_by_body: bool) -> DedupKeys {
        let by_id = match &self.id_parts {
            Some(parts) => format!("e {}\t{parts}", self.event_id),
            None => ["e ", &self.event_id].concat(),
        };
        let (key, same_event) = match &self.id_qualifier {
            // Such an id counts only together with the body. The id alone is looked up too,
            // because a stored key has that form if its body was deleted before the keys were
            // converted.
            Some(body) => {
                let key = qualified(&by_id, body);
                (key.clone(), vec![key, by_id])
            }
            // This key is unique, and only lets a search find the event.
            None if self.id_is_missing && !deduplicates_by_body => {
                (format!("{by_id}\t{own_id}"), Vec::new())
            }
            None => (by_id.clone(), vec![by_id]),
        };
        let same_message = self.message_key(self.version.as_deref());
        // A later message without a version is also a duplicate of one that had a version.
        let unversioned = self.message_key(None).filter(|_| self.version.is_some());
        let remembered = [Some(key), same_message.clone(), unversioned];
        DedupKeys {
            same_event,
            same_message,
            remembered: remembered.into_iter().flatten().collect(),
        }
    }

    fn message_key(&self, version: Option<&str>) -> Option<String> {
        let (message, sent_type) =
            (self.message_id.as_ref()?, normalize_id(self.sent_type.as_ref()?));
        let (version, resource) = (version.unwrap_or(""), self.resource.as_deref().unwrap_or(""));
        Some(format!("m {message}\t{sent_type}\t{version}\t{resource}"))
    }
}

/// The id that a sender gave an event.
struct SentId {
    text: String,
    /// The escaped form of a joined id, if that differs from `text`.
    distinct: Option<String>,
    /// Whether it identifies the event without its body.
    is_enough: bool,
}

impl SentId {
    /// `pointed` is what the user's `pointer` found, or else what the scheme's pointers found.
    fn choose(
        VerifiedRequest { scheme, request, event }: VerifiedRequest<'_>,
        body: &[u8],
        pointer: Option<&Pointer>,
        pointed: &[Field],
        repeatable: &[Field],
    ) -> Option<Self> {
        let first = |fields: &[Field], is_enough| {
            let (field, text) = fields.iter().find_map(|field| Some((field, field.whole()?)))?;
            let is_joined = field.0.len() > 1;
            let distinct = is_joined.then(|| distinct(field, Value::text)).flatten();
            Some(Self { distinct: distinct.filter(|it| *it != text), text, is_enough })
        };
        // A header names the request, so it is not the id of one event of a batch.
        let in_header = || {
            let text = event.event_id.clone().filter(|_| body.len() == event.body.len())?;
            Some(Self { text, distinct: None, is_enough: event.is_id_signed })
        };
        match pointer {
            Some(pointer) => {
                let is_signed = pointer.headers().all(|name| scheme.signs_header(request, name));
                first(pointed, is_signed).or_else(in_header)
            }
            None => {
                in_header().or_else(|| first(pointed, true)).or_else(|| first(repeatable, false))
            }
        }
    }
}

/// Joins a field's values, unless `text` has none for one of them. In a list, dots are escaped, so
/// that `a.b` with `c` differs from `a` with `b.c`.
fn distinct(field: &Field, text: fn(&Value) -> Option<&str>) -> Option<String> {
    if let [only] = &field.0[..] {
        return text(only).map(String::from);
    }
    let escaped = |value| Some(text(value)?.replace('\\', r"\\").replace('.', r"\."));
    field.0.iter().map(escaped).collect::<Option<Vec<_>>>().map(|parts| parts.join("."))
}

fn text_or_json(value: &Value) -> Option<&str> {
    match value {
        Value::Text(text) | Value::Json(text) => Some(text),
        Value::Missing => None,
    }
}

/// Makes a sender's id safe for a database column and a header. `%` and everything outside
/// printable ASCII are percent-encoded, and an id that is then over 256 bytes is replaced by its
/// SHA-256.
pub fn normalize_id(id: &str) -> Arc<str> {
    if id.len() > MAX_ID_LEN {
        return digest(id.as_bytes());
    }
    let encoded = utf8_percent_encode(id, ESCAPED).to_string();
    if encoded.len() > MAX_ID_LEN { digest(id.as_bytes()) } else { encoded.into() }
}

/// Returns a [normalized](normalize_id) id as its sender wrote it, unless that has control
/// characters.
pub fn readable_id(stored: &str) -> String {
    let decoded = percent_decode_str(stored).decode_utf8().ok();
    decoded.filter(|id| !id.contains(char::is_control)).unwrap_or(stored.into()).into_owned()
}

/// Appends 128 bits of a body's hash to a key. More would only make the index larger and slower.
fn qualified(key: &str, hex_digest: &str) -> String {
    [key, "\t", &hex_digest[..32]].concat()
}

fn digest(bytes: &[u8]) -> Arc<str> {
    hex::encode(Sha256::digest(bytes)).into()
}

/// Parses an integer. It accepts a fraction of zeros, because some senders write every number with
/// one.
fn integer(text: &str) -> Option<i128> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

fn microseconds(text: &str) -> Option<i64> {
    match text.trim().parse::<f64>().ok().filter(|number| number.is_finite()) {
        Some(seconds) if seconds.abs() < MIN_MILLISECONDS => Some((seconds * 1e6).round() as i64),
        Some(milliseconds) => Some((milliseconds * 1e3).round() as i64),
        None => text.trim().parse().ok().map(jiff::Timestamp::as_microsecond),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity_with(pointers: &str, body: &str) -> EventIdentity {
        let (headers, body) = (http::HeaderMap::new(), body.as_bytes());
        let verified = VerifiedRequest {
            scheme: &hookpost_verify::Scheme::Wk.into(),
            request: &Request::post(&headers, body),
            event: &Event { body: body.into(), ..Event::default() },
        };
        EventIdentity::of(verified, body, &serde_json::from_str(pointers).unwrap())
    }

    fn identity(body: &str) -> EventIdentity {
        identity_with("{}", body)
    }

    #[test]
    fn a_joined_id_needs_every_part_and_keeps_them_apart() {
        let joined =
            |body| identity_with(r#"{"eventId":["/a","/b"],"eventType":["/a","/b"]}"#, body);
        let keys = |body| joined(body).dedup_keys(&"evt_1".parse().unwrap(), false).same_event;
        let (left, right) = (r#"{"a":"x.y","b":"z"}"#, r#"{"a":"x","b":"y.z"}"#);
        assert_eq!([&*joined(left).event_id, &*joined(right).event_id], ["x.y.z"; 2]);
        assert_ne!(keys(left), keys(right));
        assert_eq!(keys(r#"{"a":"x","b":1}"#), ["e x.1"]);

        let incomplete = joined(r#"{"a":"x"}"#);
        assert!(incomplete.id_is_missing);
        assert_eq!(incomplete.sent_type.as_deref(), Some("x"));
    }

    #[test]
    fn types_are_mapped_and_never_rejected() {
        for (sent, mapped) in [
            ("orders/create", "orders.create"),
            ("a b+é", "a_b__"),
            ("/x", "in..x"),
            ("hookpost.test", "in.hookpost.test"),
            ("", "unknown"),
        ] {
            assert_eq!(
                identity(&format!(r#"{{"eventType":"{sent}"}}"#)).event_type().as_str(),
                mapped
            );
        }
        assert_eq!(
            identity(&format!(r#"{{"eventType":"{}"}}"#, "_".repeat(500)))
                .event_type()
                .as_str()
                .len(),
            128
        );
    }

    #[test]
    fn ids_are_the_same_as_numbers_or_strings_and_always_normalized() {
        let id = |json: &str| identity(&format!(r#"{{"eventId":{json}}}"#)).event_id;
        assert_eq!(id("9007199254740993"), id(r#""9007199254740993""#));
        assert_ne!(id("9007199254740993"), id("9007199254740992"));
        assert_eq!(&*id(r#""a\u0000é""#), "a%00%C3%A9");
        assert_ne!(id(r#""é""#), id(r#""%C3%A9""#));
        assert_eq!(id(&format!(r#""{}""#, "x".repeat(300))).len(), 64);
        assert_eq!(
            &*identity("").event_id,
            "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
        );
    }

    #[test]
    fn recency_goes_by_version_and_else_by_time_in_any_unit() {
        let recency = |fields: &str| identity(&format!("{{{fields}}}")).recency;
        let newest = recency(r#""resourceVersion":"10","occurredAt":"2026-12-25T08:00:00.0005Z""#);
        for (fields, is_older) in [
            (r#""resourceVersion":9.0,"occurredAt":1898185600"#, true),
            (r#""resourceVersion":10,"occurredAt":1"#, false),
            (r#""occurredAt":1798185599.999"#, true),
            (r#""occurredAt":"1798185600.0005""#, false),
            (r#""occurredAt":1798185599999"#, true),
            (r#""occurredAt":1798185600000.5"#, false),
            (r#""occurredAt":"2026-12-25T08:00:00.0001Z""#, true),
            (r#""resourceVersion":"new""#, false),
        ] {
            assert_eq!(recency(fields).is_older_than(newest), is_older, "{fields}");
        }
    }
}
