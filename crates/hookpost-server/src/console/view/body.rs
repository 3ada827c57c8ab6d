//! Shows a body. Indenting moves only the space between tokens: parsing and writing again would
//! change numbers, escapes and the order of keys.

use maud::{Markup, html};
use serde::de::IgnoredAny;

/// More than this would make the page slow. The download has all of it.
pub const SHOWN_BYTES: usize = 256 << 10;
/// Without a limit, a deeply nested body would grow with the square of its length.
const DEEPEST_INDENT: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Piece<'a> {
    Key(&'a str),
    Text(&'a str),
    Literal(&'a str),
    Mark(&'a str),
    NewLine(usize),
}

/// The tokens of valid JSON.
fn tokens(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let len = match rest.bytes().next()? {
            b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
            b'"' => {
                let mut is_escaped = true;
                let closes = |byte| {
                    let closes = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    closes
                };
                rest.bytes().position(closes)? + 1
            }
            _ => rest.find([',', '}', ']', ' ', '\t', '\r', '\n']).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    })
}

fn pieces(json: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut depth, mut room) = (Vec::new(), 0, SHOWN_BYTES);
    let mut tokens = tokens(json).peekable();
    while let Some(token) = tokens.next().filter(|_| room > 0) {
        let token = &token[..token.floor_char_boundary(room)];
        room = room.saturating_sub(token.len().max(1));
        match token {
            "{" | "[" => {
                pieces.push(Piece::Mark(token));
                if let Some(close) = tokens.next_if(|next| matches!(*next, "}" | "]")) {
                    pieces.push(Piece::Mark(close));
                } else {
                    depth += 1;
                    pieces.push(Piece::NewLine(depth));
                }
            }
            "}" | "]" => {
                depth -= 1;
                pieces.extend([Piece::NewLine(depth), Piece::Mark(token)]);
            }
            "," => pieces.extend([Piece::Mark(token), Piece::NewLine(depth)]),
            ":" => pieces.push(Piece::Mark(": ")),
            _ if tokens.peek() == Some(&":") => pieces.push(Piece::Key(token)),
            _ if token.starts_with('"') => pieces.push(Piece::Text(token)),
            _ => pieces.push(Piece::Literal(token)),
        }
    }
    pieces
}

fn new_line(depth: usize) -> String {
    format!("\n{}", "  ".repeat(depth.min(DEEPEST_INDENT)))
}

fn as_json(body: &[u8]) -> Option<&str> {
    str::from_utf8(body).ok().filter(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// Nothing if the body is not JSON.
pub fn indented(body: &[u8]) -> Option<Markup> {
    let pieces = pieces(as_json(body)?);
    Some(html! {
        pre.json tabindex="0" { code {
            @for piece in pieces {
                @match piece {
                    Piece::Key(text) => span.key { (text) },
                    Piece::Text(text) => span.text { (text) },
                    Piece::Literal(text) => span.literal { (text) },
                    Piece::Mark(text) => (text),
                    Piece::NewLine(depth) => (new_line(depth)),
                }
            }
        } }
    })
}

/// Bytes that a page would hide or change are shown as marked escapes.
pub fn raw(body: &[u8]) -> Markup {
    let is_hidden = |c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{feff}';
    let escaped =
        |bytes: &[u8]| html! { @if !bytes.is_empty() { mark { (bytes.escape_ascii()) } } };
    html! {
        pre.raw tabindex="0" { code {
            @for chunk in body[..body.len().min(SHOWN_BYTES)].utf8_chunks() {
                @for part in chunk.valid().split_inclusive(is_hidden) {
                    @let (shown, hidden) = part.split_at(part.trim_end_matches(is_hidden).len());
                    (shown) (escaped(hidden.as_bytes()))
                }
                (escaped(chunk.invalid()))
            }
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(json: &str) -> String {
        let text = |piece| match piece {
            Piece::Key(text) | Piece::Text(text) | Piece::Literal(text) | Piece::Mark(text) => {
                text.to_owned()
            }
            Piece::NewLine(depth) => new_line(depth),
        };
        pieces(as_json(json.as_bytes()).unwrap()).into_iter().map(text).collect()
    }

    #[test]
    fn indenting_keeps_numbers_escapes_and_the_order_of_keys() {
        let json = r#" {"z":1.10, "a":[9007199254740993,1E+2 ,{ }],"z":"\u00e9\/ \\","q":"\",:"} "#;
        let expected = "{\n  \"z\": 1.10,\n  \"a\": [\n    9007199254740993,\n    1E+2,\n    {}\n  ],\n  \
                        \"z\": \"\\u00e9\\/ \\\\\",\n  \"q\": \"\\\",:\"\n}";
        assert_eq!(text(json), expected);
        assert_eq!(text("-0.0"), "-0.0");
        assert!(indented(b"a=1&b=2").is_none() && indented(b"").is_none());
    }

    #[test]
    fn a_deep_or_long_body_stays_bounded() {
        let deep = "[".repeat(400_000) + &"]".repeat(400_000);
        assert!(text(&deep).len() <= SHOWN_BYTES * (2 * DEEPEST_INDENT + 2));
        assert!(text(&format!("\"{}\"", "é".repeat(SHOWN_BYTES))).len() <= SHOWN_BYTES);
    }

    #[test]
    fn raw_bytes_that_a_page_would_lose_are_marked() {
        let shown = raw(b"<a>\r\n\0\xff\xc3\xa9").into_string();
        assert!(shown.contains("&lt;a&gt;<mark>\\r</mark>\n<mark>\\x00</mark><mark>\\xff</mark>é"));
    }
}
