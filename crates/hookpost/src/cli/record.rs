//! A JSON object of the API. Its fields keep their order and their exact text, so that the commands
//! show what a newer server adds, and change no number on the way.

use super::values;
use hookpost_core::secret::Secret;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::path::PathBuf;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record(IndexMap<String, Box<RawValue>>);

impl Record {
    /// The fields of a request that were given.
    pub fn of(fields: &impl Serialize) -> Self {
        let text = serde_json::to_string(fields).expect("arguments are valid JSON");
        let mut record: Self = serde_json::from_str(&text).expect("arguments make an object");
        record.0.retain(|_, value| value.get() != "null");
        record
    }

    /// Adds the field, unless there is no value.
    pub fn with(mut self, name: &str, value: Option<impl Serialize>) -> Self {
        if let Some(value) = value {
            self.0.insert(name.into(), to_raw_value(&value).expect("arguments are valid JSON"));
        }
        self
    }

    /// Adds the one line of the file, if there is a file.
    pub fn with_secret(self, name: &str, file: Option<PathBuf>) -> anyhow::Result<Self> {
        let secret = file.map(|path| values::secret_in(&path, name)).transpose()?;
        Ok(self.with(name, secret.as_ref().map(Secret::expose)))
    }

    /// A `null` clears the field in a `PATCH`.
    pub fn cleared(self, name: &str, is_cleared: bool) -> Self {
        self.with(name, is_cleared.then_some(()))
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.shift_remove(name);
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

    /// Nothing if the field is absent, or of another type.
    pub fn get<T: serde::de::DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.0.get(name)?.get()).ok()
    }

    pub fn count(&self, name: &str) -> u64 {
        self.get(name).unwrap_or_default()
    }

    pub fn records(&self, name: &str) -> Vec<Self> {
        self.get(name).unwrap_or_default()
    }

    /// A string without its quotes, a list of strings between commas, a creator by its id or else
    /// its kind, and nothing for `null`.
    pub fn text(&self, name: &str) -> String {
        match self.0.get(name).map(|value| value.get()) {
            None | Some("null" | "{}") => String::new(),
            Some(_) if name == "createdBy" => {
                let creator: Self = self.get(name).unwrap_or_default();
                creator.get("id").unwrap_or_else(|| creator.text("kind"))
            }
            Some(json) => {
                let listed = || self.get::<Vec<String>>(name).map(|texts| texts.join(","));
                self.get(name).or_else(listed).unwrap_or_else(|| json.into())
            }
        }
    }

    pub fn json(&self) -> String {
        serde_json::to_string(self).expect("a record is valid JSON")
    }
}
