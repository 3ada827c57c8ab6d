//! One request and its reply, on one connection.

use super::tls;
use bytes::Bytes;
use hookpost_core::delivery::{AttemptError, ErrorKind, KEPT_REPLY_LEN, Reply};
use http::header::{LOCATION, RETRY_AFTER};
use http::{HeaderName, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use std::error::Error;
use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, timeout_at};

const MAX_REPLY_HEAD_LEN: usize = 128 << 10;

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Transport for T {}

/// It has no task of its own. The attempt that uses it drives it, so an attempt that ends, for
/// whatever reason, leaves nothing running.
pub struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Driver,
    heard: Arc<AtomicBool>,
}

/// Empty once the connection has ended.
struct Driver(Option<Box<http1::Connection<TokioIo<Listening>, Full<Bytes>>>>);

pub enum Failure {
    /// No byte of a reply came, as when an idle connection is closed just as it is reused.
    ClosedInSilence(AttemptError),
    Other(AttemptError),
}

impl Connection {
    pub async fn over(transport: impl Transport, title_case: bool) -> Result<Self, AttemptError> {
        let heard = Arc::new(AtomicBool::new(false));
        let stream = Listening { transport: Box::new(transport), heard: heard.clone() };
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(title_case)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .max_buf_size(MAX_REPLY_HEAD_LEN)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| explain(&error))?;
        Ok(Self { sender, driver: Driver(Some(Box::new(driver))), heard })
    }

    /// Gives the connection back with the reply if it can serve another request.
    pub async fn exchange(
        mut self,
        request: Request<Bytes>,
        read_timeout: Duration,
    ) -> Result<(Reply, Option<Self>), Failure> {
        let deadline = Instant::now() + read_timeout;
        // Reads what came while it was idle, such as a goodbye, which is no reply to this request.
        self.driver.run(async {}).await;
        self.heard.store(false, Relaxed);

        let sending = self.sender.send_request(request.map(Full::new));
        let response = match timeout_at(deadline, self.driver.run(sending)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if self.heard.load(Relaxed) => {
                return Err(Failure::Other(explain(&error)));
            }
            Ok(Err(error)) => return Err(Failure::ClosedInSilence(explain(&error))),
            Err(_) => {
                let message = format!(
                    "the receiver gave no answer within {read_timeout:?}; it should answer first, and do its work afterwards"
                );
                return Err(Failure::Other(AttemptError::new(ErrorKind::ReadTimeout, message)));
            }
        };

        // The result stands from here on, whatever becomes of the body.
        let (head, body) = response.into_parts();
        let mut kept = Vec::new();
        let whole =
            timeout_at(deadline, self.driver.run(keep_start(body, &mut kept))).await == Ok(true);
        let header = |name: HeaderName| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        let reply = Reply {
            status: head.status.as_u16(),
            body: kept.into(),
            retry_after: header(RETRY_AFTER),
            location: header(LOCATION),
        };
        let reusable = whole && self.driver.0.is_some() && self.sender.is_ready();
        Ok((reply, reusable.then_some(self)))
    }
}

impl Driver {
    async fn run<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            // Its failure reaches `work` too, so the result here is not needed.
            self.0.take_if(|connection| Pin::new(connection).poll(context).is_ready());
            work.as_mut().poll(context)
        })
        .await
    }
}

/// Says whether the body was read to its end.
async fn keep_start(mut body: Incoming, kept: &mut Vec<u8>) -> bool {
    while let Some(frame) = body.frame().await {
        let Ok(frame) = frame else { return false };
        let data = frame.data_ref().map_or(&[][..], |data| data);
        kept.extend(data.iter().take(KEPT_REPLY_LEN - kept.len()));
        if kept.len() == KEPT_REPLY_LEN {
            return false;
        }
    }
    true
}

fn explain(error: &hyper::Error) -> AttemptError {
    let io_error = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    let message = match io_error {
        Some(cause) if tls::is_cause_of(cause) => return tls::explain(cause),
        Some(cause) => format!("the connection broke before the receiver had answered ({cause})"),
        None if error.is_parse() => {
            format!("the reply is not valid HTTP/1.1 ({error}); check the URL's scheme and port")
        }
        None => "the receiver closed the connection before it had answered".into(),
    };
    AttemptError::new(ErrorKind::Protocol, message)
}

/// Notes whether anything has been read, which hyper's errors don't tell.
struct Listening {
    transport: Box<dyn Transport>,
    heard: Arc<AtomicBool>,
}

impl AsyncRead for Listening {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        let polled = Pin::new(&mut self.transport).poll_read(cx, buf);
        if buf.filled().len() > before {
            self.heard.store(true, Relaxed);
        }
        polled
    }
}

impl AsyncWrite for Listening {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.transport).poll_write(cx, buf)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.transport).poll_write_vectored(cx, bufs)
    }

    fn is_write_vectored(&self) -> bool {
        self.transport.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.transport).poll_shutdown(cx)
    }
}
