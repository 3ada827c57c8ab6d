//! The stream that hyper reads and writes. It makes sure that an answer which has arrived is read,
//! whatever became of the request, and it notes what hyper's errors don't tell.

use super::reply_head::HeadFilter;
use bytes::Bytes;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Socket for T {}

/// What has happened on a stream, for the attempt that drives it.
#[derive(Default)]
pub struct Progress {
    has_read: AtomicBool,
    is_writing: AtomicBool,
    has_write_failed: AtomicBool,
}

impl Progress {
    /// The next byte that is read begins a reply.
    pub fn expect_reply(&self) {
        self.has_read.store(false, Relaxed);
    }

    pub fn has_reply_begun(&self) -> bool {
        self.has_read.load(Relaxed)
    }

    /// Whether some of the request has not yet been handed to the operating system.
    pub fn is_writing(&self) -> bool {
        self.is_writing.load(Relaxed)
    }

    pub fn has_write_failed(&self) -> bool {
        self.has_write_failed.load(Relaxed)
    }
}

pub struct ReceiverStream {
    transport: Box<dyn Socket>,
    progress: Arc<Progress>,
    has_request_begun: bool,
    /// Present while the head of a reply is arriving.
    filter: Option<HeadFilter>,
    /// What the filter gave, and hyper has not read yet.
    filtered: Bytes,
}

impl ReceiverStream {
    pub fn new(transport: impl Socket, progress: Arc<Progress>) -> Self {
        Self {
            transport: Box::new(transport),
            progress,
            has_request_begun: false,
            filter: None,
            filtered: Bytes::new(),
        }
    }

    /// A receiver may answer and close before it has read the request, which makes the next write
    /// fail. hyper would give up with the answer unread, so a failed write and all after it give
    /// `discarded` instead. If there is no answer, the read reports the broken connection.
    fn write_or_discard<T>(
        &mut self,
        discarded: T,
        write: impl FnOnce(Pin<&mut Box<dyn Socket>>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if !self.progress.has_write_failed() {
            match ready!(write(Pin::new(&mut self.transport))) {
                Ok(written) => return Poll::Ready(Ok(written)),
                Err(_) => self.progress.has_write_failed.store(true, Relaxed),
            }
        }
        Poll::Ready(Ok(discarded))
    }

    fn note_write(&mut self, cx: &Context<'_>) {
        self.progress.is_writing.store(true, Relaxed);
        if !std::mem::replace(&mut self.has_request_begun, true) {
            // The read that was held back registered no waker.
            cx.waker().wake_by_ref();
        }
    }
}

impl AsyncRead for ReceiverStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // Some receivers answer as soon as they accept. hyper takes an answer that comes before
        // the request for an error, so it is left unread until then.
        if !self.has_request_begun {
            return Poll::Pending;
        }
        while self.filtered.is_empty() {
            let before = buf.filled().len();
            ready!(Pin::new(&mut self.transport).poll_read(cx, buf))?;
            let read = &buf.filled()[before..];
            if read.is_empty() {
                return Poll::Ready(Ok(()));
            }
            if !self.progress.has_read.swap(true, Relaxed) {
                self.filter = Some(HeadFilter::default());
            }
            let Some(filter) = &mut self.filter else { return Poll::Ready(Ok(())) };
            let fed = filter.feed(read);
            buf.set_filled(before);
            if let Some(filtered) = fed.map_err(io::Error::other)? {
                (self.filter, self.filtered) = (None, filtered.into());
            }
        }
        let len = self.filtered.len().min(buf.remaining());
        buf.put_slice(&self.filtered.split_to(len));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReceiverStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.note_write(cx);
        self.write_or_discard(buf.len(), |transport| transport.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.note_write(cx);
        let len = bufs.iter().map(|buf| buf.len()).sum();
        self.write_or_discard(len, |transport| transport.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.transport.is_write_vectored()
    }

    /// hyper calls this once it has written all that it holds, and it holds the whole request.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.write_or_discard((), |transport| transport.poll_flush(cx)));
        self.progress.is_writing.store(false, Relaxed);
        Poll::Ready(flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write_or_discard((), |transport| transport.poll_shutdown(cx))
    }
}
