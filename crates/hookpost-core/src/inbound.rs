//! Identifies the webhooks that a source receives: reads the sender's ids from the body, and
//! decides what makes an event a duplicate or stale.
//!
//! Dropping a real event is worse than forwarding one twice, so an event that can't be compared
//! with another is neither a duplicate nor stale.

use crate::ids::{EventId, EventType};
use crate::text::Invalid;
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
/// Includes `%` itself, or two different ids could have the same encoding.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
const UNKNOWN_TYPE: &str = "unknown";
/// A Unix time of at least this is taken as milliseconds. As seconds it would be the year 5138, and
/// as milliseconds it is 1973.
const MIN_MILLISECONDS: f64 = 1e11;

named_enum! {
    /// Why a request to a source was not forwarded.
    InboundOutcome as "Outcome" {
        /// It didn't come over HTTPS.
        NotHttps = "NOT_HTTPS",
        /// Its body is larger than the limit.
        TooLarge = "TOO_LARGE",
        /// Its body could not be read completely.
        Incomplete = "INCOMPLETE",
        /// The source has no secret to verify it with.
        NoSecret = "NO_SECRET",
        /// Its signature is missing, malformed or wrong.
        BadSignature = "BAD_SIGNATURE",
        /// Its signed time is too far from the current time.
        BadTimestamp = "BAD_TIMESTAMP",
        /// The server was overloaded or unavailable.
        Unavailable = "UNAVAILABLE",
        /// The source has already accepted the same event or message.
        Duplicate = "DUPLICATE",
        /// A newer event of the same resource came before it.
        Stale = "STALE",
    }
}

/// A JSON Pointer (RFC 6901) to a value inside the body.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pointer(String);

impl FromStr for Pointer {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let escapes_are_valid = text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
        if text.starts_with('/') && escapes_are_valid && text.len() <= MAX_POINTER_LEN {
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

/// JSON Pointers that say where the sender's body has each field. A pointer that you leave out has
/// the default of the source's scheme.
// The store keeps this JSON too, so a change to it needs a migration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pointers {
    /// The JSON Pointer to the sender's event id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_id: Option<Pointer>,
    /// The JSON Pointer to the event's type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_type: Option<Pointer>,
    /// The JSON Pointer to the message id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Pointer>,
    /// The JSON Pointer to the resource's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_id: Option<Pointer>,
    /// The JSON Pointer to the resource's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<Pointer>,
    /// The JSON Pointer to the time when the event happened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occurred_at: Option<Pointer>,
}

impl Pointers {
    /// Returns the pointers to try for each field, in the order in which the fields are declared.
    fn candidates(&self, scheme: Scheme) -> [Vec<&str>; 6] {
        let has_envelope = matches!(scheme, Scheme::Open | Scheme::Wk | Scheme::Standard);
        let envelope = |field: &'static [&'static str]| if has_envelope { field } else { &[] };
        [
            (&self.event_id, scheme.event_id_pointers()),
            (&self.event_type, scheme.event_type_pointers()),
            // Only the `open` protocol defines a repeated `messageId` as a duplicate.
            (&self.message_id, if scheme == Scheme::Open { &["/messageId"] } else { &[] }),
            (&self.resource_id, envelope(&["/resourceId"])),
            (&self.resource_version, envelope(&["/resourceVersion"])),
            (&self.occurred_at, envelope(&["/occurredAt"])),
        ]
        .map(|(set, default)| set.as_ref().map_or(default.to_vec(), |pointer| vec![&pointer.0]))
    }

    /// Returns whether there are pointers to a resource id and to a version or a time, which
    /// `skipStale` needs.
    pub fn can_detect_stale(&self, scheme: Scheme) -> bool {
        let [.., resource, version, time] = self.candidates(scheme);
        !(resource.is_empty() || version.is_empty() && time.is_empty())
    }
}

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

/// What an inbound request says about its event. The ids are [normalized](normalize_id).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventIdentity {
    /// The sender's event id, or the body's SHA-256 if there is none.
    pub event_id: Arc<str>,
    /// Whether the sender provided no event id.
    pub id_is_missing: bool,
    /// The body's SHA-256, if the id came in a header that the signature doesn't cover.
    unsigned_id_body: Option<Arc<str>>,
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
    /// the body's SHA-256. A key whose id is already that hash is returned unchanged.
    pub fn with_body(key_of_id: &str, body: &[u8]) -> String {
        let digest = digest(body);
        if key_of_id.ends_with(&*digest) {
            key_of_id.into()
        } else {
            format!("{key_of_id}\t{digest}")
        }
    }

    /// Returns every key that has to be looked up, once each.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        let others = self.same_event.iter().chain(&self.same_message);
        self.remembered.iter().chain(others.filter(|key| !self.remembered.contains(key)))
    }
}

impl EventIdentity {
    /// Reads the identity of a verified event. An id or a type that the signature scheme provides
    /// takes precedence over one in the body.
    pub fn of(event: &Event<'_>, scheme: Scheme, pointers: &Pointers) -> Self {
        let candidates = pointers.candidates(scheme);
        let mut values = json_at(&event.body, &candidates.concat()).into_iter();
        let found: [Vec<&str>; 6] = candidates.map(|tried| {
            let found = values.by_ref().take(tried.len()).flatten();
            found.filter(|json| !["null", r#""""#].contains(json)).collect()
        });
        let [id, sent_type, message, resource, version, time] =
            found.each_ref().map(|values| values.iter().copied().find_map(text_of));
        // A resource or a version that is not a string or a number still distinguishes two
        // messages.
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
        let by_id = format!("e {}", self.event_id);
        let (key, same_event) = match &self.unsigned_id_body {
            // An unsigned id counts only together with the body. The id alone is looked up too,
            // because a stored key has that form if its body was deleted before the keys were
            // converted.
            Some(body) => {
                let key = format!("{by_id}\t{body}");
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
