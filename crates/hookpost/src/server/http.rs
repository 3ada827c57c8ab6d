//! Accepts connections, and ends them so that the client can read the last answer.

use super::front::Front;
use axum::Router;
use http::header::CONNECTION;
use http::{HeaderValue, Request};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower_service::Service;

/// Also how long a connection may idle, so it outlasts a load balancer's usual 60 s.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BUFFER: usize = 128 << 10;
const LINGER: Duration = Duration::from_secs(10);
/// How long requests under way get when the server stops. The slowest is a URL verification.
const GRACE: Duration = Duration::from_secs(21);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// What a listener's connections share.
#[derive(Clone)]
pub struct Site {
    pub router: Router,
    pub tls: Option<TlsAcceptor>,
    pub front: Arc<Front>,
    pub max_connections: usize,
}

pub async fn serve(listener: TcpListener, site: Site, stopping: CancellationToken) {
    let places = Arc::new(Semaphore::new(site.max_connections));
    let mut connections = JoinSet::new();
    let accept = async || (places.clone().acquire_owned().await, listener.accept().await);
    while let Some((place, accepted)) = stopping.run_until_cancelled(accept()).await {
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((stream, peer)) => {
                let serving = secure_and_serve(stream, peer, site.clone(), stopping.child_token());
                connections.spawn(async move { (serving.await, drop(place)) });
            }
            Err(error) => {
                tracing::warn!(%error, "can't accept a connection");
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
    drop(listener);
    let _ = timeout(GRACE, connections.join_all()).await;
}

async fn secure_and_serve(
    stream: TcpStream,
    peer: SocketAddr,
    site: Site,
    stopping: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let Some(tls) = &site.tls else { return serve_connection(stream, peer, &site, stopping).await };
    let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)));
    if let Some(Ok(Ok(stream))) = stopping.run_until_cancelled(handshake).await {
        Box::pin(serve_connection(stream, peer, &site, stopping)).await;
    }
}

async fn serve_connection(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    site: &Site,
    stopping: CancellationToken,
) {
    let refused_a_body = AtomicBool::new(false);
    let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
        let peer = site.front.peer(peer.ip(), site.tls.is_some(), request.headers());
        request.extensions_mut().insert(peer);
        let has_body = !request.body().is_end_stream();
        let (answering, refused_a_body) = (site.router.clone().call(request), &refused_a_body);
        async move {
            let mut response = answering.await?;
            // The body may not have been read, and then no request can follow it.
            if has_body && !response.status().is_success() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                refused_a_body.store(true, Relaxed);
            }
            Ok::<_, Infallible>(response)
        }
    });
    {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER);
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        if stopping.run_until_cancelled(&mut connection).await.is_none() {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
    if refused_a_body.load(Relaxed) {
        let _ = stopping.run_until_cancelled(timeout(LINGER, linger(&mut stream))).await;
    }
}

/// Closing with unread bytes resets the connection, and a client that is still sending would
/// never see the answer. So the rest is read and thrown away.
async fn linger(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> std::io::Result<u64> {
    let _ = stream.shutdown().await;
    tokio::io::copy(stream, &mut tokio::io::sink()).await
}
