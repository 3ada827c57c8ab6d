//! The JSON Schema of an event type, which what is published under that type must match.

use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const MAX_LEN: usize = 256 << 10;

pub struct EventSchema(Validator);

/// `place` is spelled `data.items[2].price`. `rule` quotes no value, since that may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place} {rule}")]
pub struct SchemaError {
    pub place: String,
    pub rule: String,
}

impl EventSchema {
    /// A `$ref` reaches only into the schema itself, and patterns run in linear time.
    pub fn new(json: &RawValue, max_depth: usize) -> Result<Self, SchemaError> {
        if json.get().len() > MAX_LEN {
            let rule = format!("must be at most {MAX_LEN} bytes");
            return Err(SchemaError { place: "schema".into(), rule });
        }
        let schema = parse("schema", json, max_depth)?;
        let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
        options.build(&schema).map(Self).map_err(|error| SchemaError {
            place: place_of("schema", &error),
            rule: format!("is not a JSON Schema that can be used here: {:.300}", error.to_string()),
        })
    }

    /// `field` is what the request calls `json`.
    pub fn check(&self, field: &str, json: &RawValue, max_depth: usize) -> Result<(), SchemaError> {
        let value = parse(field, json, max_depth)?;
        self.0.validate(&value).map_err(|error| SchemaError {
            place: place_of(field, &error),
            rule: format!(
                "doesn't match its event type's schema: {:.300}",
                error.masked_with("it").to_string()
            ),
        })
    }
}

fn parse(field: &str, json: &RawValue, max_depth: usize) -> Result<Value, SchemaError> {
    let refuse = |rule| SchemaError { place: field.into(), rule };
    if nests_deeper_than(json, max_depth) {
        let rule =
            format!("may nest at most {max_depth} levels; flatten it, or raise --max-json-depth");
        return Err(refuse(rule));
    }
    let mut parser = serde_json::Deserializer::from_str(json.get());
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).map_err(|error| refuse(format!("can't be checked: {error}")))
}

/// The parser's own limit is fixed, so the levels are counted first.
fn nests_deeper_than(json: &RawValue, max_depth: usize) -> bool {
    let bytes = json.get().as_bytes();
    if bytes.iter().filter(|byte| matches!(byte, b'[' | b'{')).count() <= max_depth {
        return false;
    }
    let (mut depth, mut in_text, mut escaped) = (0, false, false);
    bytes.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_text = !in_text,
            b'[' | b'{' if !in_text => depth += 1,
            b']' | b'}' if !in_text => depth -= 1,
            _ => {}
        }
        depth > max_depth
    })
}

fn place_of(field: &str, error: &ValidationError<'_>) -> String {
    let place =
        error.instance_path().segments().fold(field.into(), |place: String, step| match step {
            LocationSegment::Property(name) => format!("{place}.{name:.128}"),
            LocationSegment::Index(index) => format!("{place}[{index}]"),
        });
    format!("{place:.500}")
}
