//! What an inbound webhook is, by its sender's own account, and when it is a repeat or stale.

use crate::Invalid;
use crate::ids::{EventId, EventType};
use hookpost_verify::{Event, Scheme, json_at, text_of};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

const MAX_ID_LEN: usize = 256;
const MAX_POINTER_LEN: usize = 256;
const MAX_TYPE_LEN: usize = 128;
/// The escape itself is among them, or two ids could come out the same.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const UNKNOWN_TYPE: &str = "unknown";
/// As seconds this is the year 5138, and as milliseconds 1973, so it tells the two apart.
const LEAST_MILLISECONDS: f64 = 1e11;

named_enum! {
    /// Why a request to a source was not forwarded.
    InboundOutcome as "Outcome" {
        NotHttps = "NOT_HTTPS",
        TooLarge = "TOO_LARGE",
        Incomplete = "INCOMPLETE",
        NoSecret = "NO_SECRET",
        BadSignature = "BAD_SIGNATURE",
        BadTimestamp = "BAD_TIMESTAMP",
        Unavailable = "UNAVAILABLE",
        Duplicate = "DUPLICATE",
        Stale = "STALE",
    }
}

/// A JSON Pointer (RFC 6901) to a value inside the body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pointer(String);

impl FromStr for Pointer {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let escapes_hold = text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
        if text.starts_with('/') && escapes_hold && text.len() <= MAX_POINTER_LEN {
            return Ok(Self(text.into()));
        }
        Err(Invalid::new(format!(
            "must be a JSON Pointer such as /data/id, of at most {MAX_POINTER_LEN} bytes"
        )))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

json_string!(Pointer, |schema| schema.pattern(Some("^/")).max_length(Some(MAX_POINTER_LEN)));

/// Where in the body each fact stands. What is absent has the scheme's default. This is also how
/// they are stored.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pointers {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<Pointer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Pointer>,
}

impl Pointers {
    /// For each fact, in the order of the fields, the pointers to try.
    fn candidates(&self, scheme: Scheme) -> [Vec<&str>; 6] {
        let has_envelope = matches!(scheme, Scheme::Open | Scheme::Wk | Scheme::Standard);
        let envelope = |field: &'static [&'static str]| if has_envelope { field } else { &[] };
        [
            (&self.event_id, scheme.event_id_pointers()),
            (&self.event_type, scheme.event_type_pointers()),
            // Only `open` says that a repeated `messageId` is a repeated event.
            (&self.message_id, if scheme == Scheme::Open { &["/messageId"] } else { &[] }),
            (&self.resource_id, envelope(&["/resourceId"])),
            (&self.resource_version, envelope(&["/resourceVersion"])),
            (&self.occurred_at, envelope(&["/occurredAt"])),
        ]
        .map(|(set, default)| set.as_ref().map_or(default.to_vec(), |pointer| vec![&pointer.0]))
    }

    /// Whether `skipStale` would have anything to go by.
    pub fn can_detect_stale(&self, scheme: Scheme) -> bool {
        let [.., resource, version, time] = self.candidates(scheme);
        !(resource.is_empty() || version.is_empty() && time.is_empty())
    }
}

/// How new a resource's state is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Recency {
    pub version: Option<i128>,
    /// Unix microseconds, since one resource can change twice in a millisecond.
    pub occurred_at: Option<i64>,
}

impl Recency {
    /// By version where both have one, else by time. What can't be compared is not older.
    pub fn is_older_than(self, newest: Self) -> bool {
        match self.version.zip(newest.version) {
            Some((own, newest)) => own < newest,
            None => {
                self.occurred_at.zip(newest.occurred_at).is_some_and(|(own, newest)| own < newest)
            }
        }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            version: self.version.max(other.version),
            occurred_at: self.occurred_at.max(other.occurred_at),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventIdentity {
    /// The body's SHA-256 if the sender gave none.
    pub event_id: Arc<str>,
    pub id_is_missing: bool,
    /// The body's SHA-256, if the signature doesn't cover the id.
    unsigned_id_body: Option<Arc<str>>,
    /// As the sender spelled it.
    pub sent_type: Option<String>,
    pub message_id: Option<Arc<str>>,
    pub resource_id: Option<Arc<str>>,
    /// The `resource_id`, or else the JSON that stands in its place, such as an object.
    resource: Option<Arc<str>>,
    /// As it was sent, unless it is an integer, which has one spelling.
    version: Option<Arc<str>>,
    pub recency: Recency,
}

/// The names under which an event is looked for and remembered. Their form is a storage format:
/// `e ID` and `m MESSAGE`, each perhaps with further parts after tabs, which no part contains.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DedupKeys {
    /// If one of these is known, the event is a repeat.
    pub same_event: Vec<String>,
    /// If this one is known, the event repeats a message.
    pub same_message: Option<String>,
    /// What a new event leaves behind.
    pub remembered: Vec<String>,
}

impl DedupKeys {
    /// The first and, excluded, the last of the keys that an event with this id can have.
    pub fn range_of_event(stored_id: &str) -> (String, String) {
        (format!("e {stored_id}"), format!("e {stored_id}\n"))
    }

