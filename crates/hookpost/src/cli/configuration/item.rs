//! The kinds of item, and how the API's reply for one is written in a file.

use super::node::{Fields, Node, Value};
use super::secrets;
use crate::cli::record::Record;
use hookpost_core::json::{nests_deeper_than, tokens};
use serde_json::Number;
use serde_json::value::RawValue;

/// The fields that have any JSON. With `Json` after its name, such a field has the JSON's text.
pub const JSON_FIELDS: [&str; 3] = ["schema", "example", "filter"];
const MAX_YAML_DEPTH: usize = 32;

/// What the server reports about an item, and its state, which a file doesn't describe.
const NOT_CONFIGURATION: [&str; 17] = [
    "caCertificateInfo",
    "circuitState",
    "clientCertificateInfo",
    "createdAt",
    "failureCount",
    "previousSecrets",
    "inherited",
    "missedIdCount",
    "missedTypeCount",
    "path",
    "pausedUntil",
    "schemaError",
    "secretId",
    "updatedAt",
    "url",
    "warning",
    "accessToken",
];
const DEFAULTS: [(&str, &str); 11] = [
    ("customerManaged", "false"),
    ("deprecated", "false"),
    ("enforce", "true"),
    ("eventTypes", r#"["*"]"#),
    ("hidden", "false"),
    ("internal", "false"),
    ("kind", r#""PUSH""#),
    ("ordering", r#""NONE""#),
    ("shared", "false"),
    ("skipStale", "false"),
    ("status", r#""ACTIVE""#),
];
/// The fields that have objects whose own fields can be reports or be empty.
const NESTED: [&str; 3] = ["auth", "tls", "pointers"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    EventType,
    App,
    Source,
    Endpoint,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        ["event type", "app", "source", "endpoint"][self as usize]
    }

    /// Returns the name of its list in a file.
    pub fn list(self) -> &'static str {
        ["eventTypes", "apps", "sources", "endpoints"][self as usize]
    }

    /// Returns the name of its collection in the API.
    pub fn route(self) -> &'static str {
        ["event-types", "apps", "sources", "endpoints"][self as usize]
    }

    pub fn id_field(self) -> &'static str {
        ["eventType", "appId", "sourceId", "endpointId"][self as usize]
    }

    /// Returns whether it belongs to an app. The server then chooses its id, and the user its uid.
    pub fn is_in_app(self) -> bool {
        matches!(self, Self::Source | Self::Endpoint)
    }

    /// Returns the name that a file uses for a stored item.
    pub fn name_of(self, stored: &Record) -> String {
        stored
            .parse("uid")
            .filter(|_| self.is_in_app())
            .unwrap_or_else(|| stored.text(self.id_field()))
    }

    /// Returns a stored item as a file has it: with its name first, no secret, and no default.
    pub fn exported(self, stored: &Record) -> Node {
        let has_uid = self.is_in_app() && stored.parse::<String>("uid").is_some();
        let name_field = if has_uid { "uid" } else { self.id_field() };
        let mut fields =
            Fields::from([(name_field.into(), Value::Text(self.name_of(stored)).into())]);
        for name in stored.names().filter(|&name| ![self.id_field(), "secret"].contains(&name)) {
            let Some(json) = stored.parse::<Box<RawValue>>(name) else { continue };
            match as_tree(&json) {
                Some(_) if DEFAULTS.contains(&(name, json.get())) => None,
                Some(tree) => fields.insert(name.into(), tree),
                None => fields.insert(format!("{name}Json"), Value::Text(json.get().into()).into()),
            };
        }
        let mut item = Node::from(Value::Map(fields));
        secrets::mask(&mut item);
        for (name, node) in item.fields_mut().into_iter().flatten() {
            match name.as_str() {
                "secrets" => node.children().into_iter().for_each(keep_configuration),
                name if NESTED.contains(&name) => keep_configuration(node),
                _ => {}
            }
        }
        keep_configuration(&mut item);
        item
    }
}

fn keep_configuration(object: &mut Node) {
    let is_kept = |name: &str, node: &Node| match &node.value {
        _ if NOT_CONFIGURATION.contains(&name) => false,
        Value::Null => false,
        // For these, an empty value is not the same as none.
        _ if JSON_FIELDS.contains(&name) || name == "allowedEventTypes" => true,
        Value::List(items) => !items.is_empty(),
        Value::Map(fields) => !fields.is_empty(),
        _ => true,
    };
    object
        .fields_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, node| is_kept(name, node)));
}

/// Returns JSON as a tree, unless writing that as YAML could change it.
pub fn as_tree(json: &RawValue) -> Option<Node> {
    let is_rounded = |token: &str| {
        token.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            && token.parse::<Number>().ok().is_none_or(|number| number.to_string() != token)
    };
    let fits =
        !nests_deeper_than(json.get(), MAX_YAML_DEPTH) && !tokens(json.get()).any(is_rounded);
    fits.then(|| Node::from_json(json).ok())?
}
