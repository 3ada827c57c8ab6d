//! Reads text files that users provide. A file is UTF-8, unless its byte order mark says otherwise.

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Converts to UTF-8 and removes the byte order mark. Invalid bytes pass through unchanged, so that
/// the parser can report their position.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads a whole file. An error names the file.
pub fn read(path: &Path) -> anyhow::Result<String> {
    let text = File::open(path).and_then(|file| io::read_to_string(decode(file)));
    text.with_context(|| format!("can't read {}", path.display()))
}
