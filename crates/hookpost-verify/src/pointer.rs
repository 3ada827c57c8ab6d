//! Follows the schemes' own JSON Pointers, which have only plain member names, one level at a time
//! and with no tree built.

use serde_json::value::RawValue;
use std::collections::HashMap;

/// The first string or number found. A number keeps its digits, however many.
pub(crate) fn first_text(body: &[u8], pointers: &[&str]) -> Option<String> {
    pointers.iter().find_map(|pointer| text_at(body, pointer))
}

fn text_at(body: &[u8], pointer: &str) -> Option<String> {
    let mut json = body;
    for name in pointer.split('/').skip(1) {
        let mut members: HashMap<String, &RawValue> = serde_json::from_slice(json).ok()?;
        json = members.remove(name)?.get().as_bytes();
    }
    match json.first()? {
        b'-' | b'0'..=b'9' => String::from_utf8(json.to_vec()).ok(),
        _ => serde_json::from_slice(json).ok(),
    }
}
