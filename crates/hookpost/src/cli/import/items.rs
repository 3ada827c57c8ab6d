//! Svix's objects. Each is read from either server, and is written as the body of a `PUT`. Two are
//! equal if their settings are.

use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};

/// The length of a name or a description in Hookpost.
pub const MAX_TEXT_CHARS: usize = 1000;

type Names = Option<BTreeSet<String>>;
type Metadata = BTreeMap<String, String>;

/// When an item was created and last changed. It is no setting, so it is equal to any other.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Times {
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl PartialEq for Times {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// JSON that is copied exactly.
#[derive(Serialize, Deserialize)]
pub struct Json(Box<RawValue>);

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EventType {
    pub name: String,
    pub description: String,
    schemas: Option<BTreeMap<String, Json>>,
    archived: Option<bool>,
    deprecated: Option<bool>,
    group_name: Option<String>,
    #[serde(skip_serializing)]
    feature_flag: Option<String>,
    feature_flags: Names,
    /// Only a type that was created with Hookpost's own API has it.
    #[serde(default, skip_serializing)]
    pub is_native: bool,
    #[serde(flatten, skip_serializing)]
    pub times: Times,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct App {
    pub id: String,
    pub uid: Option<String>,
    pub name: String,
    metadata: Option<Metadata>,
    throttle_rate: Option<u32>,
    #[serde(skip_serializing)]
    rate_limit: Option<u32>,
    #[serde(flatten, skip_serializing)]
    pub times: Times,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub id: String,
    uid: Option<String>,
    pub url: String,
    #[serde(default)]
    pub description: String,
    disabled: Option<bool>,
    pub event_types: Names,
    #[serde(skip_serializing)]
    filter_types: Names,
    channels: Names,
    metadata: Option<Metadata>,
    throttle_rate: Option<u32>,
    #[serde(skip_serializing)]
    rate_limit: Option<u32>,
    #[serde(flatten, skip_serializing)]
    pub times: Times,
}

fn if_any(names: Names) -> Names {
    names.filter(|names| !names.is_empty())
}

// Servers of different versions name some fields differently, and leave different ones out. These
// bring an item into one form.

impl EventType {
    pub fn normalize(&mut self) {
        let flags = self.feature_flags.take().into_iter().flatten().chain(self.feature_flag.take());
        self.feature_flags = if_any(Some(flags.collect()));
        self.archived.get_or_insert_default();
        self.deprecated.get_or_insert_default();
    }
}

impl App {
    pub fn normalize(&mut self) {
        self.throttle_rate = self.throttle_rate.or(self.rate_limit.take());
        self.metadata.get_or_insert_default();
    }
}

impl Endpoint {
    pub fn normalize(&mut self) {
        self.event_types = if_any(self.event_types.take().or(self.filter_types.take()));
        self.channels = if_any(self.channels.take());
        self.throttle_rate = self.throttle_rate.or(self.rate_limit.take());
        self.disabled.get_or_insert_default();
        self.metadata.get_or_insert_default();
    }
}
