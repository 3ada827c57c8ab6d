//! What users attach to records: an event's channels and tags, and the metadata of an app or an
//! endpoint.

use crate::ids::Uid;
use crate::text::Invalid;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use utoipa::openapi::{ArrayBuilder, ObjectBuilder, RefOr, Schema, Type};

const MAX_NAMES: usize = 10;
const MAX_NAME_LEN: usize = 128;
const NAME_PUNCTUATION: &str = "_.:+/#-";
const MAX_METADATA_LEN: usize = 4096;

/// Up to 10 short names, such as channels. They are sorted and distinct, and case matters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct NameSet(Option<Arc<str>>);

impl NameSet {
    /// Checks the names. A repeated one counts once.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self, Invalid> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || NAME_PUNCTUATION.contains(c);
        let mut distinct = BTreeSet::new();
        for name in names {
            if !(1..=MAX_NAME_LEN).contains(&name.len()) || !name.chars().all(is_allowed) {
                return Err(Invalid::new(format!(
                    "must have names of 1 to {MAX_NAME_LEN} characters from A-Z a-z 0-9 _ . : + / # -"
                )));
            }
            if distinct.insert(name) && distinct.len() > MAX_NAMES {
                return Err(Invalid::new(format!("must have at most {MAX_NAMES} names")));
            }
        }
        Ok(Self((!distinct.is_empty()).then(|| Vec::from_iter(distinct).join(" ").into())))
    }

    /// Returns the names separated by spaces, or `None` if there are none.
    pub fn joined(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// Returns the names, in sorted order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|joined| joined.split(' '))
    }

    /// Returns whether it has no name.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Returns whether the two sets have a name in common.
    pub fn intersects(&self, other: &Self) -> bool {
        self.iter().any(|own| other.iter().any(|name| name == own))
    }
}

impl TryFrom<Vec<String>> for NameSet {
    type Error = Invalid;

    fn try_from(names: Vec<String>) -> Result<Self, Invalid> {
        Self::new(names.iter().map(String::as_str))
    }
}

impl Serialize for NameSet {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl utoipa::ToSchema for NameSet {}

impl utoipa::PartialSchema for NameSet {
    fn schema() -> RefOr<Schema> {
        let pattern = format!("^[A-Za-z0-9{NAME_PUNCTUATION}]{{1,{MAX_NAME_LEN}}}$");
        let name = ObjectBuilder::new().schema_type(Type::String).pattern(Some(pattern));
        ArrayBuilder::new().items(name).max_items(Some(MAX_NAMES)).into()
    }
}

/// What is stored with an event, but is not sent to its receivers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EventLabels {
    /// An endpoint that names channels gets the event only if it names one of these.
    pub channels: NameSet,
    /// Names by which the publisher can find the event.
    pub tags: NameSet,
    /// The publisher's own name for the event, which Svix's API calls its `eventId`.
    pub uid: Option<Uid>,
}

/// Your own keys and values, which are all strings. Together they can have up to 4,096 bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub struct Metadata(BTreeMap<String, String>);

impl Metadata {
    /// Returns the keys and their values, sorted by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Returns whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the length of all its keys and values.
    pub fn byte_len(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.len()).sum()
    }
}

impl TryFrom<BTreeMap<String, String>> for Metadata {
    type Error = Invalid;

    fn try_from(entries: BTreeMap<String, String>) -> Result<Self, Invalid> {
        let fits = |metadata: &Self| metadata.byte_len() <= MAX_METADATA_LEN;
        Some(Self(entries)).filter(fits).ok_or_else(|| {
            Invalid::new(format!("must have at most {MAX_METADATA_LEN} bytes of keys and values"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_a_set_of_whole_words() {
        let set = |names: &[&str]| NameSet::new(names.iter().copied());
        assert_eq!(set(&["b", "a", "b"]).unwrap().joined(), Some("a b"));
        let eu = set(&["eu", "team:1"]).unwrap();
        assert!(eu.intersects(&set(&["us", "team:1"]).unwrap()));
        for other in [&["EU"][..], &["team:12"], &["e"], &[]] {
            assert!(!eu.intersects(&set(other).unwrap()), "{other:?}");
        }
        for bad in ["", "a b", "é", &"a".repeat(129)] {
            assert!(set(&[bad]).is_err(), "{bad}");
        }
        assert!(NameSet::try_from(Vec::from_iter((0..11).map(|n| n.to_string()))).is_err());
    }
}
