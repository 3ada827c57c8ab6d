//! Bounds a listener's connections, and how long each may keep the server waiting.
//!
//! When all places are taken, a newcomer gets that of the client who has been waited for the
//! longest. So idle and slow clients can't shut out the others.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

/// It outlasts a load balancer's usual 60 s, so that the balancer is the one to close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(75);
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that has been waited for less than this is likely to be just about to send.
const SAFE_FROM_EVICTION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The client is to read its answer, or to begin a request.
    Idle,
    /// It has begun a handshake or a request's head, or is sending a body that was refused.
    Sending,
    /// A request is being answered. Reading its body has a timeout of its own.
    Served,
}

/// What a connection is at, and since when.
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

pub struct Places {
    capacity: usize,
    taken: Vec<(Arc<Activity>, AbortHandle)>,
}

impl Places {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, taken: Vec::new() }
    }

    pub fn take(&mut self, activity: Arc<Activity>, connection: AbortHandle) {
        self.taken.push((activity, connection));
    }

    /// Says whether there is a place now.
    pub fn make_room(&mut self) -> bool {
        self.evict_if_full(|stage, waited| stage != Stage::Served && waited >= SAFE_FROM_EVICTION)
    }

    pub fn force_room(&mut self) {
        self.evict_if_full(|_, _| true);
    }

    pub fn close_overdue(&mut self) {
        self.taken.retain(|(activity, connection)| {
            let (stage, since) = *activity.lock();
            let limit = match stage {
                Stage::Idle => IDLE_TIMEOUT,
                Stage::Sending => HEAD_TIMEOUT,
                Stage::Served => Duration::MAX,
            };
            if since.elapsed() > limit {
                connection.abort();
            }
            !connection.is_finished()
        });
    }

    fn evict_if_full(&mut self, may_go: impl Fn(Stage, Duration) -> bool) -> bool {
        if self.taken.len() >= self.capacity {
            self.taken.retain(|(_, connection)| !connection.is_finished());
        }
        if self.taken.len() < self.capacity {
            return true;
        }
        let now = Instant::now();
        let states = self.taken.iter().map(|(activity, _)| *activity.lock()).enumerate();
        let longest = states
            .filter(|(_, (stage, since))| may_go(*stage, now.duration_since(*since)))
            .min_by_key(|(_, (_, since))| *since);
        longest.map(|(place, _)| self.taken.swap_remove(place).1.abort()).is_some()
    }
}

/// Notes the first byte of a request, which hyper doesn't tell of.
pub struct Watched {
    pub stream: TcpStream,
    pub activity: Arc<Activity>,
}

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        std::task::ready!(Pin::new(&mut self.stream).poll_read(cx, buf))?;
        let mut state = self.activity.lock();
        if state.0 == Stage::Idle {
            *state = (Stage::Sending, Instant::now());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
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
