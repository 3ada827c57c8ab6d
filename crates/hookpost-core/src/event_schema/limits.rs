//! The limits that keep a schema from taking much stack, memory or time. They are checked before
//! the schema is compiled. `docs/delivery.md` lists them.

use super::SchemaError;

/// Of the schema's text.
pub const MAX_LEN: usize = 256 << 10;
/// Of a subschema's JSON Pointer together with the ids above it. Each keyword keeps a copy.
pub const MAX_LOCATION_LEN: usize = 4 << 10;
/// One that is reached through different `$id`s counts once for each way, since it is compiled so.
pub const MAX_SUBSCHEMAS: usize = 20_000;
/// Subschemas that references lead to.
pub const MAX_TARGETS: usize = 2_000;
/// How many `$id`s one chain of references may pass through.
pub const MAX_SCOPES: usize = 64;
/// Subschemas that apply to the same value, one inside another. The stack that a check needs is
/// this times the depth of the data.
pub const MAX_CHAIN: usize = 64;
/// How often subschemas may be applied to one value, with every reference written out.
pub const MAX_APPLICATIONS: usize = 100_000;
/// The estimated memory of a compiled schema, apart from its patterns.
pub const MAX_MEMORY: usize = 64 << 20;

/// Different patterns.
pub const MAX_PATTERNS: usize = 500;
/// Of one pattern, and of a string that has the format `regex`.
pub const MAX_PATTERN_LEN: usize = 8 << 10;
/// Of all patterns' automata together. Compiling them takes about six times as much.
pub const MAX_PATTERN_MEMORY: usize = 8 << 20;

/// Classes in patterns that ignore case. Compiling one can look at every character of Unicode.
pub const MAX_CASELESS_CLASSES: usize = 100;
/// A string's bytes times a pattern's characters, with its counts written out. A match can't be
/// interrupted, and at worst it takes that many steps.
pub const MAX_MATCH_STEPS: usize = 2_000_000_000;

/// The steps that the check of an event may take, where a step is one look at a value.
pub const fn max_steps(event_len: usize) -> usize {
    event_len.saturating_mul(64).saturating_add(4_000_000)
}

/// Refuses the schema as a whole if it is not `within` the limit that `rule` states.
pub fn ensure(within: bool, rule: impl FnOnce() -> String) -> Result<(), SchemaError> {
    if within { Ok(()) } else { Err(SchemaError { path: "schema".into(), rule: rule() }) }
}
