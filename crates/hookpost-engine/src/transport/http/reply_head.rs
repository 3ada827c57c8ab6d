//! Reads what an attempt needs from the head of a reply.
//!
//! The status decides an attempt, so a reply must not fail for anything else in its head. HTTP
//! libraries reject more than 100 headers, a head that outgrows their buffer, and a length that they
//! can't make sense of. This reads a head one line at a time, in constant memory.

use bytes::Bytes;
use hookpost_core::delivery::KEPT_HEADERS_LEN;
use hookpost_core::response::Reply;
use http::{HeaderValue, StatusCode};

/// A longer head is treated as one that never ends.
const MAX_HEAD_LEN: usize = 4 << 20;
/// The rest of a longer line is skipped.
const MAX_LINE_LEN: usize = 8 << 10;
const PROTOCOL: &[u8] = b"HTTP/";

/// Why no status could be read from a reply.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadHead {
    #[error(
        "the reply is not valid HTTP/1.1 (it has no status line); check the URL's scheme and port"
    )]
    NotHttp,
    #[error("the reply's headers did not end within 4 MiB")]
    Endless,
}

/// Reads the head of one reply. Interim replies, such as `100 Continue`, are skipped.
#[derive(Default)]
pub struct HeadParser {
    len: usize,
    line: Vec<u8>,
    /// Absent until a status line has been read.
    head: Option<Head>,
}

/// Where the body of a reply ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BodyLength {
    Exactly(u64),
    Chunked,
    UntilClosed,
}

#[derive(Default)]
pub struct Head {
    status: StatusCode,
    is_http_1_1: bool,
    content_length: Option<u64>,
    /// Absent if there is no `Transfer-Encoding`.
    is_chunked: Option<bool>,
    /// The headers contradict each other, so nobody can tell where the body ends.
    is_length_unknown: bool,
    asks_to_close: bool,
    asks_to_keep_alive: bool,
    location: Option<Vec<u8>>,
    retry_after: Option<Vec<u8>>,
    /// The headers for the log, as [`Reply::headers`] has them.
    kept: Vec<u8>,
}

impl HeadParser {
    /// Takes bytes from the receiver until the head is complete, and then returns it.
    pub fn feed(&mut self, bytes: &mut &[u8]) -> Result<Option<Head>, BadHead> {
        while let Some(part) = bytes.split_inclusive(|&byte| byte == b'\n').next() {
            *bytes = &bytes[part.len()..];
            self.len += part.len();
            if self.len > MAX_HEAD_LEN {
                return Err(BadHead::Endless);
            }
            self.line.extend_from_slice(&part[..part.len().min(MAX_LINE_LEN - self.line.len())]);
            // Another protocol may never send a line break, so its first bytes must be enough.
            if self.head.is_none() && !may_be_status_line(&self.line) {
                return Err(BadHead::NotHttp);
            }
            if part.ends_with(b"\n")
                && let Some(head) = self.end_line()?
            {
                return Ok(Some(head));
            }
        }
        Ok(None)
    }

    /// Returns the head if this line ended it, unless it was an interim reply.
    fn end_line(&mut self) -> Result<Option<Head>, BadHead> {
        let mut ended = None;
        match (&mut self.head, matches!(&self.line[..], b"\n" | b"\r\n")) {
            (None, true) => {}
            (None, false) => self.head = Some(Head::begin(&self.line).ok_or(BadHead::NotHttp)?),
            (Some(head), false) => head.add(&self.line),
            (Some(_), true) => ended = self.head.take(),
        }
        self.line.clear();
        Ok(ended.filter(|head| !head.status.is_informational() || head.is_upgrade()))
    }
}

fn may_be_status_line(start: &[u8]) -> bool {
    start.trim_ascii().iter().zip(PROTOCOL).all(|(got, wanted)| got.eq_ignore_ascii_case(wanted))
}

impl Head {
    fn begin(status_line: &[u8]) -> Option<Self> {
        let mut words = status_line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let version = words.next()?.get(PROTOCOL.len()..)?;
        let status = StatusCode::from_bytes(words.next()?).ok()?;
        Some(Self { status, is_http_1_1: version == b"1.1", ..Self::default() })
    }

