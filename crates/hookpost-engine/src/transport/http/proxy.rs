//! Tunnels through an HTTP proxy. The proxy is asked for the address that was checked, never for
//! the name, so that it can't resolve to another.

use bytes::Bytes;
use futures_util::{TryFutureExt, try_join};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::secret::Secret;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, StatusCode};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use std::net::SocketAddr;
use tokio::net::TcpStream;

/// An HTTP proxy that supports `CONNECT`.
pub struct Proxy {
    pub(super) url: CallbackUrl,
}

/// The proxy's URL can't be used. The message never quotes it, since it may contain a password.
#[derive(Debug, thiserror::Error)]
#[error("--proxy must be a URL such as http://user:password@proxy.example.com:3128")]
pub struct InvalidProxy;

impl Proxy {
    /// `url` must be an `http` URL with no path.
    pub fn new(url: &Secret) -> Result<Self, InvalidProxy> {
        let url = url.expose().parse::<CallbackUrl>().ok();
        let url = url.filter(|url| !url.is_https() && url.request_target() == "/");
        Ok(Self { url: url.ok_or(InvalidProxy)? })
    }

    /// `stream` is connected to the proxy.
    pub(super) async fn tunnel(
        &self,
        stream: TcpStream,
        to: SocketAddr,
    ) -> Result<TcpStream, String> {
        let broken = |error: hyper::Error| format!("the proxy's response was not valid ({error})");
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(credentials) = self.url.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials.expose());
        }
        let request = request.body(Empty::<Bytes>::new()).map_err(|error| error.to_string())?;
        let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream));
        let (mut sender, connection) = handshake.await.map_err(broken)?;
        let opening = async {
            let response = sender.send_request(request).await.map_err(broken)?;
            match response.status() {
                status if status.is_success() => hyper::upgrade::on(response).await.map_err(broken),
                StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED => {
                    Err("the proxy refused the credentials in --proxy".into())
                }
                status => Err(format!("the proxy answered {status}")),
            }
        };
        let (tunnel, ()) = try_join!(opening, connection.with_upgrades().map_err(broken))?;
        let parts =
            tunnel.downcast::<TokioIo<TcpStream>>().expect("it is the stream that was given");
        Ok(parts.io.into_inner())
    }
}
