//! Finds a text in a body, however the body's format has escaped it.

use crate::json;
use bytes::Bytes;
use memchr::memmem::Finder;
use memchr::{memchr2, memchr3};
use percent_encoding::percent_decode;
use std::borrow::Cow;
use url::form_urlencoded;

/// A form can have JSON in a field, and that JSON can have more JSON in a string.
const MAX_NESTING: usize = 3;

/// A text to look for. Letter case matters.
#[derive(Clone)]
pub struct TextSearch(Finder<'static>);

impl TextSearch {
    /// Prepares to look for `text`.
    pub fn new(text: &str) -> Self {
        Self(Finder::new(text).into_owned())
    }

    /// Returns whether the bytes contain the text, as it is or escaped for JSON, a URL or a form.
    pub fn is_in(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.is_nested_in(bytes.as_ref(), MAX_NESTING)
    }

    fn is_nested_in(&self, bytes: &[u8], levels: usize) -> bool {
        if self.0.find(bytes).is_some() {
            return true;
        }
        let Some(levels) = levels.checked_sub(1) else { return false };
        let has_text = |decoded: &[u8]| self.is_nested_in(decoded, levels);
        // A plus sign matters only where it may stand for a space.
        let plus = if self.0.needle().contains(&b' ') { b'+' } else { b'%' };
        let is_escaped = |text: &[u8]| memchr3(b'\\', b'%', plus, text).is_some();
        if !is_escaped(bytes) {
            return false;
        }
        // Plain text can start like JSON, so the other decodings are tried in any case.
        if matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[' | b'"')) {
            // As bytes, a string can have half of a surrogate pair.
            let decode =
                |token: &str| serde_json::from_str::<Bytes>(token).is_ok_and(|it| has_text(&it));
            let json = String::from_utf8_lossy(bytes);
            if json::tokens(&json).filter(|it| is_escaped(it.as_bytes())).any(decode) {
                return true;
            }
        }
        let in_field = |(name, value): (Cow<'_, str>, Cow<'_, str>)| {
            has_text(name.as_bytes()) || has_text(value.as_bytes())
        };
        memchr2(b'%', plus, bytes).is_some()
            && (self.0.find(&Cow::from(percent_decode(bytes))).is_some()
                || form_urlencoded::parse(bytes).any(in_field))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_sees_through_the_escapes_of_common_encoders() {
        let search = TextSearch::new("José <a/b@c>");
        for body in [
            r#"{"to":"José <a/b@c>"}"#,
            r#"{"to":["Jos\u00e9 <a\/b@c>"]}"#,
            r#"{"to":"Jos\u00E9 \u003Ca/b@c\u003e"}"#,
            r#"{"inner":"{\"to\":\"Jos\\u00e9 <a/b@c>\"}"}"#,
            "n=1&to=Jos%C3%A9+%3Ca%2Fb%40c%3E",
            "payload=%7B%22to%22%3A%22Jos%5Cu00e9+%3Ca%2Fb%40c%3E%22%7D",
            r#"{"note":"[Reminder] /?to=Jos%C3%A9%20%3Ca%2Fb%40c%3E"}"#,
            "{name} Jos%C3%A9+%3Ca/b%40c%3E",
            "\"cut José+<a/b@c>",
        ] {
            assert!(search.is_in(body), "{body}");
        }
        for body in [
            "",
            r#"{"to":"josé <a/b@c>"}"#,
            r#"["Jos\u00e9"," <a/b@c>"]"#,
            r#"{"cut":"Jos\"#,
            "{é\\é",
        ] {
            assert!(!search.is_in(body), "{body}");
        }
    }
}
