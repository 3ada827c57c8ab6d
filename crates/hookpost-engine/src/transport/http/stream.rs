//! The stream that hyper reads and writes. It makes sure that a reply is read even if writing the
//! request failed, and it tracks how far the exchange got, which hyper's errors don't say.

use super::reply_head::HeadFilter;
use bytes::Bytes;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A TCP or TLS stream.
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
    /// Marks the next byte that is read as the start of a reply.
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

/// A socket to a receiver, as hyper sees it.
pub struct ReceiverStream {
    socket: Box<dyn Socket>,
    progress: Arc<Progress>,
    has_request_begun: bool,
    /// Present while the head of a reply is arriving.
    filter: Option<HeadFilter>,
    /// The filter's output that hyper has not read yet.
    filtered: Bytes,
}

impl ReceiverStream {
    pub fn new(socket: impl Socket, progress: Arc<Progress>) -> Self {
        Self {
            socket: Box::new(socket),
            progress,
            has_request_begun: false,
            filter: None,
            filtered: Bytes::new(),
        }
    }

    /// A receiver may answer and close before it has read the request, which makes the next write
    /// fail. hyper would give up with the answer unread, so a failed write and all later ones
    /// return `discarded` instead. If there is no answer, the read reports the broken connection.
    fn write_or_discard<T>(
        &mut self,
        discarded: T,
        write: impl FnOnce(Pin<&mut Box<dyn Socket>>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if !self.progress.has_write_failed() {
            match ready!(write(Pin::new(&mut self.socket))) {
                Ok(written) => return Poll::Ready(Ok(written)),
                Err(_) => self.progress.has_write_failed.store(true, Relaxed),
            }
        }
        Poll::Ready(Ok(discarded))
    }

    fn note_write(&mut self, cx: &Context<'_>) {
        self.progress.is_writing.store(true, Relaxed);
        if !std::mem::replace(&mut self.has_request_begun, true) {
            // `poll_read` registered no waker while it waited for the request to begin.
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
            ready!(Pin::new(&mut self.socket).poll_read(cx, buf))?;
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
        self.write_or_discard(buf.len(), |socket| socket.poll_write(cx, buf))
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.note_write(cx);
        let len = bufs.iter().map(|buf| buf.len()).sum();
        self.write_or_discard(len, |socket| socket.poll_write_vectored(cx, bufs))
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    /// hyper flushes once its buffer is empty, and its buffer contained the whole request.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = ready!(self.write_or_discard((), |socket| socket.poll_flush(cx)));
        self.progress.is_writing.store(false, Relaxed);
        Poll::Ready(flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.write_or_discard((), |socket| socket.poll_shutdown(cx))
    }
}
