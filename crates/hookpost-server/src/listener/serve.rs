//! Accepts and serves HTTP/1.1 connections, and closes them in a way that lets the client read the
//! last response.

use super::activity::{Activity, Stage, TrackedStream};
use super::pacing::Pacer;
use super::proxies::TrustedProxies;
use super::slots::{Occupant, Owner, REVIEW_INTERVAL, Room, Slots};
use crate::metrics::{METRICS, RouteKind};
use crate::web::hangup::Hangup;
use crate::web::reply::ApiError;
use crate::web::response_memory;
use axum::Router;
use axum::response::{IntoResponse, Response};
use hookpost_core::address::peer_network;
use hookpost_engine::metrics::GaugeGuard;
use hookpost_service::error::Overload;
use http::header::{AUTHORIZATION, CONNECTION};
use http::{HeaderValue, Request};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

/// The size of a connection's buffer, which also limits the size of a request's head.
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// How long requests in progress may take to finish at shutdown. The slowest request is a URL
/// verification.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(21);
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// The settings that a listener's connections share.
#[derive(Clone)]
pub struct Listener {
    /// The routes that it serves.
    pub router: Router,
    /// The TLS configuration, or `None` for plain HTTP.
    pub tls: Option<TlsAcceptor>,
    /// The proxies whose forwarding headers are trusted.
    pub proxies: Arc<TrustedProxies>,
    /// The maximum number of connections that are served at once.
    pub max_connections: usize,
    /// The most of those that one peer may have, even while others are free.
    pub max_connections_per_peer: Option<usize>,
    /// The number of extra connections, which are open only to tell the client to try again later,
    /// or to finish a request after losing their slot.
    pub spare_connections: usize,
}

struct Connection {
    listener: Listener,
    peer: SocketAddr,
    socket: Arc<Mutex<TcpStream>>,
    activity: Arc<Activity>,
    pacer: Arc<Pacer>,
    /// The limit that kept it from getting a slot, if one did.
    overload: Option<Overload>,
    stopping: CancellationToken,
}

