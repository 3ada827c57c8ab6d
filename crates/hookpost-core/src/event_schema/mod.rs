//! The JSON Schema of an event type, which what is published under that type must match.
//!
//! Schemas and events both come from users, and the library limits neither its recursion nor its
//! work. So a schema is measured before it is compiled, and each check runs on a meter.

mod cost;
mod graph;
mod limits;
mod meter;
mod patterns;
mod sizes;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternCache, PatternOptions, ValidationError, Validator};
use limits::{MAX_CHAIN, MAX_LEN, ensure, max_steps};
use meter::{Meter, Metered, Stop};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// The deepest that a schema or a checked event may ever nest.
pub const MAX_JSON_DEPTH: usize = 256;
/// A thread needs this much stack to compile, check with or drop any schema within the limits,
/// even in a debug build. Only the part that is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;

/// For [`EventSchema::is_cheap_to_check`]: the largest event, the most subschemas on the stack, the most
/// applications to one value, and the most states that a pattern may go through.
const LIGHT_LEN: usize = 64 << 10;
const LIGHT_DEPTH: usize = 128;
const LIGHT_APPLICATIONS: usize = 1000;
const LIGHT_STATES: usize = 1 << 20;

/// One level of choices becomes this many in [`seal_choices`].
const SEALED_LEVELS: usize = 4;

pub struct EventSchema {
    validator: Validator<Metered>,
    /// Finds the place of a mismatch. There is none if a `$ref` points into a choice.
    locator: Option<Validator<Metered>>,
    chain: usize,
    applications: usize,
    pattern_states: usize,
    longest_text: usize,
    bytes: usize,
}

/// `place` is spelled `data.items[2].price`. `rule` quotes no value, since that may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path} {rule}")]
pub struct SchemaError {
    pub path: String,
    pub rule: String,
}

impl SchemaError {
    fn unusable(place: String, cause: &dyn std::error::Error) -> Self {
        let rule =
            format!("is not a JSON Schema that can be used here: {:.300}", cause.to_string());
        Self { path: place, rule }
    }
}

/// Why an event did not pass its check.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    /// It doesn't match, or it is past a limit. Checking it again gives the same answer.
    #[error(transparent)]
    Rejected(#[from] SchemaError),
    #[error("the check against the event type's schema took too long")]
    TimedOut,
}

impl EventSchema {
    /// Compiles a schema that is within the limits. A `$ref` reaches only into the schema itself,
    /// and patterns run in linear time. It needs [`STACK_BYTES`] of stack.
    pub fn new(json: &RawValue, max_depth: usize) -> Result<Self, SchemaError> {
        ensure(json.get().len() <= MAX_LEN, || format!("must be at most {MAX_LEN} bytes"))?;
        let mut schema = parse("schema", json, max_depth)?;
        let graph = graph::measure(&schema, MAX_CHAIN)?;
        let patterns = patterns::measure(&graph.patterns)?;
        let options = jsonschema::options_for::<Metered>()
            .offline()
            .with_format("regex", patterns::is_regex)
            .with_pattern_options(PatternOptions::regex().dfa_size_limit(patterns::CACHE_BYTES))
            .with_pattern_cache(PatternCache::new());
        let validator = options
            .build(&schema)
            .map_err(|error| SchemaError::unusable(place_of("schema", &error), &error))?;
        seal_choices(&mut schema);
        // Moving subschemas can change which of two with the same `$id` a reference leads to.
        let can_locate = graph::measure(&schema, SEALED_LEVELS * graph.chain).is_ok_and(|sealed| {
            sealed.applications <= graph.applications.max(LIGHT_APPLICATIONS) * SEALED_LEVELS
                && sealed.patterns.is_subset(&graph.patterns)
        });
        Ok(Self {
            validator,
            locator: can_locate.then(|| options.build(&schema).ok()).flatten(),
            chain: graph.chain,
            applications: graph.applications,
            pattern_states: patterns.states,
            longest_text: patterns.longest_text,
            bytes: graph.bytes + patterns.bytes,
        })
    }

    /// An estimate of the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether checking `json` fits an ordinary thread's stack, and ends soon after it is late.
    pub fn is_cheap_to_check(&self, json: &RawValue) -> bool {
        let len = json.get().len();
        len <= LIGHT_LEN
            && self.applications <= LIGHT_APPLICATIONS
            && len * self.pattern_states <= LIGHT_STATES
            && !nests_deeper_than(json, LIGHT_DEPTH / self.chain - 1)
    }

    /// `field` is what the request calls `json`. The check is given up once `is_late` says so.
    /// Unless it [is light](Self::is_cheap_to_check), it needs [`STACK_BYTES`] of stack.
    pub fn check(
        &self,
        field: &str,
        json: &RawValue,
        max_depth: usize,
        is_late: &dyn Fn() -> bool,
    ) -> Result<(), CheckError> {
        let value = parse(field, json, max_depth)?;
        let refuse = |rule| Err(SchemaError { path: field.into(), rule }.into());
        let steps = max_steps(json.get().len());
        let meter = Meter::new(steps, self.longest_text, is_late);
        let is_valid = self.validator.is_valid(meter.watch(&value));
        match meter.stopped() {
            Some(Stop::Late) => return Err(CheckError::TimedOut),
            Some(Stop::OutOfSteps) => {
                return refuse(format!(
                    "takes more than {steps} steps to check against its event type's schema; \
                     simplify the schema, or split the event"
                ));
            }
            Some(Stop::TextTooLong) => {
                return refuse(format!(
                    "has a string of more than {} bytes, which is too long for the patterns of its \
                     event type's schema; use maxLength in place of a count such as {{1,5000}}",
                    self.longest_text
                ));
            }
            None if is_valid => return Ok(()),
            None => {}
        }
        let rule = "doesn't match its event type's schema";
        let meter = Meter::new(steps, self.longest_text, is_late);
        let error = self.locator.as_ref().and_then(|it| it.validate(meter.watch(&value)).err());
        let error = match (meter.stopped(), error) {
            (Some(Stop::Late), _) => return Err(CheckError::TimedOut),
            (None, Some(error)) => error,
            _ => return refuse(rule.into()),
        };
        let cause = match error.kind() {
            ValidationErrorKind::Not { schema } if schema.get("not").is_some() => {
                "it doesn't fit the choices of anyOf or oneOf".into()
            }
            _ => error.masked_with("it").to_string(),
        };
        let (place, rule) = (place_of(field, &error), format!("{rule}: {cause:.300}"));
        Err(SchemaError { path: place, rule }.into())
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
                if let Some(choices) = fields.get_mut(keyword).filter(|it| it.is_array()) {
                    let under = |inner, name: &str| Map::from_iter([(name.into(), inner)]).into();
                    let sealed = [keyword, "not", "not"].into_iter().fold(choices.take(), under);
                    fields.remove(keyword);
                    if let Value::Array(all) = fields.entry("allOf").or_insert(json!([])) {
                        all.push(sealed);
                    }
                }
            }
        }
        _ => {}
    }
}

fn parse(field: &str, json: &RawValue, max_depth: usize) -> Result<Value, SchemaError> {
    let refuse = |rule| SchemaError { path: field.into(), rule };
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
