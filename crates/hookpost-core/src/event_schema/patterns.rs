//! Measures a schema's regular expressions. A short one can be huge when compiled, since `{1,150}`
//! repeats what comes before it, and a class such as `\p{L}` takes 17 KiB each time.

use super::error::SchemaError;
use super::limits::{
    MAX_CASELESS_CLASSES, MAX_MATCH_STEPS, MAX_PATTERN_LEN, MAX_PATTERN_MEMORY, MAX_PATTERNS,
    ensure,
};
use jsonschema_regex::{Search, search_form, to_rust_regex};
use regex_automata::nfa::thompson::NFA;
use regex_syntax::hir::{Hir, HirKind, Look};
use std::collections::BTreeSet;

/// The most memory that a pattern may cache between matches.
pub const CACHE_BYTES: usize = 64 << 10;
/// The library builds a second, larger automaton to search backwards.
const COMPILED_TIMES_LARGER: usize = 6;
/// The library parses a pattern again after each escape that it has to translate.
const MAX_TRANSLATED_ESCAPES: usize = 64;

pub struct PatternSizes {
    /// An estimate of the memory of all the patterns, once they are compiled and used.
    pub bytes: usize,
    /// The number of states of the largest automaton. At worst, a match visits every state for
    /// every byte.
    pub states: usize,
    /// The longest string that every pattern can be matched against within [`MAX_MATCH_STEPS`].
    pub max_text_len: usize,
}

/// Rejects patterns that exceed a limit. Invalid patterns are left for the compiler to reject.
pub fn measure(patterns: &BTreeSet<String>) -> Result<PatternSizes, SchemaError> {
    ensure(patterns.len() <= MAX_PATTERNS, || format!("has more than {MAX_PATTERNS} patterns"))?;
    let caseless: usize = patterns.iter().map(|pattern| caseless_classes(pattern)).sum();
    ensure(caseless <= MAX_CASELESS_CLASSES, || {
        format!(
            "has more than {MAX_CASELESS_CLASSES} character classes in case-insensitive patterns, which use (?i)"
        )
    })?;
    let (mut used, mut states, mut max_text_len) = (0, 0, usize::MAX);
    for pattern in patterns {
        ensure(pattern.len() <= MAX_PATTERN_LEN, || {
            format!("has a pattern that is longer than {MAX_PATTERN_LEN} bytes: {pattern:.64}")
        })?;
        let escapes = [r"\c", r"\0", r"\b"].map(|escape| pattern.matches(escape).count());
        ensure(escapes.iter().sum::<usize>() <= MAX_TRANSLATED_ESCAPES, || {
            format!(
                r"has a pattern with more than {MAX_TRANSLATED_ESCAPES} of \b, \c and \0: {pattern:.64}"
            )
        })?;
        let parsed = compiled_source(pattern).and_then(|source| regex_syntax::parse(&source).ok());
        let Some(parsed) = parsed else { continue };
        max_text_len = max_text_len.min(max_text_len_for(&parsed));
        let limit = NFA::config().nfa_size_limit(Some(MAX_PATTERN_MEMORY - used));
        match NFA::compiler().configure(limit).build_from_hir(&parsed) {
            Ok(nfa) => {
                used += nfa.memory_usage();
                states = states.max(nfa.states().len());
            }
            Err(error) if error.size_limit().is_some() => used = usize::MAX,
            Err(_) => {}
        }
        ensure(used <= MAX_PATTERN_MEMORY, || {
            format!(
                "has patterns that compile to more than {} MiB; use maxLength in place of a count \
                 such as {{1,500}} in {pattern:.64}",
                MAX_PATTERN_MEMORY >> 20
            )
        })?;
    }
    let bytes = used * COMPILED_TIMES_LARGER + patterns.len() * CACHE_BYTES;
    Ok(PatternSizes { bytes, states, max_text_len })
}

/// Returns at least the number of character classes that the compiler has to case-fold.
fn caseless_classes(pattern: &str) -> usize {
    let sets_flag = |after_mark: &str| {
        let rest = after_mark.trim_start_matches(|c| "imsuxRU-".contains(c));
        rest.starts_with([')', ':']) && after_mark[..after_mark.len() - rest.len()].contains('i')
    };
    if !pattern.split('?').skip(1).any(sets_flag) {
        return 0;
    }
    ["[", r"\p", r"\P", "&&", "--", "~~"].iter().map(|mark| pattern.matches(mark).count()).sum()
}

fn max_text_len_for(pattern: &Hir) -> usize {
    let longest = MAX_MATCH_STEPS / expanded_len(pattern).max(1);
    let properties = pattern.properties();
    let stops_sooner = properties.look_set_prefix().contains(Look::Start)
        && properties.maximum_len().is_some_and(|len| len <= longest);
    if stops_sooner { usize::MAX } else { longest }
}

/// Counts a pattern's characters and classes, with each repetition expanded. The parser limits the
/// depth of this recursion.
fn expanded_len(pattern: &Hir) -> usize {
    match pattern.kind() {
        HirKind::Literal(text) => text.0.len(),
        HirKind::Repetition(it) => {
            expanded_len(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize)
        }
        kind => kind.subs().iter().map(expanded_len).fold(0, usize::saturating_add).max(1),
    }
}

/// Returns the pattern from which the library builds an automaton. It builds none for a pattern
/// that only repeats one class over the whole string.
fn compiled_source(pattern: &str) -> Option<String> {
    let translated = to_rust_regex(pattern).ok()?;
    match search_form(pattern, &translated) {
        Some(Search::RepeatedClass(_)) => None,
        Some(Search::Collapsed(shorter)) => Some(shorter),
        None => Some(translated.into_owned()),
    }
}

/// Checks the format `regex`. The library's check takes quadratic time, so the length is limited.
pub fn is_regex(text: &str) -> bool {
    text.len() <= MAX_PATTERN_LEN && jsonschema_regex::is_valid_ecma_regex(text)
}
