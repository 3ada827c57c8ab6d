//! The client of a request.

/// Where a request came from, as far as trusted proxies say.
#[derive(Debug, Clone, Copy)]
pub struct Peer {
    pub address: std::net::IpAddr,
    /// It came over HTTPS, or the server is in dev mode.
    pub is_secure: bool,
}