    /// Lines that are not headers, and those that continue a folded one, are ignored.
    fn add(&mut self, line: &[u8]) {
        let Some(colon) = line.iter().position(|&byte| byte == b':') else { return };
        let (name, value) = (line[..colon].trim_ascii_end(), line[colon + 1..].trim_ascii());
        let is_name = !name.is_empty() && name.iter().all(u8::is_ascii_graphic);
        if is_name && self.kept.len() + line.len() <= KEPT_HEADERS_LEN {
            self.kept.reserve(line.len().max(128));
            self.kept.extend(name.iter().map(u8::to_ascii_lowercase));
            [b":", value, b"\n"].into_iter().for_each(|part| self.kept.extend_from_slice(part));
        }
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted.as_bytes());
        let items = || value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        if is("content-length") {
            for length in items().map(parse_length) {
                self.is_length_unknown |= length.is_none()
                    || self.content_length.is_some_and(|known| Some(known) != length);
                self.content_length = length;
            }
        } else if is("transfer-encoding") {
            self.is_chunked = items().next_back().map(|last| last.eq_ignore_ascii_case(b"chunked"));
        } else if is("connection") {
            self.asks_to_close |= items().any(|item| item.eq_ignore_ascii_case(b"close"));
            self.asks_to_keep_alive |= items().any(|item| item.eq_ignore_ascii_case(b"keep-alive"));
        } else if is("location") {
            self.location.get_or_insert_with(|| value.into());
        } else if is("retry-after") {
            self.retry_after.get_or_insert_with(|| value.into());
        }
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub fn body(&self) -> BodyLength {
        let has_none = matches!(self.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
        match self.is_chunked {
            _ if has_none || self.is_upgrade() => BodyLength::Exactly(0),
            Some(true) => BodyLength::Chunked,
            _ if self.is_length_unknown => BodyLength::Exactly(0),
            _ => self.content_length.map_or(BodyLength::UntilClosed, BodyLength::Exactly),
        }
    }

    /// If there is any doubt about where the body ends, the connection is not used again.
    pub fn keeps_alive(&self) -> bool {
        let is_in_doubt =
            self.is_length_unknown || (self.is_chunked.is_some() && self.content_length.is_some());
        (self.is_http_1_1 || self.asks_to_keep_alive)
            && !(is_in_doubt || self.asks_to_close || self.is_upgrade())
    }

    pub fn into_reply(self, body: Bytes) -> Reply {
        let text = |value: Vec<u8>| Some(HeaderValue::try_from(value).ok()?.to_str().ok()?.into());
        Reply {
            status: self.status.as_u16(),
            body,
            retry_after: self.retry_after.and_then(text),
            location: self.location.and_then(text),
            headers: self.kept.into(),
        }
    }

    fn is_upgrade(&self) -> bool {
        self.status == StatusCode::SWITCHING_PROTOCOLS
    }
}

fn parse_length(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse::<i64>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds the reply in pieces of `size`, and describes its head and what follows it.
    fn parsed(reply: &[u8], size: usize) -> Result<Option<String>, BadHead> {
        let (mut parser, mut pieces) = (HeadParser::default(), reply.chunks(size));
        while let Some(mut piece) = pieces.next() {
            if let Some(head) = parser.feed(&mut piece)? {
                let rest =
                    String::from_iter(piece.iter().chain(pieces.flatten()).map(|&it| it as char));
                let (body, reuse) =
                    (head.body(), if head.keeps_alive() { "keep" } else { "close" });
                let Reply { status, retry_after, .. } = head.into_reply(Bytes::new());
                let wait = retry_after.unwrap_or_default();
                return Ok(Some(format!("{status} {body:?} {reuse} [{wait}] {rest}")));
            }
        }
        Ok(None)
    }

    #[test]
    fn a_head_is_read_in_the_same_way_however_it_is_split() {
        for (reply, expected) in [
            (
                "HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 2, 2\r\n\r\nok",
                "200 Exactly(2) keep [] ok",
            ),
            (
                "\r\nHTTP/1.1 103 Hints\r\nContent-Length: 9\r\n\r\nHTTP/1.1 429\nRetry-After : 7\n\n",
                "429 UntilClosed keep [7] ",
            ),
            (
                "HTTP/1.1 200 OK\r\nA: b\r\n Content-Length: 5\r\nContent-Length: 0\r\n\r\n",
                "200 Exactly(0) keep [] ",
            ),
            (
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
                "200 Exactly(0) close [] ok",
            ),
            (
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
                "200 Chunked close [] ",
            ),
            ("HTTP/1.1 304\r\nContent-Length: 9\r\n\r\n", "304 Exactly(0) keep [] "),
            ("HTTP/1.1 101\r\nRetry-After: \x01\r\n\r\n", "101 Exactly(0) close [] "),
            ("HTTP/1.0 204 None\r\n\r\n", "204 Exactly(0) close [] "),
            ("HTTP/1.0 204 None\r\nConnection: Keep-Alive\r\n\r\n", "204 Exactly(0) keep [] "),
        ] {
            for size in 1..=reply.len() {
                assert_eq!(parsed(reply.as_bytes(), size), Ok(Some(expected.into())), "{reply}");
            }
        }
    }

    #[test]
    fn what_is_not_a_whole_head_gives_no_result() {
        for reply in ["\x15\x03\x03", "HTTP/1.1 20 OK\r\n", "HTTP/1.1 2000\r\n", "HTTP\r\n"] {
            assert_eq!(parsed(reply.as_bytes(), 1), Err(BadHead::NotHttp), "{reply}");
        }
        assert_eq!(parsed(b"HTTP/1.1 200 OK\r\nA: b\r\n", 1), Ok(None));
        let endless = [&b"HTTP/1.1 200 OK\r\nA: "[..], &vec![b'x'; MAX_HEAD_LEN]].concat();
        assert_eq!(parsed(&endless, 4096), Err(BadHead::Endless));
    }
}
