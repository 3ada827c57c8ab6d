//! The fields of a form or a query string, and their conversion to the types of a request.
//!
//! A field has the name that the API gives it, and is parsed by the same `FromStr` implementation.
//! The console and the API therefore reject the same input with the same error.

use super::messages::format_count;
use crate::web::json;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use hookpost_service::error::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Number;
use serde_json::value::RawValue;
use std::fmt::Display;
use std::str::FromStr;

/// Anyone can submit a form, and a parsed field can use about 30 times as much memory as its text.
const MAX_FIELDS: usize = 1000;

/// The field in which a new password is typed again.
pub const REPEATED_PASSWORD: &str = "repeatedPassword";

/// Names and their values, in order. A name can occur more than once.
#[derive(Clone, Default)]
pub struct Values(Vec<(String, String)>);

impl From<&[u8]> for Values {
    fn from(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().take(MAX_FIELDS + 1).collect())
    }
}

impl Values {
    /// Fails if there were too many fields. Those past the limit were not read, so the request must
    /// not be processed.
    pub fn check_count(&self) -> Result<()> {
        if self.0.len() > MAX_FIELDS {
            let message = format!("a form or a query may have at most {MAX_FIELDS} fields");
            return Err(Code::RequestTooLarge.error(message));
        }
        Ok(())
    }

    /// Returns a field's first value without trimming it, which matters for a password.
    pub fn raw(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// Returns a field's first value, trimmed. It is empty if there is no such field.
    pub fn get(&self, name: &str) -> &str {
        self.raw(name).trim()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Like [`Self::get`], but returns `None` if the value is empty.
    pub fn non_empty(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.non_empty(name).is_some()
    }

    /// Splits all of a field's values at spaces and commas. Returns `None` if there are no words.
    pub fn words(&self, name: &str) -> Option<Vec<&str>> {
        let is_separator = |c: char| c.is_whitespace() || [',', '，'].contains(&c);
        let words = self.all(name).flat_map(|value| value.split(is_separator));
        Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>()).filter(|w| !w.is_empty())
    }

    /// Returns the text of a date and time field, with its UTC offset. The console's script sends
    /// times in UTC. Without the script they have no offset, and are also taken as UTC.
    pub fn time(&self, name: &str) -> Option<String> {
        let text = self.non_empty(name)?;
        let in_utc = format!("{text}Z");
        Some(if in_utc.parse::<Timestamp>().is_ok() { in_utc } else { text.into() })
    }

    /// Sets a field, replacing any values that it has. An empty value removes the field.
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.retain(|(key, _)| key != name);
        self.append(name, value)
    }

