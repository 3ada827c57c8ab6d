//! Reads JSON Lines or a JSON array one record at a time, and knows the line of each.

use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{BufRead, BufReader, Read};

/// The most that a server can be set to take. It ends a record that lacks its own end.
const MAX_RECORD: ByteSize = ByteSize::mib(256);

#[derive(Debug, PartialEq)]
pub struct Entry {
    /// Where it begins.
    pub line: u64,
    /// A JSON object, or what is wrong. Nothing can be read after that.
    pub json: Result<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    InLines,
    InArray,
    AfterArray,
    End,
}

pub struct Records<R> {
    text: BufReader<R>,
    line: u64,
    place: Place,
}

impl<R: Read> Records<R> {
    pub fn new(text: R) -> Self {
        Self { text: BufReader::with_capacity(64 << 10, text), line: 1, place: Place::Start }
    }

    /// Moves to the next record, if there is one.
    fn advance(&mut self) -> Result<bool, String> {
        loop {
            let (place, next) = (self.place, self.peek()?);
            self.place = match (place, next) {
                (Place::InArray, None) => {
                    return Err("the array has no closing ]; is the file whole?".into());
                }
                (_, None) => return Ok(false),
                (Place::Start, Some(b'[')) => Place::InArray,
                (Place::InArray, Some(b',')) => place,
                (Place::InArray, Some(b']')) => Place::AfterArray,
                (Place::AfterArray, _) => {
                    return Err("nothing may follow the array's closing ]".into());
                }
                (_, Some(b'{')) => {
                    self.place = if place == Place::Start { Place::InLines } else { place };
                    return Ok(true);
                }
                (_, Some(0xEF)) => {
                    return Err(
                        "here is a byte order mark, as when files are joined; send them one by one"
                            .into(),
                    );
                }
                _ => return Err("a record must be a JSON object, beginning with {".into()),
            };
            self.text.consume(1);
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>, String> {
        loop {
            let buffered =
                self.text.fill_buf().map_err(|error| format!("can't read it: {error}"))?;
            match buffered.first().copied() {
                Some(space @ (b' ' | b'\t' | b'\r' | b'\n')) => {
                    self.line += u64::from(space == b'\n')
                }
                other => return Ok(other),
            }
            self.text.consume(1);
        }
    }

    /// The parser reads no further than an object's closing brace.
    fn object(&mut self) -> Result<String, String> {
        let mut bounded = (&mut self.text).take(MAX_RECORD.as_u64());
        let parsed =
            Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut bounded));
        let error = match parsed {
            Ok(object) => {
                self.line += object.get().matches('\n').count() as u64;
                // It can only be white space, and must not make a repeat count as another event.
                return Ok(object.get().replace('\r', ""));
            }
            Err(error) => error,
        };
        let place = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&place, "");
        let line = self.line + error.line().saturating_sub(1) as u64;
        Err(match &*cause {
            _ if bounded.limit() == 0 => format!("the record is longer than {MAX_RECORD}"),
            _ if error.is_io() => format!("can't read it: {cause}"),
            _ if error.is_eof() => "the file ends in the middle of this record".into(),
            "invalid unicode code point" => "the text is not UTF-8; save the file as UTF-8".into(),
            _ if line == self.line => format!("the record is not valid JSON: {cause}"),
            _ => format!("the record is not valid JSON: {cause}, found on line {line}"),
        })
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        if self.place == Place::End {
            return None;
        }
        let found = self.advance();
        let line = self.line;
        let json = match found {
            Ok(false) => return None,
            Ok(true) => self.object(),
            Err(fault) => Err(fault),
        };
        if json.is_err() {
            self.place = Place::End;
        }
        Some(Entry { line, json })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8]) -> Vec<(u64, Result<String, String>)> {
        Records::new(text).map(|entry| (entry.line, entry.json)).collect()
    }

    #[test]
    fn records_keep_their_bytes_and_know_their_lines() {
        let (first, second) = (Ok("{\"a\":\n 1.10}".to_owned()), Ok(r#"{"b":"}\r"}"#.to_owned()));
        for text in [
            "\n{\"a\":\n 1.10}\n\n{\"b\":\"}\\r\"}",
            "\r\n{\"a\":\r\n 1.10}\r\n  \r\n{\"b\":\"}\\r\"}\r\n",
            "[\n{\"a\":\n 1.10},\n\n\t{\"b\":\"}\\r\"}]\n",
        ] {
            assert_eq!(read(text.as_bytes()), [(2, first.clone()), (5, second.clone())], "{text}");
        }
        assert_eq!((read(b" \n"), read(b"[ ]")), (vec![], vec![]));
    }

    #[test]
    fn a_fault_is_the_last_entry_and_names_its_line() {
        for (text, words) in [
            (&b"{}\n{\"a\":1\n{}\n{}"[..], "found on line 3"),
            (b"{}\n{a:1}\n{}", "key must be a string"),
            (b"{}\n{\"a\":\"caf\xe9\"}\n{}", "not UTF-8"),
            (b"{}\n{\"a\":", "ends in the middle"),
            (b"{}\n\xEF\xBB\xBF{}", "byte order mark"),
            (b"{}\n7\n{}", "must be a JSON object"),
            (b"[{},\n", "no closing ]"),
            (b"[{}]\n[{}]", "nothing may follow"),
        ] {
            let [(1, Ok(_)), (2, Err(fault))] = &read(text)[..] else { panic!("{:?}", read(text)) };
            assert!(fault.contains(words), "{fault}");
        }
    }
}
