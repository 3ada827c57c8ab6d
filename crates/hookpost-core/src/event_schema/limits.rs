//! The limits on the stack, memory and time that a schema may use. Most are checked before the
//! schema is compiled. `docs/delivery.md` lists them.

use super::error::SchemaError;

/// The length of the schema's text, in bytes.
pub const MAX_LEN: usize = 256 << 10;
/// The length of a subschema's JSON Pointer together with the ids above it. Each compiled keyword
/// keeps a copy of these.
pub const MAX_LOCATION_LEN: usize = 4 << 10;
/// The number of subschemas. One that is reached through different `$id`s is compiled, and so
/// counted, once for each path.
pub const MAX_SUBSCHEMAS: usize = 20_000;
/// The number of subschemas that references lead to.
pub const MAX_TARGETS: usize = 2_000;
/// How many `$id`s one chain of references may pass through.
pub const MAX_SCOPES: usize = 64;
/// The number of nested subschemas that apply to the same value. The stack that a check needs is
/// proportional to this times the depth of the data.
pub const MAX_CHAIN: usize = 64;
/// How often subschemas may be applied to one value, with every reference expanded.
pub const MAX_APPLICATIONS: usize = 100_000;
/// The estimated memory of a compiled schema, apart from its patterns.
pub const MAX_MEMORY: usize = 64 << 20;

/// The number of distinct patterns.
pub const MAX_PATTERNS: usize = 500;
/// The length of one pattern, and of a string that has the format `regex`.
pub const MAX_PATTERN_LEN: usize = 8 << 10;
/// The memory of all the patterns' automata together. Compiling them takes about six times as much.
pub const MAX_PATTERN_MEMORY: usize = 8 << 20;

/// The number of character classes in case-insensitive patterns. Compiling one can examine every
/// Unicode character.
pub const MAX_CASELESS_CLASSES: usize = 100;
/// A string's length times a pattern's length, with its repetitions expanded. A match can't be
/// interrupted, and at worst it takes that many steps.
pub const MAX_MATCH_STEPS: usize = 2_000_000_000;

/// Returns how many steps the check of an event may take. A step is one read of a value.
pub const fn max_steps(event_len: usize) -> usize {
    event_len.saturating_mul(64).saturating_add(4_000_000)
}

/// Rejects the schema as a whole unless it is `within` the limit that `rule` describes.
pub fn ensure(within: bool, rule: impl FnOnce() -> String) -> Result<(), SchemaError> {
    if within { Ok(()) } else { Err(SchemaError { path: "schema".into(), rule: rule() }) }
}
