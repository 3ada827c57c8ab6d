//! A client and a receiver that take as little of the machine as they can.

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Empty, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use std::net::Ipv4Addr;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::UnboundedSender;

pub struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub async fn to(port: u16) -> anyhow::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await;
        let stream = stream
            .with_context(|| format!("no server on port {port}; start `hookpost serve --dev`"))?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Anything but a 2xx is an error.
    pub async fn send(
        &mut self,
        head: http::request::Builder,
        body: String,
    ) -> anyhow::Result<Bytes> {
        let request = head
            .header("host", "localhost")
            .header("content-type", "application/json")
            .body(Full::from(body))?;
        self.0.ready().await?;
        let response = self.0.send_request(request).await?;
        let (status, body) = (response.status(), response.collect().await?.to_bytes());
        ensure!(
            status.is_success(),
            "the server answered {status}: {}",
            String::from_utf8_lossy(&body)
        );
        Ok(body)
    }
}

/// Answers every request with 200, and passes its body on. Gives its URL.
pub async fn receive(bodies: UnboundedSender<Bytes>) -> anyhow::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}/", listener.local_addr()?);
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let bodies = bodies.clone();
        async move {
            let _ = bodies.send(request.collect().await?.to_bytes());
            Ok::<_, hyper::Error>(Response::new(Empty::<Bytes>::new()))
        }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            tokio::spawn(
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service.clone()),
            );
        }
    });
    Ok(url)
}
