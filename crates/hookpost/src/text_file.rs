//! Text as people save it: UTF-8, or whichever encoding a byte order mark names.

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Bytes that are not UTF-8 pass unchanged, so that whoever parses them can say where they are.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub fn read(path: &Path) -> anyhow::Result<String> {
    let text = File::open(path).and_then(|file| io::read_to_string(decode(file)));
    text.with_context(|| format!("can't read {}", path.display()))
}
