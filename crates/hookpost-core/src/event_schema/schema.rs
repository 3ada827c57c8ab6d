//! Compiles a schema within the limits, and checks events against it.

use super::budget::{Budget, BudgetedJson, StopReason};
use super::error::{CheckError, SchemaError};
use super::limits::{MAX_CHAIN, MAX_LEN, ensure, max_steps};
use super::{graph, patterns};
use crate::json::nests_deeper_than;
use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternCache, PatternOptions, ValidationError, Validator};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// The highest `max_depth` that may be passed for a schema or an event.
pub const MAX_JSON_DEPTH: usize = 256;
/// The stack that a thread needs to compile, use or drop any schema within the limits, even in a
/// debug build. Only the part that is used takes memory.
pub const STACK_BYTES: usize = 256 << 20;

/// The limits of [`EventSchema::is_cheap_to_check`]: the event's length, the subschemas on the
/// stack, the applications to one value, and the states that a pattern may go through.
const CHEAP_MAX_LEN: usize = 64 << 10;
const CHEAP_MAX_DEPTH: usize = 128;
const CHEAP_MAX_APPLICATIONS: usize = 1000;
const CHEAP_MAX_STATES: usize = 1 << 20;

/// [`wrap_choices`] turns each `anyOf` or `oneOf` into this many levels of subschemas.
const WRAPPED_LEVELS: usize = 4;

/// A compiled JSON Schema that is within the limits. Dropping it needs [`STACK_BYTES`] of stack.
pub struct EventSchema {
    validator: Validator<BudgetedJson>,
    /// A variant of the schema that finds the path of a mismatch cheaply. It is `None` if that
    /// variant can't be built, as when a `$ref` points into an `anyOf` or a `oneOf`.
    locator: Option<Validator<BudgetedJson>>,
    chain: usize,
    applications: usize,
    pattern_states: usize,
    max_text_len: usize,
    bytes: usize,
}

impl EventSchema {
    /// Compiles a schema, or rejects one that is invalid or exceeds a limit. A `$ref` is never
    /// fetched from a file or the network, and patterns run in linear time. It needs
    /// [`STACK_BYTES`] of stack.
    pub fn new(json: &RawValue, max_depth: usize) -> Result<Self, SchemaError> {
        ensure(json.get().len() <= MAX_LEN, || format!("must be at most {MAX_LEN} bytes"))?;
        let mut schema = parse("schema", json, max_depth)?;
        let graph = graph::measure(&schema, MAX_CHAIN)?;
        let patterns = patterns::measure(&graph.patterns)?;
        let options = jsonschema::options_for::<BudgetedJson>()
            .offline()
            .with_format("regex", patterns::is_regex)
            .with_pattern_options(PatternOptions::regex().dfa_size_limit(patterns::CACHE_BYTES))
            .with_pattern_cache(PatternCache::new());
        let validator = options
            .build(&schema)
            .map_err(|error| SchemaError::unusable(path_of("schema", &error), &error))?;
        wrap_choices(&mut schema);
        // Moving subschemas can change which of two with the same `$id` a reference leads to.
        let can_locate =
            graph::measure(&schema, WRAPPED_LEVELS * graph.chain).is_ok_and(|wrapped| {
                wrapped.applications
                    <= graph.applications.max(CHEAP_MAX_APPLICATIONS) * WRAPPED_LEVELS
                    && wrapped.patterns.is_subset(&graph.patterns)
            });
        Ok(Self {
            validator,
            locator: can_locate.then(|| options.build(&schema).ok()).flatten(),
            chain: graph.chain,
            applications: graph.applications,
            pattern_states: patterns.states,
            max_text_len: patterns.max_text_len,
            bytes: graph.bytes + patterns.bytes,
        })
    }

    /// Returns an estimate of the memory that the compiled schema uses.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns whether checking `json` fits an ordinary thread's stack, and stops promptly when it
    /// times out.
    pub fn is_cheap_to_check(&self, json: &RawValue) -> bool {
        let len = json.get().len();
        len <= CHEAP_MAX_LEN
            && self.applications <= CHEAP_MAX_APPLICATIONS
            && len * self.pattern_states <= CHEAP_MAX_STATES
            && !nests_deeper_than(json.get(), CHEAP_MAX_DEPTH / self.chain - 1)
    }

