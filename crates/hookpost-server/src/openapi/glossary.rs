//! Adds the descriptions and examples in `glossary.toml`, and the table of error codes, to the
//! OpenAPI document.

use hookpost_service::error::MEANINGS;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

#[derive(serde::Deserialize)]
struct Glossary {
    descriptions: HashMap<String, String>,
    examples: Map<String, Value>,
}

pub fn add_to(spec: &mut Value) {
    let glossary: Glossary = toml::from_str(include_str!("glossary.toml")).expect("it is tested");
    for (name, schema) in entries(&mut spec["components"]["schemas"]) {
        glossary.describe_fields(name.trim_start_matches("List_"), schema);
        if let Some(example) = glossary.examples.get(name) {
            schema["examples"] = json!([example]);
        }
    }
    for (_, operation) in entries(&mut spec["paths"]).flat_map(|(_, path)| entries(path)) {
        for parameter in items(operation.get_mut("parameters")) {
            let name = parameter["name"].as_str().unwrap_or_default().to_owned();
            glossary.describe("", &name, parameter);
        }
    }
    let rows: String =
        MEANINGS.iter().map(|(code, meaning)| format!("\n| {code} | {meaning} |")).collect();
    spec["components"]["schemas"]["Error"]["description"] =
        format!("| code | cause |\n| --- | --- |{rows}").into();
}

impl Glossary {
    fn describe_fields(&self, owner: &str, schema: &mut Value) {
        for part in items(schema.get_mut("allOf")) {
            self.describe_fields(owner, part);
        }
        if let Some(item) = schema.get_mut("items") {
            self.describe_fields(owner, item);
        }
        for (name, field) in schema.get_mut("properties").into_iter().flat_map(entries) {
            self.describe(owner, name, field);
            self.describe_fields(owner, field);
        }
    }

    fn describe(&self, owner: &str, name: &str, field: &mut Value) {
        // utoipa puts an optional field's doc comment inside its `oneOf`, where tools don't look.
        let own = field.get("description").or(field.pointer("/oneOf/0/description")).cloned();
        let listed =
            self.descriptions.get(&format!("{owner}.{name}")).or(self.descriptions.get(name));
        if let Some(text) = own.or(listed.map(|text| json!(text))) {
            field["description"] = text;
        }
    }
}

fn entries(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flatten()
}

fn items(value: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    value.and_then(Value::as_array_mut).into_iter().flatten()
}
