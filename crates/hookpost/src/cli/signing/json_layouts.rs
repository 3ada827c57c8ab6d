//! The ways in which common libraries would have written a JSON text.

use serde::de::IgnoredAny;
use serde_json::Value;
use std::fmt::Write;

/// Indenting multiplies a body's length by its depth.
const MAX_INDENTED_DEPTH: usize = 32;

#[derive(Clone, Copy)]
enum Layout {
    Compact,
    /// Python's default: a space after each comma and colon.
    Spaced,
    Indented(&'static str),
}

const LAYOUTS: [(Layout, &str); 5] = [
    (Layout::Compact, "compact"),
    (Layout::Spaced, "on one line, with spaces"),
    (Layout::Indented("  "), "indented by 2 spaces"),
    (Layout::Indented("    "), "indented by 4 spaces"),
    (Layout::Indented("\t"), "indented by tabs"),
];

/// Each rewriting, with a description. There are none if `body` is not JSON.
pub fn rewritings(body: &[u8]) -> impl Iterator<Item = (String, String)> {
    let json =
        str::from_utf8(body).ok().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    json.into_iter().flat_map(spellings).flat_map(|(text, spelling)| {
        LAYOUTS
            .into_iter()
            .map(move |(layout, name)| (laid_out(&text, layout), format!("{name}{spelling}")))
    })
}

fn spellings(json: &str) -> Vec<(String, &'static str)> {
    let mut spellings = vec![
        (json.to_owned(), ""),
        (ascii_only(json), ", with \\u escapes"),
        (json.replace('/', "\\/"), ", with escaped slashes"),
        (ascii_only(json).replace('/', "\\/"), ", with \\u escapes and escaped slashes"),
        (html_safe(json), ", with <, > and & escaped"),
    ];
    if let Ok(mut value) = serde_json::from_str::<Value>(json) {
        value.sort_all_objects();
        spellings.push((value.to_string(), ", with sorted keys"));
    }
    spellings.retain(|(text, spelling)| spelling.is_empty() || text != json);
    spellings
}

fn ascii_only(json: &str) -> String {
    let mut escaped = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => _ = write!(escaped, "\\u{unit:04x}"),
        }
    }
    escaped
}

fn html_safe(json: &str) -> String {
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}

/// Works on the text of valid JSON, since a parsed tree would lose the order of keys and the
/// spelling of numbers and strings.
fn laid_out(json: &str, layout: Layout) -> String {
    let mut written = String::new();
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    for character in json.chars() {
        if in_string {
            in_string = is_escaped || character != '"';
            is_escaped = !is_escaped && character == '\\';
            written.push(character);
            continue;
        }
        if character.is_ascii_whitespace() {
            continue;
        }
        let (opened, closes) = (written.ends_with(['{', '[']), matches!(character, '}' | ']'));
        depth -= usize::from(closes);
        match layout {
            Layout::Indented(indent) if opened != closes || written.ends_with(',') => {
                written.push('\n');
                written.push_str(&indent.repeat(depth.min(MAX_INDENTED_DEPTH)));
            }
            Layout::Spaced | Layout::Indented(_) if written.ends_with([',', ':']) => {
                written.push(' ')
            }
            _ => {}
        }
        depth += usize::from(matches!(character, '{' | '['));
        in_string = character == '"';
        written.push(character);
    }
    written
}
