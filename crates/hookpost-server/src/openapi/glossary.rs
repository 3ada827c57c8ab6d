//! Adds the parameters and examples in `glossary.toml`, the roles and the table of error codes to
//! the OpenAPI document.

use hookpost_service::error::MEANINGS;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

#[derive(serde::Deserialize)]
struct Glossary {
    parameters: HashMap<String, String>,
    examples: Map<String, Value>,
}

pub fn add_to(spec: &mut Value) {
    let glossary: Glossary = toml::from_str(include_str!("glossary.toml")).expect("it is tested");
    for (name, schema) in entries(&mut spec["components"]["schemas"]) {
        lift_descriptions(schema);
        if let Some(example) = glossary.examples.get(name) {
            schema["examples"] = json!([example]);
        }
    }
    for (_, operation) in entries(&mut spec["paths"]).flat_map(|(_, path)| entries(path)) {
        super::roles::add_to(operation);
        for parameter in items(operation.get_mut("parameters")) {
            let listed = parameter["name"].as_str().and_then(|name| glossary.parameters.get(name));
            if let (Some(text), None) = (listed, parameter.get("description")) {
                parameter["description"] = json!(text);
            }
        }
    }
    let rows: String =
        MEANINGS.iter().map(|(code, meaning)| format!("\n| {code} | {meaning} |")).collect();
    spec["components"]["schemas"]["Error"]["description"] =
        format!("| code | cause |\n| --- | --- |{rows}").into();
}

/// utoipa puts an optional field's doc comment inside its `oneOf`, where tools don't look for it.
fn lift_descriptions(schema: &mut Value) {
    items(schema.get_mut("allOf")).for_each(lift_descriptions);
    schema.get_mut("items").into_iter().for_each(lift_descriptions);
    for (_, field) in schema.get_mut("properties").into_iter().flat_map(entries) {
        if let Some(text) = field.get("description").or(field.pointer("/oneOf/0/description")) {
            field["description"] = text.clone();
        }
        lift_descriptions(field);
    }
}

fn entries(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flatten()
}

fn items(value: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    value.and_then(Value::as_array_mut).into_iter().flatten()
}
