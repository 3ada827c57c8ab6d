//! Reads a request's body, within a limit on size and on time.

use crate::error::{Code, Error, Result};
use crate::service::publish::PublishLimits;
use axum::body::{Body, HttpBody};
use bytes::Bytes;
use bytesize::ByteSize;
use http_body_util::BodyExt;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// The first step is free, so large bodies can't shut out the usual ones.
const BUDGET_STEP: usize = 32 << 10;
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

/// Bounds the memory of all the large bodies that are being read or handled at once.
pub struct Budget(Semaphore);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Semaphore::new(bytes))
    }
}

pub async fn read(body: Body, limit: Limit) -> Result<Bytes> {
    read_within(body, limit, None).await.map(|(bytes, _)| bytes)
}

/// A body that declares a length past the limit is refused before any of it is read. It draws on
/// the budget as it arrives, so merely declaring a length takes nothing from others.
pub async fn read_within(
    mut body: Body,
    limit: Limit,
    budget: Option<&Budget>,
) -> Result<(Bytes, Vec<SemaphorePermit<'_>>)> {
    if body.size_hint().lower() > limit.bytes as u64 {
        return Err(limit.exceeded());
    }
    let reading = async {
        let (mut bytes, mut drawn) = (Vec::new(), Vec::new());
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| {
                Code::MalformedBody.because("the body broke off before its end; send it again")
            })?;
            let Ok(data) = frame.into_data() else { continue };
            let len = bytes.len() + data.len();
            if len > limit.bytes {
                return Err(limit.exceeded());
            }
            while let Some(Budget(budget)) =
                budget.filter(|_| len > (drawn.len() + 1) * BUDGET_STEP)
            {
                drawn.push(budget.try_acquire_many(BUDGET_STEP as u32).map_err(|_| overloaded())?);
            }
            bytes.extend_from_slice(&data);
        }
        Ok((bytes.into(), drawn))
    };
    let late =
        |_| Code::SlowBody.because(format!("the body took more than {READ_TIMEOUT:?} to arrive"));
    tokio::time::timeout(READ_TIMEOUT, reading).await.map_err(late)?
}

fn overloaded() -> Error {
    Error {
        code: Code::Overloaded,
        ..Error::unavailable("too many large requests are under way; try again shortly")
    }
}
