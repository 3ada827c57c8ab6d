//! A tree of values that can be read and written as YAML or as JSON. It keeps the order of keys, the
//! digits of numbers, and the line that each value came from.

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;
use serde_json::value::RawValue;
use serde_saphyr::Spanned;
use std::fmt;
use std::ops::Range;

/// Enough for several hundred thousand endpoints. It also limits what aliases can expand to.
const MAX_NODES: usize = 10_000_000;

pub type Fields = IndexMap<String, Node>;

#[derive(Clone, Default)]
pub struct Node {
    pub value: Value,
    /// The line of its key, or else its own. It is 0 unless it came from YAML.
    pub line: u64,
    /// Where its text is in the YAML.
    bytes: Range<usize>,
}

#[derive(Clone, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Flag(bool),
    /// The JSON text of a number, or of any value that must be sent exactly as it is.
    Json(String),
    Text(String),
    List(Vec<Node>),
    Map(Fields),
}

/// Lines and the order of keys don't matter.
impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Node {
    pub fn from_yaml(yaml: &str) -> Result<Self> {
        // A snippet of the file could show a secret.
        let options = serde_saphyr::options! {
            with_snippet: false,
            strict_booleans: true,
            reject_unsupported_tags: true,
            budget: serde_saphyr::budget! {
                max_nodes: MAX_NODES,
                max_events: 2 * MAX_NODES,
                max_aliases: MAX_NODES,
                max_merge_keys: MAX_NODES,
                max_total_scalar_bytes: 1 << 30,
                enforce_alias_anchor_ratio: false,
            },
        };
        let parsed = serde_saphyr::from_str_with_options(yaml, options);
        let mut root: Self = parsed.map_err(|error| {
            anyhow!(error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
        })?;
        root.restore_digits(yaml);
        Ok(root)
    }

    /// The caller must know that the JSON is not deeply nested.
    pub fn from_json(json: &RawValue) -> serde_json::Result<Self> {
        let (text, child) = (json.get(), Self::from_json);
        let value = match text.as_bytes()[0] {
            b'n' => Value::Null,
            b't' | b'f' => Value::Flag(text == "true"),
            b'"' => Value::Text(serde_json::from_str(text)?),
            b'[' => Value::List(
                serde_json::from_str::<Vec<_>>(text)?
                    .into_iter()
                    .map(child)
                    .collect::<Result<_, _>>()?,
            ),
            b'{' => {
                let fields = serde_json::from_str::<IndexMap<_, _>>(text)?.into_iter();
                Value::Map(
                    fields
                        .map(|(name, json)| Ok((name, child(json)?)))
                        .collect::<serde_json::Result<_>>()?,
                )
            }
            _ => Value::Json(text.into()),
        };
        Ok(value.into())
    }

    pub fn to_json(&self) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        match &self.value {
            Value::Null => "null".into(),
            Value::Flag(flag) => flag.to_string(),
            Value::Json(digits) => digits.clone(),
            Value::Text(text) => quoted(text),
            Value::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Self::to_json)).join(","))
            }
            Value::Map(fields) => {
                let fields = fields
                    .iter()
                    .map(|(name, node)| format!("{}:{}", quoted(name), node.to_json()));
                format!("{{{}}}", Vec::from_iter(fields).join(","))
            }
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        if let Value::Map(fields) = &self.value { fields.get(name) } else { None }
    }

    pub fn fields_mut(&mut self) -> Option<&mut Fields> {
        if let Value::Map(fields) = &mut self.value { Some(fields) } else { None }
    }

    /// Removes a field, and keeps the order of the others.
    pub fn take(&mut self, name: &str) -> Option<Self> {
        self.fields_mut()?.shift_remove(name)
    }

    /// Returns the line of the value at a path such as `secrets[0].secret`, or of as much of that
    /// path as exists.
    pub fn line_of(&self, path: &str) -> u64 {
        let mut node = self;
        for part in path.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
            let child = match &node.value {
                Value::List(items) => part.parse().ok().and_then(|index: usize| items.get(index)),
                _ => node.get(part),
            };
            let Some(child) = child.filter(|child| child.line > 0) else { break };
            node = child;
        }
        node.line
    }

    /// Calls `visit` with each value at a path. `*` in it stands for every item or field.
    pub fn visit<E>(
        &mut self,
        path: &[&str],
        visit: &mut impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        match path {
            [] => visit(self),
            ["*", rest @ ..] => {
                self.children().into_iter().try_for_each(|child| child.visit(rest, visit))
            }
            [name, rest @ ..] => {
                let child = self.fields_mut().and_then(|fields| fields.get_mut(*name));
                child.map_or(Ok(()), |child| child.visit(rest, visit))
            }
        }
    }

    pub fn children(&mut self) -> Vec<&mut Self> {
        match &mut self.value {
            Value::List(items) => items.iter_mut().collect(),
            Value::Map(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// The parser rounds a decimal, or a very large integer, to 64 bits.
    fn restore_digits(&mut self, yaml: &str) {
        if let Value::Json(digits) = &mut self.value
            && let Some(typed) = yaml.get(self.bytes.clone())
            && serde_json::from_str::<Number>(typed).is_ok()
        {
            *digits = typed.trim().into();
        }
        self.children().into_iter().for_each(|child| child.restore_digits(yaml));
    }
}

/// It is for YAML, and may round a number.
impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => serializer.serialize_none(),
            Value::Flag(flag) => flag.serialize(serializer),
            Value::Json(digits) => {
                digits.parse::<Number>().map_err(serde::ser::Error::custom)?.serialize(serializer)
            }
            Value::Text(text) => text.serialize(serializer),
            Value::List(items) => items.serialize(serializer),
            Value::Map(fields) => fields.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::<Value>::deserialize(deserializer)?;
        let (start, len) =
            defined.span().byte_offset().zip(defined.span().byte_len()).unwrap_or_default();
        Ok(Self { value, line: defined.line(), bytes: start as usize..(start + len) as usize })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can have")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Json(number.to_string()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Json(number.to_string()))
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Value::Json(number.to_string()))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(Value::Json(number.to_string()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Json(serde_json::Value::from(number).to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Fields::new();
        while let Some((key, node)) = map.next_entry::<Spanned<String>, Node>()? {
            fields.insert(key.value, Node { line: key.defined.line(), ..node });
        }
        Ok(Value::Map(fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_keeps_its_digits_and_its_lines() {
        let yaml = "# é\nbase: &base {big: 123456789012345678901234567890, price: 0.10}\nlist:\n  - no\n  - <<: *base\n    hex: 0x10\n    text: '7'\n";
        let node = Node::from_yaml(yaml).unwrap();
        let numbers = r#""big":123456789012345678901234567890,"price":0.10"#;
        assert_eq!(node.get("base").unwrap().to_json(), format!("{{{numbers}}}"));
        let list = format!(r#"["no",{{{numbers},"hex":16,"text":"7"}}]"#);
        assert!(
            *node.get("list").unwrap()
                == Node::from_json(&RawValue::from_string(list).unwrap()).unwrap()
        );
        assert_eq!(
            ["list", "list[1].text", "list[1].missing"].map(|path| node.line_of(path)),
            [3, 7, 5]
        );
    }
}
