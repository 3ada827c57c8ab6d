//! Reads a request's body, within a limit on size, on time and on memory.

use super::budget::{Allowance, Sender};
use axum::body::{Body, HttpBody};
use bytes::Bytes;
use bytesize::ByteSize;
use hookpost_core::ids::{SourceKey, TenantKey};
use hookpost_service::compression::Compression;
use hookpost_service::error::{Code, Error, Result};
use hookpost_service::limits::RequestLimits;
use http_body_util::BodyExt;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// A body gets the shorter time, and more for what has arrived of it, up to the longer.
const SHORTEST_READ_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_READ_TIMEOUT: Duration = Duration::from_secs(60);
const BYTES_THAT_EARN_A_SECOND: usize = 16 << 10;
const MIN_CONSOLE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: usize,
    code: Code,
    /// What it is a limit on, and what to do about it.
    wording: (&'static str, &'static str),
    sender: Sender,
    memory_bytes: usize,
}

impl Limit {
    pub fn event(limits: &RequestLimits, tenant: TenantKey) -> Self {
        let wording = ("an event", "send less, or raise --max-event-size");
        Self {
            bytes: limits.event_bytes,
            code: Code::EventTooLarge,
            wording,
            ..Self::of(limits, Sender::Publisher(tenant))
        }
    }

    pub fn batch(limits: &RequestLimits, tenant: TenantKey) -> Self {
        let wording = ("a batch", "split it, or raise --max-batch-size");
        Self {
            bytes: limits.batch_bytes,
            code: Code::BatchTooLarge,
            wording,
            ..Self::of(limits, Sender::Publisher(tenant))
        }
    }

    pub fn inbound(limits: &RequestLimits, source: SourceKey) -> Self {
        let wording = ("an inbound request", "send less, or raise --max-inbound-size");
        Self {
            bytes: limits.inbound_bytes,
            code: Code::InboundTooLarge,
            wording,
            ..Self::of(limits, Sender::Source(source))
        }
    }

    pub fn console(limits: &RequestLimits) -> Self {
        Self::of(limits, Sender::Anyone)
    }

    /// Has room for a test event.
    fn of(limits: &RequestLimits, sender: Sender) -> Self {
        let bytes = limits.event_bytes.max(MIN_CONSOLE_BYTES);
        Self {
            bytes,
            code: Code::RequestTooLarge,
            wording: ("a request", "send less"),
            sender,
            memory_bytes: limits.memory_bytes,
        }
    }

    pub fn exceeded(self) -> Error {
        let (size, (what, remedy)) = (ByteSize(self.bytes as u64), self.wording);
        self.code.error(format!("{what} may be at most {size} ({} bytes); {remedy}", self.bytes))
    }
}

/// It counts against the budget for as long as any of it is in use.
struct Charged {
    bytes: Vec<u8>,
    allowance: Allowance,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Charged {
    fn new(limit: Limit) -> Self {
        Self { bytes: Vec::new(), allowance: Allowance::new(limit.sender, limit.memory_bytes) }
    }

    fn finish(self) -> Bytes {
        if self.allowance.is_free() { self.bytes.into() } else { Bytes::from_owner(self) }
    }

    /// Its room doubles, but never past the length that the body can come to.
    fn add(&mut self, data: &[u8], longest: usize) -> Result<()> {
        let len = self.bytes.len() + data.len();
        if len > self.bytes.capacity() {
            let capacity = len.max(longest.min(2 * self.bytes.capacity()));
            self.allowance.grow_to(capacity)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }
}

/// A body that declares a length past the limit is refused before any of it is read.
pub async fn read(mut body: Body, limit: Limit) -> Result<Bytes> {
    let declared = body.size_hint();
    if declared.lower() > limit.bytes as u64 {
        return Err(limit.exceeded());
    }
    let longest = declared.exact().map_or(limit.bytes, |len| len as usize);
    let (began, mut read) = (Instant::now(), Charged::new(limit));
    loop {
        let earned = Duration::from_secs((read.bytes.len() / BYTES_THAT_EARN_A_SECOND) as u64);
        let timeout = LONGEST_READ_TIMEOUT.min(SHORTEST_READ_TIMEOUT + earned);
        let late =
            |_| Code::SlowBody.error(format!("the body took more than {timeout:?} to arrive"));
        let Some(frame) = timeout_at(began + timeout, body.frame()).await.map_err(late)? else {
            return Ok(read.finish());
        };
        let frame = frame.map_err(|_| {
            Code::MalformedBody.error("the body broke off before its end; send it again")
        })?;
        let Ok(data) = frame.into_data() else { continue };
        if read.bytes.len() + data.len() > limit.bytes {
            return Err(limit.exceeded());
        }
        read.add(&data, longest)?;
    }
}

/// The result counts against the same limits as a body that was sent uncompressed. There is none
/// if the body is not compressed in that way.
pub fn decompress(
    compression: Compression,
    compressed: &[u8],
    limit: Limit,
) -> Result<Option<Bytes>> {
    let (mut reader, mut read) = (compression.reader(compressed), Charged::new(limit));
    let mut buffer = [0; 16 << 10];
    loop {
        let len = match reader.read(&mut buffer) {
            Ok(0) => return Ok(Some(read.finish())),
            Ok(len) => len,
            Err(_) => return Ok(None),
        };
        if read.bytes.len() + len > limit.bytes {
            let error = limit.exceeded();
            return Err(Error { message: format!("once decompressed, {error}"), ..error });
        }
        read.add(&buffer[..len], limit.bytes)?;
    }
}
