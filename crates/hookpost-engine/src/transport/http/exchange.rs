//! One request and its reply, on one connection.

use super::reply_head::BadHead;
use super::stream::{Progress, ReceiverStream, Socket};
use super::tls;
use bytes::Bytes;
use hookpost_core::delivery::{AttemptError, ErrorKind, KEPT_REPLY_LEN};
use hookpost_core::response::Reply;
use http::header::{LOCATION, RETRY_AFTER};
use http::{HeaderName, Request};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use std::error::Error;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const MAX_BUFFER_LEN: usize = 128 << 10;

/// An HTTP/1.1 connection with no task of its own. The attempt that uses it drives it, so nothing
/// is left running when an attempt ends or is cancelled.
pub struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Driver,
    progress: Arc<Progress>,
}

/// hyper's side of the connection, which does the I/O. It is empty once the connection has closed.
struct Driver(Option<Box<http1::Connection<TokioIo<ReceiverStream>, Full<Bytes>>>>);

/// Why an exchange produced no reply.
pub enum Failure {
    /// The connection closed before any byte of a reply, which happens when the receiver closes an
    /// idle connection just as it is reused.
    ClosedWithoutReply(AttemptError),
    Other(AttemptError),
}

impl Connection {
    pub async fn over(socket: impl Socket, title_case: bool) -> Result<Self, AttemptError> {
        let progress = Arc::new(Progress::default());
        let stream = ReceiverStream::new(socket, progress.clone());
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(title_case)
            .max_buf_size(MAX_BUFFER_LEN)
            .handshake(TokioIo::new(stream))
            .await
            .map_err(|error| explain(&error))?;
        Ok(Self { sender, driver: Driver(Some(Box::new(driver))), progress })
    }

    /// Sends the request and reads the reply. The connection is returned too if it can be reused.
    pub async fn exchange(
        mut self,
        request: Request<Bytes>,
        read_timeout: Duration,
    ) -> Result<(Reply, Option<Self>), Failure> {
        let deadline = Instant::now() + read_timeout;
        // Anything that arrived while the connection was idle is not a reply to this request.
        self.driver.run(async {}).await;
        self.progress.expect_reply();

        let sending = self.sender.send_request(request.map(Full::new));
        let response = match timeout_at(deadline, self.driver.run(sending)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) if self.progress.has_reply_begun() => {
                return Err(Failure::Other(explain(&error)));
            }
            Ok(Err(error)) => return Err(Failure::ClosedWithoutReply(explain(&error))),
            Err(_) => {
                let message = format!(
                    "the receiver gave no answer within {read_timeout:?}; it should answer first, and do its work afterwards"
                );
                return Err(Failure::Other(AttemptError::new(ErrorKind::ReadTimeout, message)));
            }
        };

        // The status decides the attempt, even if the body is cut short or times out.
        let (head, body) = response.into_parts();
        let mut kept = Vec::new();
        let whole = timeout_at(deadline, self.driver.run(read_body_start(body, &mut kept))).await
            == Ok(true);
        let header = |name: HeaderName| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        let reply = Reply {
            status: head.status.as_u16(),
            body: kept.into(),
            retry_after: header(RETRY_AFTER),
            location: header(LOCATION),
        };
        // A receiver may answer first and read afterwards. It won't be sent this event again, so
        // it must get the rest of it.
        if reply.is_success() && self.progress.is_writing() {
            let _ = timeout_at(deadline, self.driver.finish_writing(&self.progress)).await;
        }
        let is_sent = !self.progress.is_writing() && !self.progress.has_write_failed();
        let reusable = whole && is_sent && self.driver.0.is_some() && self.sender.is_ready();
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

    async fn finish_writing(&mut self, progress: &Progress) {
        std::future::poll_fn(|context| {
            self.0.take_if(|connection| Pin::new(connection).poll(context).is_ready());
            if self.0.is_some() && progress.is_writing() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await
    }
}

/// Appends the start of the body to `kept`, and returns whether that was the whole body.
async fn read_body_start(mut body: Incoming, kept: &mut Vec<u8>) -> bool {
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
        Some(cause) if cause.get_ref().is_some_and(|inner| inner.is::<BadHead>()) => {
            cause.to_string()
        }
        Some(cause) => format!("the connection broke before the receiver had answered ({cause})"),
        None => "the receiver closed the connection before it had answered".into(),
    };
    AttemptError::new(ErrorKind::Protocol, message)
}
