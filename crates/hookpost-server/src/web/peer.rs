//! The client of a request.

/// The client that sent a request. Behind a trusted proxy, it is taken from the forwarding headers.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub address: std::net::IpAddr,
    /// Whether the request came over HTTPS. It is always true in dev mode.
    pub is_secure: bool,
    /// Like `is_secure`, but false for plain HTTP in dev mode.
    pub used_https: bool,
    /// Whether the connection is from a trusted proxy.
    pub is_proxied: bool,
}

impl Peer {
    pub fn of(request: &http::request::Parts) -> Self {
        *request.extensions.get().expect("the listener adds the peer")
    }
}
