//! Reads a request's body, within a limit on size and on time.

use crate::error::{Code, Error, Result};
use crate::service::publish::PublishLimits;
use axum::body::{Body, HttpBody};
use bytes::Bytes;
use bytesize::ByteSize;
use http_body_util::BodyExt;
use std::time::Duration;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const MIN_CONSOLE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Limit {
    pub bytes: usize,
    code: Code,
    /// What it is a limit on, and what to do about it.
    wording: (&'static str, &'static str),
}

impl Limit {
    pub fn event(limits: &PublishLimits) -> Self {
        let wording = ("an event", "send less, or raise --max-event-size");
        Self { bytes: limits.event_bytes, code: Code::EventTooLarge, wording }
    }

    pub fn batch(limits: &PublishLimits) -> Self {
        let wording = ("a batch", "split it, or raise --max-batch-size");
        Self { bytes: limits.batch_bytes, code: Code::BatchTooLarge, wording }
    }

    pub fn inbound(limits: &PublishLimits) -> Self {
        let wording = ("an inbound request", "send less, or raise --max-inbound-size");
        Self { bytes: limits.inbound_bytes, code: Code::InboundTooLarge, wording }
    }

    /// Has room for a test event.
    pub fn console(limits: &PublishLimits) -> Self {
        let bytes = limits.event_bytes.max(MIN_CONSOLE_BYTES);
        Self { bytes, code: Code::RequestTooLarge, wording: ("a request", "send less") }
    }

    pub fn exceeded(self) -> Error {
        let (size, (what, remedy)) = (ByteSize(self.bytes as u64), self.wording);
        self.code.because(format!("{what} may be at most {size} ({} bytes); {remedy}", self.bytes))
    }
}

pub async fn read(body: Body, limit: Limit) -> Result<Bytes> {
    read_while(body, limit, |_| Ok(())).await
}

/// A body that declares a length past the limit is refused before any of it is read. `may_grow_to`
/// is asked before each part is kept.
pub async fn read_while(
    mut body: Body,
    limit: Limit,
    mut may_grow_to: impl FnMut(usize) -> Result<()>,
) -> Result<Bytes> {
    if body.size_hint().lower() > limit.bytes as u64 {
        return Err(limit.exceeded());
    }
    let reading = async {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| {
                Code::MalformedBody.because("the body broke off before its end; send it again")
            })?;
            let Ok(data) = frame.into_data() else { continue };
            let len = bytes.len() + data.len();
            if len > limit.bytes {
                return Err(limit.exceeded());
            }
            may_grow_to(len)?;
            bytes.extend_from_slice(&data);
        }
        Ok(bytes.into())
    };
    let late =
        |_| Code::SlowBody.because(format!("the body took more than {READ_TIMEOUT:?} to arrive"));
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(late)?
}