    /// Checks an event's JSON. `field` is its name in the request, and starts the path in an error.
    /// The check stops once `has_timed_out` returns true. Unless it [is
    /// cheap](Self::is_cheap_to_check), it needs [`STACK_BYTES`] of stack.
    pub fn check(
        &self,
        field: &str,
        json: &RawValue,
        max_depth: usize,
        has_timed_out: &dyn Fn() -> bool,
    ) -> Result<(), CheckError> {
        let value = parse(field, json, max_depth)?;
        let reject = |rule| Err(SchemaError { path: field.into(), rule }.into());
        let steps = max_steps(json.get().len());
        let budget = Budget::new(steps, self.max_text_len, has_timed_out);
        let is_valid = self.validator.is_valid(budget.track(&value));
        match budget.stopped() {
            Some(StopReason::TimedOut) => return Err(CheckError::TimedOut),
            Some(StopReason::OutOfSteps) => {
                return reject(format!(
                    "takes more than {steps} steps to check against its event type's schema; \
                     simplify the schema, or split the event"
                ));
            }
            Some(StopReason::TextTooLong) => {
                return reject(format!(
                    "has a string of more than {} bytes, which is too long for the patterns of its \
                     event type's schema; use maxLength in place of a count such as {{1,5000}}",
                    self.max_text_len
                ));
            }
            None if is_valid => return Ok(()),
            None => {}
        }
        let rule = "doesn't match its event type's schema";
        let budget = Budget::new(steps, self.max_text_len, has_timed_out);
        let error = self.locator.as_ref().and_then(|it| it.validate(budget.track(&value)).err());
        let error = match (budget.stopped(), error) {
            (Some(StopReason::TimedOut), _) => return Err(CheckError::TimedOut),
            (None, Some(error)) => error,
            _ => return reject(rule.into()),
        };
        let cause = match error.kind() {
            ValidationErrorKind::Not { schema } if schema.get("not").is_some() => {
                "it doesn't match the alternatives of anyOf or oneOf".into()
            }
            _ => error.masked_with("it").to_string(),
        };
        let (path, rule) = (path_of(field, &error), format!("{rule}: {cause:.300}"));
        Err(SchemaError { path, rule }.into())
    }
}

/// Wraps each `anyOf` and `oneOf` in two `not`s. The library explains why each alternative failed,
/// and if alternatives nest, that work doubles with every level of the data. It explains nothing
/// under a `not`.
fn wrap_choices(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(wrap_choices),
        Value::Object(fields) => {
            fields.values_mut().for_each(wrap_choices);
            for keyword in ["anyOf", "oneOf"] {
                if let Some(choices) = fields.get_mut(keyword).filter(|it| it.is_array()) {
                    let under = |inner, name: &str| Map::from_iter([(name.into(), inner)]).into();
                    let wrapped = [keyword, "not", "not"].into_iter().fold(choices.take(), under);
                    fields.remove(keyword);
                    if let Value::Array(all) = fields.entry("allOf").or_insert(json!([])) {
                        all.push(wrapped);
                    }
                }
            }
        }
        _ => {}
    }
}

fn parse(field: &str, json: &RawValue, max_depth: usize) -> Result<Value, SchemaError> {
    let reject = |rule| SchemaError { path: field.into(), rule };
    // The parser's own recursion limit can't be configured, so the depth is checked first and that
    // limit is turned off.
    if nests_deeper_than(json.get(), max_depth) {
        let rule =
            format!("may nest at most {max_depth} levels; flatten it, or raise --max-json-depth");
        return Err(reject(rule));
    }
    let mut parser = serde_json::Deserializer::from_str(json.get());
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).map_err(|error| reject(format!("can't be checked: {error}")))
}

fn path_of(field: &str, error: &ValidationError<'_>) -> String {
    let path =
        error.instance_path().segments().fold(field.into(), |path: String, step| match step {
            LocationSegment::Property(name) => format!("{path}.{name:.128}"),
            LocationSegment::Index(index) => format!("{path}[{index}]"),
        });
    format!("{path:.500}")
}
