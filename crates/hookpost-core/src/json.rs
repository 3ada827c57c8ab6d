//! Reads and indents JSON as text, without parsing it into a tree.
//!
//! A parsed tree would lose the order of keys and the spelling of numbers and strings, and building
//! one uses stack for each level. These functions take linear time and constant memory at any
//! depth. They expect valid JSON, such as a `RawValue` or the result of [`as_text`].
//!
//! To look a value up in JSON text, use `hookpost_verify::json_at`.

use serde::de::IgnoredAny;

/// Deeper levels are not indented any further. Without a limit, the indented text of a deeply
/// nested body would grow with the square of its length.
pub const MAX_INDENT_LEVEL: usize = 32;

/// Returns `body` as text if it is valid JSON.
pub fn as_text(body: &[u8]) -> Option<&str> {
    str::from_utf8(body).ok().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// Splits valid JSON into its tokens, exactly as they are written, and leaves out the white space
/// between them. A string keeps its quotes and escapes.
pub fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let mut bytes = rest.bytes();
        let len = match bytes.next()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            b'"' => {
                let mut is_escaped = false;
                let closes = |byte| {
                    let closes = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    closes
                };
                bytes.position(closes)? + 2
            }
            _ => {
                let ends = |byte| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace();
                bytes.position(ends).map_or(rest.len(), |index| index + 1)
            }
        };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    })
}

/// Returns whether valid JSON has more than `max_depth` levels of arrays and objects.
pub fn nests_deeper_than(json: &str, max_depth: usize) -> bool {
    // Counting brackets is much faster than finding the strings, and usually settles it.
    if json.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() <= max_depth {
        return false;
    }
    let mut depth = 0;
    tokens(json).any(|token| {
        match token {
            "{" | "[" => depth += 1,
            "}" | "]" => depth -= 1,
            _ => {}
        }
        depth > max_depth
    })
}

/// A part of indented JSON. The kinds are distinguished so that a page can highlight them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// The name of an object's member, with its quotes.
    Key(&'a str),
    /// A string value, with its quotes.
    Text(&'a str),
    /// A number, `true`, `false` or `null`.
    Literal(&'a str),
    /// A bracket, a comma, or a colon with a space after it.
    Punctuation(&'a str),
    /// A line break, and the level to indent the next line to, at most [`MAX_INDENT_LEVEL`].
    NewLine(usize),
}

/// Calls `emit` with each piece of valid JSON, laid out with one member or element on each line.
/// Only the white space between tokens changes. It stops after about `max_len` bytes of tokens,
/// and cuts the last token short if necessary.
pub fn indent<'a>(json: &'a str, max_len: usize, mut emit: impl FnMut(Piece<'a>)) {
    let new_line = |depth: usize| Piece::NewLine(depth.min(MAX_INDENT_LEVEL));
    let (mut depth, mut room) = (0, max_len);
    let mut tokens = tokens(json).peekable();
    while let Some(token) = tokens.next().filter(|_| room > 0) {
        let token = &token[..token.floor_char_boundary(room)];
        room = room.saturating_sub(token.len().max(1));
        match token {
            "{" | "[" => {
                emit(Piece::Punctuation(token));
                if let Some(close) = tokens.next_if(|next| matches!(*next, "}" | "]")) {
                    emit(Piece::Punctuation(close));
                } else {
                    depth += 1;
                    emit(new_line(depth));
                }
            }
            "}" | "]" => {
                depth -= 1;
                emit(new_line(depth));
                emit(Piece::Punctuation(token));
            }
            "," => {
                emit(Piece::Punctuation(token));
                emit(new_line(depth));
            }
            ":" => emit(Piece::Punctuation(": ")),
            _ if tokens.peek() == Some(&":") => emit(Piece::Key(token)),
            _ if token.starts_with('"') => emit(Piece::Text(token)),
            _ => emit(Piece::Literal(token)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_keep_their_spelling() {
        let json = concat!(r#" {"a\\":"\",:é","":[1.10 ,-0E+2,true]"#, "\r\n}\t");
        let expected = r#"{ "a\\" : "\",:é" , "" : [ 1.10 , -0E+2 , true ] }"#;
        assert_eq!(tokens(json).collect::<Vec<_>>().join(" "), expected);
        assert_eq!(tokens("7").collect::<Vec<_>>(), ["7"]);
    }

    #[test]
    fn brackets_in_strings_and_siblings_add_no_depth() {
        let json = r#"[{"a":"[[\"[["},{},[]]"#;
        assert!(nests_deeper_than(json, 1) && !nests_deeper_than(json, 2));
    }
}
