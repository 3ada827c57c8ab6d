//! The fields of a form or a query. They reach the service through the API's own parser, so both
//! refuse the same input in the same words.

use crate::web::json;
use hookpost_core::time::Timestamp;
use hookpost_service::error::{Code, Error, Result};
use hookpost_service::input::Input;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;

/// A field takes about 30 times the memory of its shortest text, and anyone can send a form.
const MAX_FIELDS: usize = 1000;

#[derive(Clone, Default)]
pub struct Values(Vec<(String, String)>);

impl From<&[u8]> for Values {
    fn from(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().take(MAX_FIELDS + 1).collect())
    }
}

impl Values {
    /// Fields past the limit were not read, so such a request must not be acted on.
    pub fn check_count(&self) -> Result<()> {
        if self.0.len() > MAX_FIELDS {
            let message = format!("a form or a query may have at most {MAX_FIELDS} fields");
            return Err(Code::RequestTooLarge.error(message));
        }
        Ok(())
    }

    /// As it was typed, which matters for a password.
    pub fn raw(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> &str {
        self.raw(name).trim()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Absent if it was left empty.
    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    /// The entries of a field that spaces or commas separate.
    pub fn words(&self, name: &str) -> Option<Vec<&str>> {
        let is_separator = |c: char| c.is_whitespace() || [',', '，'].contains(&c);
        let words = self.all(name).flat_map(|value| value.split(is_separator));
        Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>()).filter(|w| !w.is_empty())
    }

    /// What is not a number stays text, for the parser to refuse by name.
    pub fn number(&self, name: &str) -> Option<Value> {
        self.given(name).map(|text| text.parse().map_or_else(|_| text.into(), Value::Number))
    }

    /// Kept as it was typed, so that no number changes. Browsers send a line's end as CRLF.
    pub fn json(&self, name: &str) -> Result<Option<Box<RawValue>>> {
        let parsed = self.given(name).map(|text| RawValue::from_string(text.replace("\r\n", "\n")));
        parsed
            .transpose()
            .map_err(|error| Error::invalid(name, format!("is not valid JSON: {error}")))
    }

    /// The script sends times in UTC. Without it they come with no offset, and mean UTC too.
    pub fn time(&self, name: &str) -> Option<String> {
        let text = self.given(name)?;
        let in_utc = format!("{text}Z");
        Some(if in_utc.parse::<Timestamp>().is_ok() { in_utc } else { text.into() })
    }

    /// An empty value removes the field.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.retain(|(own, _)| own != name);
        self.and(name, value)
    }

    /// Adds a value to those that the field has.
    pub fn and(mut self, name: &str, value: impl ToString) -> Self {
        self.0
            .extend(Some((name.into(), value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub fn with_any(self, name: &str, value: Option<impl ToString>) -> Self {
        self.with(name, value.map(|value| value.to_string()).unwrap_or_default())
    }

    pub fn only(&self, names: &[&str]) -> Self {
        names.iter().fold(Self::default(), |kept, name| kept.with(name, self.get(name)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    /// `path` with these as its query.
    pub fn link(&self, path: &str) -> String {
        if self.is_empty() { path.into() } else { format!("{path}?{}", self.encoded()) }
    }

    /// Reads these fields as the API reads a query.
    pub fn parse<T: DeserializeOwned>(&self, names: &[&str]) -> Result<T> {
        let values = self.only(names);
        let (since, until) = (values.time("since"), values.time("until"));
        json::parse_query(&values.with_any("since", since).with_any("until", until).encoded())
    }
}

/// Reads an object as the API reads a body.
pub fn input<T: DeserializeOwned + Input>(object: Value) -> Result<T> {
    json::parse(&object.to_string())
}

/// As [`input`], with further fields that were typed as JSON. One that is absent is left as it is.
pub fn input_with_json<'a, T: DeserializeOwned + Input>(
    object: Value,
    typed: impl IntoIterator<Item = (&'a str, Option<Box<RawValue>>)>,
) -> Result<T> {
    let object = to_raw_value(&object).map_err(Error::internal)?;
    let mut fields: BTreeMap<&str, Box<RawValue>> =
        serde_json::from_str(object.get()).map_err(Error::internal)?;
    for (name, value) in typed {
        fields.extend(value.map(|value| (name, value)));
    }
    json::parse(&serde_json::to_string(&fields).map_err(Error::internal)?)
}
