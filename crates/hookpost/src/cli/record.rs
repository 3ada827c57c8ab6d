//! The JSON objects that the API returns, and checked names for their fields.
//!
//! A [`Record`] keeps the order and the exact text of its fields. So the commands print fields and
//! values that only a newer server knows, and never round a number. To read or name one field, use
//! [`field!`], which the compiler checks against the service's reply type.

use hookpost_service::audit::{ActorView, AuditEntry};
use hookpost_service::tokens::Token;
use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::fmt::{self, Display};
use std::marker::PhantomData;

/// Names a field of one of the API's types, as in `field!(Delivery.attempt_count)`. It doesn't
/// compile if the type has no such field. For a field of a flattened struct, write its whole path.
macro_rules! field {
    ($owner:ident . $($name:ident).+) => {
        $crate::cli::record::Field::new(stringify!($($name).+), |owner: &$owner| &owner.$($name).+)
    };
}

pub(super) use field;

/// A field whose value has the type `V`. It displays as its JSON name.
pub struct Field<V> {
    /// The field's path in Rust.
    pub path: &'static str,
    value: PhantomData<V>,
}

impl<V> Field<V> {
    /// Use [`field!`] instead of calling this. The accessor only proves that the field exists.
    pub const fn new<T>(path: &'static str, _accessor: fn(&T) -> &V) -> Self {
        Self { path, value: PhantomData }
    }
}

impl<V> Display for Field<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&json_name(self.path))
    }
}

/// Returns the JSON name for a field's path in Rust, which is its last part in camel case.
pub fn json_name(path: &str) -> String {
    let mut words = path.rsplit('.').next().unwrap_or(path).trim().split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..])
}

/// A JSON object. It has no `Debug`, because some replies contain a secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record(IndexMap<String, Box<RawValue>>);

impl Record {
    /// Converts a struct to a record.
    pub fn of(fields: &impl Serialize) -> Self {
        let text = serde_json::to_string(fields).expect("the struct can be written as JSON");
        serde_json::from_str(&text).expect("a struct is written as an object")
    }

    /// Sets a field, or does nothing if `value` is `None`. An existing field keeps its position.
    pub fn with(mut self, name: impl Display, value: Option<impl Serialize>) -> Self {
        if let Some(value) = value {
            let json = to_raw_value(&value).expect("the value can be written as JSON");
            self.0.insert(name.to_string(), json);
        }
        self
    }

    pub fn without<V>(mut self, field: Field<V>) -> Self {
        self.0.shift_remove(&field.to_string());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns a field's value, or `None` if it is missing or this version doesn't understand it.
    pub fn get<V: DeserializeOwned>(&self, field: Field<V>) -> Option<V> {
        self.parse(&field.to_string())
    }

    /// Returns a field that contains an object.
    pub fn record<V>(&self, field: Field<V>) -> Option<Self> {
        self.parse(&field.to_string())
    }

    /// Returns the items of a field that contains an array of objects.
    pub fn records<V>(&self, field: Field<Vec<V>>) -> Vec<Self> {
        self.parse(&field.to_string()).unwrap_or_default()
    }

    /// Like [`Self::get`], for a name that is known only at run time.
    pub fn parse<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    /// Returns a field as text for people. A string has no quotes, a list of strings is joined with
    /// commas, and `null` or `{}` is empty. An actor is shown by its id, or else its kind.
    pub fn text(&self, name: impl Display) -> String {
        let name = name.to_string();
        match self.0.get(&name).map(|value| value.get()) {
            None | Some("null" | "{}") => String::new(),
            Some(_)
                if [field!(Token.created_by).to_string(), field!(AuditEntry.actor).to_string()]
                    .contains(&name) =>
            {
                let creator: Self = self.parse(&name).unwrap_or_default();
                let id = creator.get(field!(ActorView.id)).flatten();
                id.unwrap_or_else(|| creator.text(field!(ActorView.kind)))
            }
            Some(json) => {
                let joined = || self.parse::<Vec<String>>(&name).map(|texts| texts.join(","));
                self.parse(&name).or_else(joined).unwrap_or_else(|| json.into())
            }
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("a record is valid JSON")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hookpost_service::log::Delivery;
    use hookpost_service::users::UserToken;

    #[test]
    fn a_field_is_named_as_in_json() {
        assert_eq!(field!(Delivery.next_attempt_at).to_string(), "nextAttemptAt");
        assert_eq!(field!(UserToken.token.token_id).to_string(), "tokenId");
        assert_eq!(json_name("p99Ms"), "p99Ms");
    }

    #[test]
    fn a_reply_from_a_newer_server_is_kept_as_it_is() {
        let json = r#"{"status":"PARKED","attemptCount":2,"weight":1.10}"#;
        let delivery: Record = serde_json::from_str(json).unwrap();
        assert_eq!(delivery.get(field!(Delivery.attempt_count)), Some(2));
        assert_eq!(delivery.get(field!(Delivery.status)), None);
        assert_eq!(delivery.text(field!(Delivery.status)), "PARKED");
        assert_eq!(delivery.json(), json);
    }
}
