//! Accepts connections, and ends them so that the client can read the last answer.

use super::proxies::TrustedProxies;
use super::slots::{Activity, Places, Stage, Watched};
use crate::metrics::{METRICS, RouteKind};
use crate::web::reply::ApiError;
use axum::Router;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hookpost_engine::metrics::GaugeGuard;
use hookpost_service::error::Overload;
use http::header::CONNECTION;
use http::{HeaderValue, Request};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

/// Also the largest head of a request.
const MAX_BUFFER: usize = 32 << 10;
/// How long requests under way get when the server stops. The slowest is a URL verification.
const GRACE: Duration = Duration::from_secs(21);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
const TIMEOUT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Answers up to this size are bounded by the number of connections alone.
const SMALL_ANSWER_BYTES: u64 = 64 << 10;
const LARGE_ANSWERS_BYTES: u32 = 64 << 20;
static LARGE_ANSWERS: Semaphore = Semaphore::const_new(LARGE_ANSWERS_BYTES as usize);

/// What a listener's connections share.
#[derive(Clone)]
pub struct Listener {
    /// The routes that it serves.
    pub router: Router,
    /// Absent for plain HTTP.
    pub tls: Option<TlsAcceptor>,
    /// Whose forwarding headers are believed.
    pub proxies: Arc<TrustedProxies>,
    /// The most connections that are served at once.
    pub max_connections: usize,
    /// Beyond those, for telling clients to come back later.
    pub spare_connections: usize,
}

struct Visit {
    site: Listener,
    peer: SocketAddr,
    activity: Arc<Activity>,
    has_place: bool,
    stopping: CancellationToken,
}

/// Serves until `stopping` is cancelled, and then lets the requests in progress finish.
pub async fn serve(listener: TcpListener, site: Listener, stopping: CancellationToken) {
    let mut places = Places::new(site.max_connections);
    let mut spare_places = Places::new(site.spare_connections);
    let mut connections = JoinSet::new();
    let mut ticks = tokio::time::interval(TIMEOUT_CHECK_INTERVAL);
    loop {
        let accepted = tokio::select! {
            () = stopping.cancelled() => break,
            Some(_) = connections.join_next() => continue,
            _ = ticks.tick() => {
                places.close_overdue();
                spare_places.close_overdue();
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "can't accept a connection"))
        else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let (has_place, activity) = (places.make_room(), Activity::new());
        let (site, stopping) = (site.clone(), stopping.child_token());
        let visit = Visit { site, peer, activity: activity.clone(), has_place, stopping };
        let connection = connections.spawn(visit.secure_and_serve(stream));
        if has_place {
            places.take(activity, connection);
        } else {
            spare_places.force_room();
            spare_places.take(activity, connection);
        }
        // Lets a connection that has lost its place close before the next one is opened.
        tokio::task::yield_now().await;
    }
    drop(listener);
    let _ = timeout(GRACE, async { while connections.join_next().await.is_some() {} }).await;
}

impl Visit {
    async fn secure_and_serve(self, stream: TcpStream) {
        let _open = GaugeGuard::new(&METRICS.connections);
        let _ = stream.set_nodelay(true);
        let stream = Watched { stream, activity: self.activity.clone() };
        let Some(tls) = &self.site.tls else { return self.serve(stream).await };
        if let Some(Ok(stream)) =
            self.stopping.run_until_cancelled(Box::pin(tls.accept(stream))).await
        {
            self.activity.enter(Stage::Idle, Instant::now());
            Box::pin(self.serve(stream)).await;
        }
    }

    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let refused_a_body = AtomicBool::new(false);
        let service = hyper::service::service_fn(|request| self.answer(request, &refused_a_body));
        {
            let mut builder = http1::Builder::new();
            // A request whose client hangs up keeps its place until it is done, which is what
            // bounds the work under way.
            builder.half_close(true).keep_alive(self.has_place);
            builder.header_read_timeout(None).max_buf_size(MAX_BUFFER);
            let mut connection =
                std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
            if self.stopping.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
        if refused_a_body.load(Relaxed) {
            self.activity.enter(Stage::Sending, Instant::now());
            let _ = self.stopping.run_until_cancelled(linger(&mut stream)).await;
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        refused_a_body: &AtomicBool,
    ) -> Result<Response, Infallible> {
        let (began, route) = (Instant::now(), RouteKind::of(request.uri().path()));
        self.activity.enter(Stage::Served, began);
        let peer =
            self.site.proxies.peer(self.peer.ip(), self.site.tls.is_some(), request.headers());
        request.extensions_mut().insert(peer);
        let (has_body, is_read) = (!request.body().is_end_stream(), request.method().is_safe());

        // A server that is only busy must not be taken for dead.
        let mut response = if self.has_place || request.uri().path() == "/healthz" {
            self.site.router.clone().call(request).await?
        } else {
            ApiError(Overload::Connections.error()).into_response()
        };
        if is_read {
            response = within_memory(response);
        }
        // The body may not have been read, and then no request can follow it.
        if has_body && !response.status().is_success() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            refused_a_body.store(true, Relaxed);
        }
        let now = Instant::now();
        METRICS.count_response(route, response.status(), now - began);
        self.activity.enter(Stage::Idle, now);
        Ok(response)
    }
}

/// A client that doesn't read keeps its answer in memory.
fn within_memory(response: Response) -> Response {
    struct Charged {
        bytes: Bytes,
        _share: Arc<SemaphorePermit<'static>>,
    }

    impl AsRef<[u8]> for Charged {
        fn as_ref(&self) -> &[u8] {
            &self.bytes
        }
    }

    let Some(len) = response.size_hint().exact().filter(|&len| len > SMALL_ANSWER_BYTES) else {
        return response;
    };
    let Ok(share) = LARGE_ANSWERS.try_acquire_many(len.min(LARGE_ANSWERS_BYTES.into()) as u32)
    else {
        return ApiError(Overload::Responses.error()).into_response();
    };
    let share = Arc::new(share);
    let charge = move |bytes| Bytes::from_owner(Charged { bytes, _share: share.clone() });
    let mut response = response
        .map(|body| axum::body::Body::new(body.map_frame(move |frame| frame.map_data(&charge))));
    response.headers_mut().insert(http::header::CONTENT_LENGTH, len.into());
    response
}

/// Closing with unread bytes resets the connection, and a client that is still sending would
/// never see the answer. So the rest is read and thrown away.
async fn linger(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> std::io::Result<u64> {
    let _ = stream.shutdown().await;
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}
