//! Reads an HTTP request that was saved to a file. Errors name a line's number and never its text,
//! which may be someone's token.

use anyhow::{Context, ensure};
use encoding_rs::{Encoding, UTF_8};
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue};
use httparse::Status;
use std::borrow::Cow;

pub struct SavedRequest {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl SavedRequest {
    /// Takes a request line or none, header lines, an empty line and the body.
    pub fn parse(file: &[u8]) -> anyhow::Result<Self> {
        let file = without_byte_order_mark(file);
        let mut headers = HeaderMap::new();
        let mut head_len = 0;
        for (index, line) in file.split_inclusive(|&byte| byte == b'\n').enumerate() {
            head_len += line.len();
            match line.trim_ascii() {
                [] if !headers.is_empty() => break,
                [] => {}
                line if headers.is_empty() && is_request_line(line) => {}
                line => add_header(&mut headers, line).with_context(|| {
                    format!(
                        "line {} is not `Name: value`, nor the empty line before the body",
                        index + 1
                    )
                })?,
            }
        }
        ensure!(!headers.is_empty(), "it has no header lines that end in LF or CRLF");
        let body = unframed(&headers, &file[head_len..]);
        Ok(Self { headers, body })
    }

    /// The length that the headers state, if the body has another.
    pub fn contradicted_length(&self) -> Option<usize> {
        stated_length(&self.headers).filter(|&stated| stated != self.body.len())
    }
}

pub fn add_header(headers: &mut HeaderMap, line: &[u8]) -> Option<()> {
    let colon = line.iter().position(|&byte| byte == b':')?;
    let name = HeaderName::from_bytes(line[..colon].trim_ascii()).ok()?;
    let value = HeaderValue::from_bytes(line[colon + 1..].trim_ascii()).ok()?;
    headers.try_append(name, value).ok().map(drop)
}

fn without_byte_order_mark(file: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(file) {
        Some((encoding, len)) if encoding == UTF_8 => Cow::Borrowed(&file[len..]),
        Some((encoding, _)) => Cow::Owned(encoding.decode(file).0.into_owned().into_bytes()),
        None => Cow::Borrowed(file),
    }
}

/// Judged by the method alone, as tools print versions such as `HTTP/2`, or none.
fn is_request_line(line: &[u8]) -> bool {
    let method = line.split(|&byte| byte == b' ').next().unwrap_or_default();
    method.iter().all(u8::is_ascii_uppercase)
}

fn stated_length(headers: &HeaderMap) -> Option<usize> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

fn unframed(headers: &HeaderMap, rest: &[u8]) -> Vec<u8> {
    // Many tools keep this header though they save the body with its chunks already joined.
    if headers.contains_key(TRANSFER_ENCODING)
        && let Some(joined) = joined_chunks(rest)
    {
        return joined;
    }
    // Blank space past the stated length is an editor's. Any other excess, or a cut through a
    // CRLF, means that the body itself was changed, and the diagnosis needs all of it.
    match stated_length(headers).and_then(|len| rest.split_at_checked(len)) {
        Some((body, excess)) if excess.trim_ascii().is_empty() && !body.ends_with(b"\r") => body,
        _ => rest,
    }
    .to_vec()
}

fn joined_chunks(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let (size_line, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
        // An editor may have turned CRLF into LF, which the parser refuses.
        let size_line = [size_line.trim_ascii(), b"\r\n"].concat();
        let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&size_line) else {
            return None;
        };
        if size == 0 {
            return Some(body);
        }
        let (chunk, after) = after.split_at_checked(size.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        rest = after.strip_prefix(b"\r\n").or(after.strip_prefix(b"\n"))?;
    }
}
