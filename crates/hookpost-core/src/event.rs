//! Turns what a publisher submits into the bytes that are stored, signed and sent.
//!
//! The publisher's JSON is copied byte for byte and never rewritten, so its numbers, escapes and
//! key order reach the receiver unchanged.

use crate::ids::{AppId, EventId, EventType, SourceId};
use crate::labels::{EventLabels, NameSet};
use crate::sender_headers::SenderHeaders;
use crate::time::Timestamp;
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use std::fmt;
use std::sync::Arc;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

/// The parts of an event that a delivery sends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Payload {
    /// The event's id, which is the same in every attempt.
    pub event_id: EventId,
    /// The event's type.
    pub event_type: EventType,
    /// The exact bytes that are signed and sent.
    pub body: Bytes,
    /// The `Content-Type` that it came with, in printable ASCII. Without one, a published event is
    /// sent as JSON, and an inbound event with no type.
    pub content_type: Option<Arc<str>>,
    /// Present if the event was received by a source, and not published.
    pub inbound: Option<Inbound>,
}

/// Where an inbound event came from, and what is forwarded with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inbound {
    /// The source that received it.
    pub source_id: SourceId,
    /// The sender's id for the event, in printable ASCII.
    pub source_event_id: Arc<str>,
    /// The sender's headers that are forwarded.
    pub headers: SenderHeaders,
}

/// The facts about an event that endpoints subscribe by.
#[derive(Debug, Clone, Copy)]
pub struct Topic<'a> {
    /// Its type.
    pub event_type: &'a EventType,
    /// The source that received it, unless it was published.
    pub source: Option<&'a SourceId>,
    /// Its channels.
    pub channels: &'a NameSet,
}

/// A hash of a submission. When an event id is published again, it shows whether this is a retry of
/// the same event or a different event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub [u8; 16]);

/// Your own id for a message or a resource, as a string or an integer. Receivers get it with the
/// same JSON type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Reference {
    /// A string of 1 to 256 bytes.
    Text(String),
    /// An integer.
    Number(i128),
}

/// What a publisher submits to be sent.
#[derive(Debug, Clone, Copy)]
pub enum Content<'a> {
    /// It is sent as the `data` field of Hookpost's envelope.
    Data(&'a RawValue),
    /// It is sent as the whole body, with no envelope.
    Body(&'a RawValue),
    /// It is sent as the whole body, and need not be JSON.
    Text {
        /// The body.
        text: &'a str,
        /// Its `Content-Type`, in printable ASCII. The default is JSON.
        content_type: Option<&'a str>,
    },
}

impl<'a> Content<'a> {
    /// Returns the name of the request's field, and its text.
    pub fn field(self) -> (&'static str, &'a str) {
        match self {
            Self::Data(data) => ("data", data.get()),
            Self::Body(body) => ("body", body.get()),
            Self::Text { text, .. } => ("body", text),
        }
    }

    /// Returns it as JSON, unless it is text that is not JSON.
    pub fn json(self) -> Option<&'a RawValue> {
        match self {
            Self::Data(json) | Self::Body(json) => Some(json),
            Self::Text { text, .. } => serde_json::from_str(text).ok(),
        }
    }
}

/// The fields of a publish request, apart from the app's id and the event's id.
#[derive(Debug, Clone)]
pub struct Submission<'a> {
    /// The type, which selects the endpoints.
    pub event_type: EventType,
    /// The event's JSON.
    pub content: Content<'a>,
    /// The publisher's own id for the message.
    pub message_id: Option<Reference>,
    /// The thing that the event is about. Deliveries can be ordered by it.
    pub resource_id: Option<Reference>,
    /// The version of that resource.
    pub resource_version: Option<i64>,
    /// When the event happened. The default is the time of publication.
    pub occurred_at: Option<Timestamp>,
    /// The earliest time to deliver it. The default is at once.
    pub deliver_at: Option<Timestamp>,
    /// Its channels and other labels.
    pub labels: EventLabels,
    /// If this is set, it alone tells a retry from a different event with the same id.
    pub fixed_fingerprint: Option<Fingerprint>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    event_id: &'a EventId,
    event_type: &'a EventType,
    app_id: &'a AppId,
    occurred_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<&'a Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_id: Option<&'a Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource_version: Option<i64>,
    data: &'a RawValue,
}

impl<'a> Submission<'a> {
    /// Creates a submission with none of the optional fields.
    pub fn new(event_type: EventType, content: Content<'a>) -> Self {
        let (message_id, resource_id, resource_version, occurred_at, deliver_at) =
            Default::default();
        Self {
            event_type,
            content,
            message_id,
            resource_id,
            resource_version,
            occurred_at,
            deliver_at,
            labels: EventLabels::default(),
            fixed_fingerprint: None,
        }
    }

