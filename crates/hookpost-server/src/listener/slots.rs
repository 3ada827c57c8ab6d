//! Limits the number of a listener's connections, and how long each may keep the server waiting.
//!
//! When all slots are taken, a new connection evicts the one that the server has been waiting for
//! the longest. Idle and slow clients therefore can't block the others.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

/// This is longer than a load balancer's usual 60 s, so that the load balancer closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection is not evicted until it has waited this long, because its request is probably about
/// to arrive.
const MIN_WAIT_BEFORE_EVICTION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The server is waiting for the client to read a response or to start a request.
    Idle,
    /// The client is sending a TLS handshake, a request's head, or a body that was rejected.
    Receiving,
    /// A request is being handled. Reading its body has a separate timeout.
    Handling,
}

/// A connection's current stage, and the time at which it entered that stage.
pub struct Activity(Mutex<(Stage, Instant)>);

impl Activity {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new((Stage::Idle, Instant::now()))))
    }

    pub fn enter(&self, stage: Stage, now: Instant) {
        *self.lock() = (stage, now);
    }

    fn lock(&self) -> MutexGuard<'_, (Stage, Instant)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A fixed number of slots, each of which is taken by one connection.
pub struct Slots {
    capacity: usize,
    taken: Vec<(Arc<Activity>, AbortHandle)>,
}

impl Slots {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, taken: Vec::new() }
    }

    pub fn take(&mut self, activity: Arc<Activity>, connection: AbortHandle) {
        self.taken.push((activity, connection));
    }

    /// Returns whether a slot is free, after evicting an idle or slow connection if necessary.
    pub fn make_room(&mut self) -> bool {
        self.evict_if_full(|stage, waited| {
            stage != Stage::Handling && waited >= MIN_WAIT_BEFORE_EVICTION
        })
    }

    /// Frees a slot if none is free, even if that evicts a connection that is handling a request.
    pub fn force_room(&mut self) {
        self.evict_if_full(|_, _| true);
    }

    /// Closes the connections that have exceeded the timeout of their stage.
    pub fn close_overdue(&mut self) {
        self.taken.retain(|(activity, connection)| {
            let (stage, since) = *activity.lock();
            let limit = match stage {
                Stage::Idle => IDLE_TIMEOUT,
                Stage::Receiving => HEAD_TIMEOUT,
                Stage::Handling => Duration::MAX,
            };
            if since.elapsed() > limit {
                connection.abort();
            }
            !connection.is_finished()
        });
    }

    fn evict_if_full(&mut self, can_evict: impl Fn(Stage, Duration) -> bool) -> bool {
        if self.taken.len() >= self.capacity {
            self.taken.retain(|(_, connection)| !connection.is_finished());
        }
        if self.taken.len() < self.capacity {
            return true;
        }
        let now = Instant::now();
        let states = self.taken.iter().map(|(activity, _)| *activity.lock()).enumerate();
        let longest = states
            .filter(|(_, (stage, since))| can_evict(*stage, now.duration_since(*since)))
            .min_by_key(|(_, (_, since))| *since);
        longest.map(|(index, _)| self.taken.swap_remove(index).1.abort()).is_some()
    }
}

/// A stream that records when the first byte of a request arrives, which hyper does not report.
pub struct TrackedStream {
    pub stream: TcpStream,
    pub activity: Arc<Activity>,
}

impl AsyncRead for TrackedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        std::task::ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        let mut state = self.activity.lock();
        if state.0 == Stage::Idle {
            *state = (Stage::Receiving, Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for TrackedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, parts)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// A socket has nothing to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
