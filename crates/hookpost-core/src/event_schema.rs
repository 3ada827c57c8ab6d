//! The JSON Schema of an event type, which what is published under that type must match.

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

const MAX_LEN: usize = 256 << 10;

pub struct EventSchema {
    judge: Validator,
    /// Finds the place of a mismatch. There is none if a `$ref` points into a choice.
    locator: Option<Validator>,
}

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
        let mut schema = parse("schema", json, max_depth)?;
        let build = |schema: &Value| {
            jsonschema::options()
                .offline()
                .with_pattern_options(PatternOptions::regex())
                .build(schema)
        };
        let judge = build(&schema).map_err(|error| SchemaError {
            place: place_of("schema", &error),
            rule: format!("is not a JSON Schema that can be used here: {:.300}", error.to_string()),
        })?;
        seal_choices(&mut schema);
        Ok(Self { judge, locator: build(&schema).ok() })
    }

    /// `field` is what the request calls `json`.
    pub fn check(&self, field: &str, json: &RawValue, max_depth: usize) -> Result<(), SchemaError> {
        let value = parse(field, json, max_depth)?;
        if self.judge.is_valid(&value) {
            return Ok(());
        }
        let rule = "doesn't match its event type's schema";
        let Some(error) = self.locator.as_ref().and_then(|locator| locator.validate(&value).err())
        else {
            return Err(SchemaError { place: field.into(), rule: rule.into() });
        };
        let cause = match error.kind() {
            ValidationErrorKind::Not { schema } if schema.get("not").is_some() => {
                "it doesn't fit the choices of anyOf or oneOf".into()
            }
            _ => error.masked_with("it").to_string(),
        };
        Err(SchemaError { place: place_of(field, &error), rule: format!("{rule}: {cause:.300}") })
    }
}

/// The library explains why each choice failed, and where choices nest, that doubles with every
/// level of the data. It explains nothing under a `not`, so each goes under two.
fn seal_choices(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(seal_choices),
        Value::Object(fields) => {
            fields.values_mut().for_each(seal_choices);
            for keyword in ["anyOf", "oneOf"] {
                if fields.get(keyword).is_some_and(Value::is_array) {
                    let sealed = json!({"not": {"not": {keyword: fields.remove(keyword)}}});
                    let all = fields.entry("allOf").or_insert(json!([])).as_array_mut();
                    all.into_iter().for_each(|all| all.push(sealed.clone()));
                }
            }
        }
        _ => {}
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
