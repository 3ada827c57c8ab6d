//! Reads JSON Lines or a JSON array one record at a time, and tracks the line number of each.

use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{BufRead, BufReader, Read};

/// The largest event size that a server can be configured for. The limit stops an unterminated
/// record from consuming all memory.
const MAX_RECORD: ByteSize = ByteSize::mib(256);

/// One record of the input.
#[derive(Debug, PartialEq)]
pub struct Entry {
    /// The line on which the record begins.
    pub line: u64,
    /// The text of a JSON object, or an error message. An error is always the last entry.
    pub json: Result<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Start,
    InLines,
    InArray,
    AfterArray,
    End,
}

pub struct Records<R> {
    text: BufReader<R>,
    line: u64,
    state: State,
}

impl<R: Read> Records<R> {
    pub fn new(text: R) -> Self {
        Self { text: BufReader::with_capacity(64 << 10, text), line: 1, state: State::Start }
    }

    /// Moves to the next record, if there is one.
    fn advance(&mut self) -> Result<bool, String> {
        loop {
            let (state, next) = (self.state, self.peek()?);
            self.state = match (state, next) {
                (State::InArray, None) => {
                    return Err("the array has no closing ]; is the file complete?".into());
                }
                (_, None) => return Ok(false),
                (State::Start, Some(b'[')) => State::InArray,
                (State::InArray, Some(b',')) => state,
                (State::InArray, Some(b']')) => State::AfterArray,
                (State::AfterArray, _) => {
                    return Err("nothing may follow the array's closing ]".into());
                }
                (_, Some(b'{')) => {
                    self.state = if state == State::Start { State::InLines } else { state };
                    return Ok(true);
                }
                (_, Some(0xEF)) => {
                    return Err(
                        "found a byte order mark; if you joined several files, send them separately"
                            .into(),
                    );
                }
                _ => return Err("a record must be a JSON object, beginning with {".into()),
            };
            self.text.consume(1);
        }
    }

    /// Skips white space, and returns the next byte without consuming it.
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

    /// Reads one object. The parser consumes nothing after the object's closing brace.
    fn object(&mut self) -> Result<String, String> {
        let mut limited = (&mut self.text).take(MAX_RECORD.as_u64());
        let parsed =
            Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited));
        let error = match parsed {
            Ok(object) => {
                self.line += object.get().matches('\n').count() as u64;
                // A carriage return can only be white space here. Removing it makes an event the same
                // whichever line endings its file has.
                return Ok(object.get().replace('\r', ""));
            }
            Err(error) => error,
        };
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().replace(&position, "");
        let line = self.line + error.line().saturating_sub(1) as u64;
        Err(match &*cause {
            _ if limited.limit() == 0 => format!("the record is longer than {MAX_RECORD}"),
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
        if self.state == State::End {
            return None;
        }
        let found = self.advance();
        let line = self.line;
        let json = match found {
            Ok(false) => return None,
            Ok(true) => self.object(),
            Err(message) => Err(message),
        };
        if json.is_err() {
            self.state = State::End;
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
    fn an_error_is_the_last_entry_and_names_its_line() {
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
            let [(1, Ok(_)), (2, Err(message))] = &read(text)[..] else {
                panic!("{:?}", read(text))
            };
            assert!(message.contains(words), "{message}");
        }
    }
}