    /// Builds the body that receivers get. `now` is used if there is no `occurred_at`.
    pub fn payload(&self, event_id: EventId, app_id: &AppId, now: Timestamp) -> Payload {
        let body = match self.content {
            Content::Body(body) => Bytes::copy_from_slice(body.get().as_bytes()),
            Content::Text { text, .. } => Bytes::copy_from_slice(text.as_bytes()),
            Content::Data(data) => {
                let envelope = Envelope {
                    event_id: &event_id,
                    event_type: &self.event_type,
                    app_id,
                    occurred_at: self.occurred_at.unwrap_or(now),
                    message_id: self.message_id.as_ref(),
                    resource_id: self.resource_id.as_ref(),
                    resource_version: self.resource_version,
                    data,
                };
                let mut body = Vec::with_capacity(data.get().len() + 256);
                serde_json::to_writer(&mut body, &envelope).expect("an envelope is valid JSON");
                body.into()
            }
        };
        let content_type = match self.content {
            Content::Text { content_type, .. } => content_type.map(Into::into),
            Content::Data(_) | Content::Body(_) => None,
        };
        Payload { event_id, event_type: self.event_type.clone(), body, content_type, inbound: None }
    }

    /// Hashes all the fields. Fingerprints are stored, so the result for the existing fields must
    /// never change.
    pub fn fingerprint(&self) -> Fingerprint {
        if let Some(fixed) = self.fixed_fingerprint {
            return fixed;
        }
        let (kind, content) = self.content.field();
        let fields = (
            &self.event_type,
            &self.message_id,
            &self.resource_id,
            self.resource_version,
            self.occurred_at,
            self.deliver_at,
            kind,
        );
        let mut fields = serde_json::to_vec(&fields).expect("the fields are valid JSON");
        fields.extend(self.labels.channels.joined().unwrap_or_default().bytes());
        // The hash need not be cryptographic: a publisher who forges a match only loses their own
        // event.
        Fingerprint(xxh3_128_with_seed(content.as_bytes(), xxh3_64(&fields)).to_be_bytes())
    }
}

impl Reference {
    const MAX_LEN: usize = 256;
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Reference {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(deserializer)?.get();
        let text = serde_json::from_str::<String>(json)
            .ok()
            .filter(|text| (1..=Self::MAX_LEN).contains(&text.len()) && !text.contains('\0'));
        text.map(Self::Text).or_else(|| json.parse().ok().map(Self::Number)).ok_or_else(|| {
            de::Error::custom(format_args!(
                "must be an integer, or a string of 1 to {} bytes with no NUL",
                Self::MAX_LEN
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str =
        "{ \"z\":1.10,\r\n \"a\":9007199254740993, \"t\":\"\\u0000 \\ud800 \\/\" }";

    fn submission(content: Content<'_>) -> Submission<'_> {
        Submission::new("order.paid".parse().unwrap(), content)
    }

    fn body(submission: &Submission<'_>) -> Bytes {
        submission.payload("e1".parse().unwrap(), &"shop".parse().unwrap(), Timestamp(5)).body
    }

    #[test]
    fn the_envelope_keeps_its_order_and_the_bytes_of_data() {
        let data = serde_json::from_str(AWKWARD).unwrap();
        let head = r#"{"eventId":"e1","eventType":"order.paid","appId":"shop","occurredAt":"1970-01-01T00:00:00.005Z""#;
        assert_eq!(body(&submission(Content::Data(data))), format!(r#"{head},"data":{AWKWARD}}}"#));
        assert_eq!(body(&submission(Content::Body(data))), AWKWARD);

        let full = Submission {
            message_id: Some(serde_json::from_str("18446744073709551617").unwrap()),
            resource_id: Some(serde_json::from_str(r#""a\"b""#).unwrap()),
            resource_version: Some(7),
            ..submission(Content::Data(RawValue::NULL))
        };
        let tail = r#""messageId":18446744073709551617,"resourceId":"a\"b","resourceVersion":7,"data":null}"#;
        assert_eq!(body(&full), format!("{head},{tail}"));
    }

    #[test]
    fn every_field_changes_the_fingerprint() {
        let base = || submission(Content::Data(RawValue::TRUE));
        let variants = [
            base(),
            submission(Content::Body(RawValue::TRUE)),
            submission(Content::Data(RawValue::FALSE)),
            Submission { event_type: "other".parse().unwrap(), ..base() },
            Submission { message_id: Some(Reference::Number(1)), ..base() },
            Submission { resource_id: Some(Reference::Number(1)), ..base() },
            Submission { resource_version: Some(1), ..base() },
            Submission { occurred_at: Some(Timestamp(1)), ..base() },
            Submission { deliver_at: Some(Timestamp(1)), ..base() },
        ];
        let distinct: std::collections::HashSet<_> =
            variants.iter().map(|variant| variant.fingerprint().0).collect();
        assert_eq!(distinct.len(), variants.len());
    }
}