    /// The key of an event with an unsigned id, from the key of that id alone. The key of a body
    /// that came with no id stays as it is.
    pub fn with_body(key_of_id: &str, body: &[u8]) -> String {
        let digest = digest(body);
        if key_of_id.ends_with(&*digest) {
            key_of_id.into()
        } else {
            format!("{key_of_id}\t{digest}")
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        let others = self.same_event.iter().chain(&self.same_message);
        self.remembered.iter().chain(others.filter(|key| !self.remembered.contains(key)))
    }
}

impl EventIdentity {
    pub fn of(event: &Event<'_>, scheme: Scheme, pointers: &Pointers) -> Self {
        let candidates = pointers.candidates(scheme);
        let mut values = json_at(&event.body, &candidates.concat()).into_iter();
        let found: [Vec<&str>; 6] = candidates.map(|tried| {
            let found = values.by_ref().take(tried.len()).flatten();
            found.filter(|json| !["null", r#""""#].contains(json)).collect()
        });
        let [id, sent_type, message, resource, version, time] =
            found.each_ref().map(|values| values.iter().copied().find_map(text_of));
        // A resource or a version that is no string or number still tells two messages apart.
        let [.., raw_resource, raw_version, _] = found.map(|values| values.first().copied());
        let id = event.event_id.clone().or(id);
        let recency = Recency {
            version: version.as_deref().and_then(integer),
            occurred_at: time.as_deref().and_then(microseconds),
        };
        Self {
            id_is_missing: id.is_none(),
            unsigned_id_body: (event.event_id.is_some() && scheme.headers().event_id.is_none())
                .then(|| digest(&event.body)),
            event_id: id.map_or_else(|| digest(&event.body), |id| normalize_id(&id)),
            sent_type: event.event_type.clone().or(sent_type),
            message_id: message.as_deref().map(normalize_id),
            resource_id: resource.as_deref().map(normalize_id),
            resource: resource.as_deref().or(raw_resource).map(normalize_id),
            version: (recency.version.map(|number| number.to_string()).or(version).as_deref())
                .or(raw_version)
                .map(normalize_id),
            recency,
        }
    }

    /// `/` becomes `.`, and any other character that Hookpost's types lack becomes `_`. A type that
    /// would begin with punctuation or be reserved gets `in.` before it.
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

    /// `own_id` is the id that Hookpost gives the event. When in doubt, an event is not a repeat.
    pub fn dedup_keys(&self, own_id: &EventId, deduplicates_by_body: bool) -> DedupKeys {
        let by_id = format!("e {}", self.event_id);
        let (key, same_event) = match &self.unsigned_id_body {
            // The id alone is the key of an event whose body was gone before bodies counted.
            Some(body) => {
                let key = format!("{by_id}\t{body}");
                (key.clone(), vec![key, by_id])
            }
            // This key only lets a search find the event.
            None if self.id_is_missing && !deduplicates_by_body => {
                (format!("{by_id}\t{own_id}"), Vec::new())
            }
            None => (by_id.clone(), vec![by_id]),
        };
        let same_message = self.message_key(self.version.as_deref());
        // A message with a version is also repeated by one with none.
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

/// An id that fits a column and a header: percent-encoded outside printable ASCII, and replaced by
/// its SHA-256 if it is too long.
pub fn normalize_id(id: &str) -> Arc<str> {
    if id.len() > MAX_ID_LEN {
        return digest(id.as_bytes());
    }
    let encoded = utf8_percent_encode(id, ESCAPED).to_string();
    if encoded.len() > MAX_ID_LEN { digest(id.as_bytes()) } else { encoded.into() }
}

fn digest(bytes: &[u8]) -> Arc<str> {
    hex::encode(Sha256::digest(bytes)).into()
}

/// Some senders write every number with a fraction.
fn integer(text: &str) -> Option<i128> {
    let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

fn microseconds(text: &str) -> Option<i64> {
    match text.trim().parse::<f64>().ok().filter(|number| number.is_finite()) {
        Some(seconds) if seconds.abs() < LEAST_MILLISECONDS => Some((seconds * 1e6).round() as i64),
        Some(milliseconds) => Some((milliseconds * 1e3).round() as i64),
        None => text.trim().parse().ok().map(jiff::Timestamp::as_microsecond),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(body: &str) -> EventIdentity {
        let event = Event {
            body: body.as_bytes().into(),
            event_id: None,
            event_type: None,
            bound_event_type: None,
        };
        EventIdentity::of(&event, Scheme::Wk, &Pointers::default())
    }

    #[test]
    fn types_are_mapped_and_never_refused() {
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
    fn ids_are_the_same_as_numbers_or_strings_and_always_storable() {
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
    fn age_goes_by_version_and_else_by_time_in_any_unit() {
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
