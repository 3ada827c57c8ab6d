//! JSON values in the form in which a filter compares them.

use super::number::Number;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

/// The deepest that a filter may nest. A deeper value can't equal any part of a filter.
pub const MAX_DEPTH: usize = 16;
/// An array or object with longer text is treated as different from every part of a filter, which
/// is far shorter.
const MAX_CONTAINER_LEN: usize = 256 << 10;

#[derive(Debug, PartialEq, Eq)]
pub enum Literal {
    Null,
    Bool(bool),
    Number(Number),
    Text(Vec<u8>),
    Array(Vec<Literal>),
    Object(BTreeMap<Vec<u8>, Literal>),
}

impl Literal {
    /// Returns `None` for a value that no filter could contain, or that has more than `max_parts`
    /// [parts](Self::parts). A tree is far larger than its text, so parsing stops as soon as a
    /// limit is exceeded.
    pub fn parse(json: &str, depth: usize, mut max_parts: usize) -> Option<Self> {
        Self::parse_within(json, depth, &mut max_parts)
    }

    fn parse_within(json: &str, depth: usize, parts_left: &mut usize) -> Option<Self> {
        let mut child = |raw: &RawValue| {
            *parts_left = parts_left.checked_sub(1)?;
            Self::parse_within(raw.get(), depth + 1, parts_left)
        };
        Some(match json.as_bytes().first()? {
            b'n' => Self::Null,
            first @ (b't' | b'f') => Self::Bool(*first == b't'),
            b'"' => Self::Text(serde_json::from_str::<Text<'_>>(json).ok()?.0.into()),
            b'[' | b'{' if depth >= MAX_DEPTH || json.len() > MAX_CONTAINER_LEN => return None,
            b'[' => Self::Array(elements(json)?.into_iter().map(child).collect::<Option<_>>()?),
            b'{' => {
                let distinct: BTreeMap<_, _> = members(json)?.into_iter().collect();
                let member = |(name, raw)| Some((name, child(raw)?));
                Self::Object(distinct.into_iter().map(member).collect::<Option<_>>()?)
            }
            _ => Self::Number(Number::parse(json)?),
        })
    }

    /// Returns how many values it contains, at any depth.
    pub fn parts(&self) -> usize {
        match self {
            Self::Array(items) => items.iter().map(|item| 1 + item.parts()).sum(),
            Self::Object(members) => members.values().map(|value| 1 + value.parts()).sum(),
            _ => 0,
        }
    }

    /// Orders two numbers or two strings. Other values have no order.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Number(own), Self::Number(other)) => Some(own.compare(other)),
            (Self::Text(own), Self::Text(other)) => Some(own.cmp(other)),
            _ => None,
        }
    }
}

pub fn elements(json: &str) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json).ok()
}

pub fn members(json: &str) -> Option<Vec<(Vec<u8>, &RawValue)>> {
    let mut all = Vec::new();
    for_each_member(json.as_bytes(), |name, value| all.push((name.into(), value))).then_some(all)
}

/// Says whether it was an object.
pub fn for_each_member<'a>(json: &'a [u8], visit: impl FnMut(&[u8], &'a RawValue)) -> bool {
    serde_json::Deserializer::from_slice(json).deserialize_map(EachMember(visit)).is_ok()
}

struct EachMember<F>(F);

impl<'a, F: FnMut(&[u8], &'a RawValue)> Visitor<'a> for EachMember<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((Text(name), value)) = members.next_entry()? {
            (self.0)(&name, value);
        }
        Ok(())
    }
}

/// A JSON string as bytes, because valid JSON may contain half of a surrogate pair.
struct Text<'a>(Cow<'a, [u8]>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::deserialize(deserializer).map(Self)
    }
}