    /// Adds another value to a field. An empty value is ignored.
    pub fn append(mut self, name: &str, value: impl ToString) -> Self {
        self.0
            .extend(Some((name.into(), value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub fn with_optional(self, name: &str, value: Option<impl ToString>) -> Self {
        self.with(name, value.map(|value| value.to_string()).unwrap_or_default())
    }

    /// Returns a copy that has only the named fields.
    pub fn only(&self, names: &[&str]) -> Self {
        names.iter().fold(Self::default(), |kept, name| kept.with(name, self.get(name)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    /// Returns `path` with these fields as its query string.
    pub fn link(&self, path: &str) -> String {
        if self.is_empty() { path.into() } else { format!("{path}?{}", self.encoded()) }
    }

    /// Parses the named fields as the API parses a query string.
    pub fn parse_query<T: DeserializeOwned>(&self, names: &[&str]) -> Result<T> {
        let values = self.only(names);
        let (since, until) = (values.time("since"), values.time("until"));
        json::parse_query(
            &values.with_optional("since", since).with_optional("until", until).encoded(),
        )
    }

    /// Parses a field even if it is empty, so that its type decides whether that is valid.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        parse_field(name, self.get(name))
    }

    /// Parses a field, or returns `None` if it is empty.
    pub fn optional<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        self.non_empty(name).map(|text| parse_field(name, text)).transpose()
    }

    /// Parses a field, and reports it as missing if it is empty.
    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Error::missing(name))
    }

    /// Parses each of a field's [`words`](Self::words). An error names the item, as in
    /// `eventTypes[2]`.
    pub fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<Vec<T>>> {
        let parse = |(index, word)| parse_field(&format!("{name}[{index}]"), word);
        self.words(name).map(|words| words.into_iter().enumerate().map(parse).collect()).transpose()
    }

    /// Returns whether a checkbox is checked. It has the signature of the other parsers, so that it
    /// can be used in their place.
    pub fn checkbox(&self, name: &str) -> Result<Option<bool>> {
        Ok(Some(self.has(name)))
    }

    /// Parses a non-negative integer, which may have commas between its thousands, as the console
    /// writes it. As in JSON, a plus sign and leading zeros are rejected.
    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        let parse = |text: &str| {
            let number = text.replace(',', "").parse().ok().and_then(|it: Number| it.as_u64());
            let number = number.filter(|it| !text.contains(',') || format_count(*it) == text);
            number.ok_or_else(|| Error::invalid(name, json::MUST_BE_UNSIGNED))
        };
        self.non_empty(name).map(parse).transpose()
    }

    /// Parses a date and time field.
    pub fn timestamp(&self, name: &str) -> Result<Option<Timestamp>> {
        self.time(name).map(|text| parse_field(name, &text)).transpose()
    }

    /// Returns a new password, which must be the same in the field that repeats it. It is not
    /// trimmed.
    pub fn new_password(&self, name: &str) -> Result<Option<Secret>> {
        if self.raw(name) != self.raw(REPEATED_PASSWORD) {
            return Err(Error::invalid(REPEATED_PASSWORD, "is not the same password"));
        }
        Ok(Some(self.raw(name)).filter(|text| !text.is_empty()).map(Secret::new))
    }

    /// Validates a field as JSON, and returns it as it was typed so that no number changes. Only
    /// the CRLF line breaks that browsers send are converted.
    pub fn json(&self, name: &str) -> Result<Option<Box<RawValue>>> {
        let parsed =
            self.non_empty(name).map(|text| RawValue::from_string(text.replace("\r\n", "\n")));
        parsed
            .transpose()
            .map_err(|error| Error::invalid(name, format!("is not valid JSON: {error}")))
    }

    /// Like [`Self::json`], for a field in which `null` means the same as no value.
    pub fn nullable_json(&self, name: &str) -> Result<Option<Box<RawValue>>> {
        Ok(self.json(name)?.filter(|json| json.get() != "null"))
    }
}

/// Parses `text`, and names the field in the error if it is not valid.
pub fn parse_field<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|reason| Error::invalid(name, reason))
}

#[cfg(test)]
mod tests {
    use super::*;
    use hookpost_core::endpoint::{Ordering, TypePattern};
    use hookpost_core::ids::Label;
    use hookpost_service::endpoints::EndpointFields;
    use hookpost_service::tokens::NewToken;
    use serde_json::json;

    fn error_of<T>(result: Result<T>) -> (u32, String, Option<String>) {
        let error = result.err().expect("the input is not valid");
        (error.code as u32, error.message, error.field)
    }

    #[test]
    fn a_form_and_the_api_reject_the_same_input_with_the_same_error() {
        let form = |name, text| Values::default().with(name, text);
        let api =
            |body: serde_json::Value| error_of(json::parse::<EndpointFields>(&body.to_string()));

        let name = "maxConcurrency";
        for text in ["-1", "1.5", "+5", "05", "many", "1,5", "10,00"] {
            assert_eq!(error_of(form(name, text).number(name)), api(json!({ name: text })));
        }
        let name = "eventTypes";
        let types = form(name, "order.*, not/valid").list::<TypePattern>(name);
        assert_eq!(error_of(types), api(json!({ name: ["order.*", "not/valid"] })));
        let name = "ordering";
        let ordering = form(name, "random").optional::<Ordering>(name);
        assert_eq!(error_of(ordering), api(json!({ name: "random" })));
        let name = "pausedUntil";
        assert_eq!(error_of(form(name, "soon").timestamp(name)), api(json!({ name: "soon" })));
        let unnamed = json::parse::<NewToken>(r#"{"role":"admin"}"#);
        assert_eq!(error_of(form("name", " ").required::<Label>("name")), error_of(unnamed));
    }

    #[test]
    fn a_typed_null_is_a_value_only_in_a_field_that_is_not_nullable() {
        let form = Values::default().with("data", " null ");
        assert_eq!(form.json("data").unwrap().unwrap().get(), "null");
        assert!(form.nullable_json("data").unwrap().is_none());
    }
}
