//! Reduces the head of a reply to what an attempt needs, before hyper parses it.
//!
//! The status decides an attempt, so a reply must not fail for anything else in its head. hyper
//! rejects more than 100 headers, a head that outgrows its buffer, and a length that it can't make
//! sense of. This reads a head one line at a time, in constant memory, and passes hyper a short one
//! that it accepts.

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
pub struct HeadFilter {
    len: usize,
    line: Vec<u8>,
    /// Absent until a status line has been read.
    head: Option<Head>,
}

#[derive(Default)]
struct Head {
    status: u16,
    is_http_1_1: bool,
    content_length: Option<u64>,
    transfer_encoding: Option<Vec<u8>>,
    /// The headers contradict each other, so nobody can tell where the body ends.
    is_length_unknown: bool,
    asks_to_close: bool,
    asks_to_keep_alive: bool,
    location: Option<Vec<u8>>,
    retry_after: Option<Vec<u8>>,
}

impl HeadFilter {
    /// Takes the next bytes from the receiver. Once the head is complete, it returns the reduced
    /// head, followed by whatever of `bytes` came after it.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Option<Vec<u8>>, BadHead> {
        while let Some(part) = bytes.split_inclusive(|&byte| byte == b'\n').next() {
            bytes = &bytes[part.len()..];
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
                return Ok(Some([&head.reduced(), bytes].concat()));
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
        Ok(ended.filter(|head| head.status >= 200 || head.status == 101))
    }
}

fn may_be_status_line(start: &[u8]) -> bool {
    start.trim_ascii().iter().zip(PROTOCOL).all(|(got, wanted)| got.eq_ignore_ascii_case(wanted))
}

impl Head {
    fn begin(status_line: &[u8]) -> Option<Self> {
        let mut words = status_line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let version = words.next()?.get(PROTOCOL.len()..)?;
        let status = http::StatusCode::from_bytes(words.next()?).ok()?.as_u16();
        Some(Self { status, is_http_1_1: version == b"1.1", ..Self::default() })
    }

    /// Lines that are not headers, and those that continue a folded one, are ignored.
    fn add(&mut self, line: &[u8]) {
        let Some(colon) = line.iter().position(|&byte| byte == b':') else { return };
        let (name, value) = (line[..colon].trim_ascii_end(), line[colon + 1..].trim_ascii());
        let is = |wanted: &str| name.eq_ignore_ascii_case(wanted.as_bytes());
        let items = || value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
        if is("content-length") {
            for length in items().map(parse_length) {
                self.is_length_unknown |= length.is_none()
                    || self.content_length.is_some_and(|known| Some(known) != length);
                self.content_length = length;
            }
        } else if is("transfer-encoding") {
            self.transfer_encoding = items().next_back().map(Into::into);
        } else if is("connection") {
            self.asks_to_close |= items().any(|item| item.eq_ignore_ascii_case(b"close"));
            self.asks_to_keep_alive |= items().any(|item| item.eq_ignore_ascii_case(b"keep-alive"));
        } else if is("location") {
            self.location.get_or_insert_with(|| value.into());
        } else if is("retry-after") {
            self.retry_after.get_or_insert_with(|| value.into());
        }
    }

    /// If there is any doubt about where the body ends, the connection is not used again.
    fn reduced(&self) -> Vec<u8> {
        let mut head = format!("HTTP/1.1 {} \r\n", self.status).into_bytes();
        let mut add = |name: &str, value: &[u8]| {
            if http::HeaderValue::from_bytes(value).is_ok() {
                [name.as_bytes(), b": ", value, b"\r\n"]
                    .into_iter()
                    .for_each(|part| head.extend_from_slice(part));
            }
        };
        match (&self.transfer_encoding, self.content_length) {
            (Some(coding), _) if coding.eq_ignore_ascii_case(b"chunked") => {
                add("transfer-encoding", coding)
            }
            _ if self.is_length_unknown => add("content-length", b"0"),
            (_, Some(length)) => add("content-length", length.to_string().as_bytes()),
            (_, None) => {}
        }
        let is_in_doubt = self.is_length_unknown
            || (self.transfer_encoding.is_some() && self.content_length.is_some());
        if is_in_doubt || self.asks_to_close || !(self.is_http_1_1 || self.asks_to_keep_alive) {
            add("connection", b"close");
        }
        self.location.iter().for_each(|value| add("location", value));
        self.retry_after.iter().for_each(|value| add("retry-after", value));
        head.extend_from_slice(b"\r\n");
        head
    }
}

/// hyper keeps the highest values of a `u64` for its own use, so the limit is that of an `i64`.
fn parse_length(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok()?.parse::<i64>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds the reply in pieces of `size`, and returns all that hyper would read.
    fn filtered(reply: &[u8], size: usize) -> Result<Option<String>, BadHead> {
        let (mut filter, mut pieces) = (HeadFilter::default(), reply.chunks(size));
        while let Some(piece) = pieces.next() {
            if let Some(mut bytes) = filter.feed(piece)? {
                bytes.extend(pieces.flatten());
                return Ok(Some(String::from_utf8(bytes).unwrap()));
            }
        }
        Ok(None)
    }

    #[test]
    fn a_head_is_reduced_in_the_same_way_however_it_is_split() {
        for (reply, expected) in [
            (
                "HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 2, 2\r\n\r\nok",
                "HTTP/1.1 200 \r\ncontent-length: 2\r\n\r\nok",
            ),
            (
                "\r\nHTTP/1.1 103 Hints\r\nContent-Length: 9\r\n\r\nHTTP/1.1 429\nRetry-After : 7\n\n",
                "HTTP/1.1 429 \r\nretry-after: 7\r\n\r\n",
            ),
            (
                "HTTP/1.1 200 OK\r\nA: b\r\n Content-Length: 5\r\nContent-Length: 0\r\n\r\n",
                "HTTP/1.1 200 \r\ncontent-length: 0\r\n\r\n",
            ),
            (
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
                "HTTP/1.1 200 \r\ncontent-length: 0\r\nconnection: close\r\n\r\nok",
            ),
            (
                "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, chunked\r\n\r\n",
                "HTTP/1.1 200 \r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n",
            ),
            ("HTTP/1.0 204 None\r\n\r\n", "HTTP/1.1 204 \r\nconnection: close\r\n\r\n"),
            ("HTTP/1.0 204 None\r\nConnection: Keep-Alive\r\n\r\n", "HTTP/1.1 204 \r\n\r\n"),
        ] {
            for size in 1..=reply.len() {
                assert_eq!(filtered(reply.as_bytes(), size), Ok(Some(expected.into())), "{reply}");
            }
        }
    }

    #[test]
    fn what_is_not_a_whole_head_gives_no_result() {
        for reply in ["\x15\x03\x03", "HTTP/1.1 20 OK\r\n", "HTTP/1.1 2000\r\n", "HTTP\r\n"] {
            assert_eq!(filtered(reply.as_bytes(), 1), Err(BadHead::NotHttp), "{reply}");
        }
        assert_eq!(filtered(b"HTTP/1.1 200 OK\r\nA: b\r\n", 1), Ok(None));
        let endless = [&b"HTTP/1.1 200 OK\r\nA: "[..], &vec![b'x'; MAX_HEAD_LEN]].concat();
        assert_eq!(filtered(&endless, 4096), Err(BadHead::Endless));
    }
}