/// Serves until `stopping` is cancelled, and then lets the requests in progress finish.
pub async fn serve(socket: TcpListener, listener: Listener, stopping: CancellationToken) {
    let mut slots = Slots::new(listener.max_connections);
    let mut spare_slots = Slots::new(listener.spare_connections);
    let pacer = Arc::new(Pacer::new(Instant::now()));
    let mut connections = JoinSet::new();
    let mut ticks = tokio::time::interval(REVIEW_INTERVAL);
    loop {
        let accepted = tokio::select! {
            // The slots of closed connections are freed before a new connection looks for one.
            biased;
            () = stopping.cancelled() => break,
            Some(ended) = connections.join_next_with_id() => {
                let task = ended.map_or_else(|error| error.id(), |(task, ())| task);
                slots.release(task);
                spare_slots.release(task);
                continue;
            }
            _ = ticks.tick() => {
                slots.review(Instant::now());
                spare_slots.review(Instant::now());
                continue;
            }
            accepted = socket.accept() => accepted,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "can't accept a connection"))
        else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let is_exempt = listener.proxies.trusts(peer.ip().to_canonical());
        let owner = Owner { is_exempt, network: peer_network(peer.ip()) };
        let peer_limit = listener.max_connections_per_peer.filter(|_| !is_exempt);
        let overload = if peer_limit.is_some_and(|limit| slots.held_by(owner) >= limit) {
            Some(Overload::PeerConnections)
        } else {
            match slots.make_room(owner, Instant::now()) {
                Room::Free => None,
                Room::TakenFrom(displaced) => {
                    // It finishes its request in a spare slot, and then closes.
                    displaced.stopping.cancel();
                    spare_slots.take_by_force(displaced);
                    None
                }
                Room::Full => Some(Overload::Connections),
            }
        };
        let (activity, stopping) = (Activity::new(), stopping.child_token());
        let _ = stream.set_nodelay(true);
        let connection = Connection {
            socket: Arc::new(stream.into()),
            listener: listener.clone(),
            peer,
            activity: activity.clone(),
            pacer: pacer.clone(),
            overload,
            stopping: stopping.clone(),
        };
        let task = connections.spawn(connection.handshake_and_serve());
        let occupant = Occupant { owner, activity, task, stopping };
        match overload {
            None => slots.take(occupant),
            Some(_) => spare_slots.take_by_force(occupant),
        }
        // Yielding lets an evicted connection close before the next one is accepted.
        tokio::task::yield_now().await;
    }
    drop(socket);
    let _ =
        timeout(SHUTDOWN_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

impl Connection {
    async fn handshake_and_serve(self) {
        let _open = GaugeGuard::new(&METRICS.connections);
        let stream = TrackedStream { stream: self.socket.clone(), activity: self.activity.clone() };
        let Some(tls) = &self.listener.tls else { return self.serve(stream).await };
        if let Some(Ok(stream)) =
            self.stopping.run_until_cancelled(Box::pin(tls.accept(stream))).await
        {
            self.activity.enter(Stage::Idle, Instant::now());
            Box::pin(self.serve(stream)).await;
        }
    }

    async fn serve(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        let has_unread_body = AtomicBool::new(false);
        let service = hyper::service::service_fn(|request| self.respond(request, &has_unread_body));
        {
            let mut builder = http1::Builder::new();
            // If a client disconnects, its request keeps its slot until it is finished. This is
            // what limits the work in progress.
            builder.half_close(true).keep_alive(self.overload.is_none());
            builder.header_read_timeout(None).max_buf_size(MAX_BUFFER_BYTES);
            let mut connection =
                std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
            if self.stopping.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
        if has_unread_body.load(Relaxed) {
            self.activity.enter(Stage::Receiving, Instant::now());
            let _ = self.stopping.run_until_cancelled(linger(&mut stream)).await;
        }
    }

    async fn respond(
        &self,
        mut request: Request<Incoming>,
        has_unread_body: &AtomicBool,
    ) -> Result<Response, Infallible> {
        let (started, route) = (Instant::now(), RouteKind::of(request.uri().path()));
        self.activity.enter(Stage::Handling, started);
        let peer = self.listener.proxies.peer(
            self.peer.ip(),
            self.listener.tls.is_some(),
            request.headers(),
        );
        request.extensions_mut().insert(peer);
        if route == RouteKind::PULL {
            request
                .extensions_mut()
                .insert(Hangup { socket: self.socket.clone(), stopping: self.stopping.clone() });
        }
        let (has_body, is_read) = (!request.body().is_end_stream(), request.method().is_safe());
        let authorization = request.headers().get(AUTHORIZATION).cloned();

        // The liveness check is answered even when the server is overloaded, so that it is not
        // restarted for being busy.
        let mut response = match self.overload.filter(|_| request.uri().path() != "/healthz") {
            Some(overload) => ApiError(overload.error()).into_response(),
            None => self.listener.router.clone().call(request).await?,
        };
        if is_read {
            response = response_memory::admit(response);
        }
        // After an error the body may not have been read, so the connection can't be reused.
        if has_body && !response.status().is_success() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            has_unread_body.store(true, Relaxed);
        }
        let now = Instant::now();
        METRICS.count_response(route, response.status(), now - started);
        self.activity.enter(Stage::Idle, now);
        if response.status().is_client_error()
            && let Some(pause) = authorization.and_then(|it| self.pacer.pause(&it, now))
        {
            self.stopping.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
        Ok(response)
    }
}

/// Reads and discards the rest of the request. Closing a socket with unread bytes resets the
/// connection, and a client that is still sending would then never see the response.
async fn linger(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> std::io::Result<u64> {
    let _ = stream.shutdown().await;
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}
