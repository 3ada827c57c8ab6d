//! DNS, the callback rule, TCP and TLS, all within the connect timeout.

use super::exchange::Connection;
use super::{Egress, tls};
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryFutureExt};
use hookpost_core::address::Refusal;
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::delivery::{AttemptError, ErrorKind};
use hookpost_core::target::Target;
use rustls::pki_types::ServerName;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use url::Host;

/// How long an address may stay silent before the next one is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

impl Egress {
    /// The addresses of the URL's host, not yet judged.
    pub async fn resolve(&self, url: &CallbackUrl) -> Result<Vec<IpAddr>, AttemptError> {
        let name = match url.host() {
            Host::Ipv4(address) => return Ok(vec![address.into()]),
            Host::Ipv6(address) => return Ok(vec![address.into()]),
            Host::Domain(name) => name,
        };
        let cause = match self.resolver.resolve(name).await {
            Ok(addresses) if !addresses.is_empty() => return Ok(addresses),
            Ok(_) => "it has no address".into(),
            Err(error) => error.to_string(),
        };
        let message =
            format!("{name} doesn't resolve ({cause}); check its spelling and its DNS records");
        Err(AttemptError::new(ErrorKind::Dns, message))
    }

    pub(super) async fn connect(&self, target: &Target) -> Result<Connection, AttemptError> {
        let settings = &target.endpoint.settings;
        let (url, limit) = (&settings.url, target.profile.connect_timeout);
        let deadline = Instant::now() + limit;
        let late = |step: &str, advice: &str| {
            let message = format!("{step} {} took more than {limit:?}; {advice}", url.authority());
            AttemptError::new(ErrorKind::ConnectTimeout, message)
        };
        let blocked =
            |refusal: Refusal| AttemptError::new(ErrorKind::BlockedAddress, refusal.to_string());

        if !settings.internal {
            self.rule.check_scheme(url.is_https()).map_err(blocked)?;
        }
        let resolving = timeout_at(deadline, self.resolve(url));
        let addresses =
            resolving.await.map_err(|_| late("the DNS lookup for", "check its name servers"))??;
        if !settings.internal {
            self.rule.check_addresses(&addresses).map_err(blocked)?;
        }
        let dialling =
            timeout_at(deadline, dial(&addresses, url.port(), |address| self.reach(address)));
        let tcp = dialling
            .await
            .map_err(|_| late("connecting to", "a firewall may be dropping it"))??;

        let title_case = target.profile.headers.are_title_case();
        if !url.is_https() {
            return Connection::over(tcp, title_case).await;
        }
        let handshake = timeout_at(deadline, self.tls().connect(server_name(url)?, tcp));
        let secured = handshake
            .await
            .map_err(|_| late("the TLS handshake with", "check that it serves HTTPS"))?;
        Connection::over(secured.map_err(|error| tls::explain(&error))?, title_case).await
    }

    /// The operator chose the proxy, so the callback rule doesn't apply to its own address.
    async fn reach(&self, address: SocketAddr) -> Result<TcpStream, String> {
        let Some(proxy) = &self.proxy else { return open(address).await };
        let to_proxy =
            async { dial(&self.resolve(&proxy.url).await?, proxy.url.port(), open).await };
        let stream = to_proxy.await.map_err(|_| {
            format!("the proxy at {} can't be reached, so check --proxy", proxy.url.authority())
        })?;
        proxy.tunnel(stream, address).await
    }
}

async fn open(address: SocketAddr) -> Result<TcpStream, String> {
    TcpStream::connect(address).await.map_err(|error| error.to_string())
}

fn server_name(url: &CallbackUrl) -> Result<ServerName<'static>, AttemptError> {
    match url.host() {
        Host::Ipv4(address) => Ok(address.into()),
        Host::Ipv6(address) => Ok(address.into()),
        Host::Domain(name) => name.to_owned().try_into().map_err(|_| {
            AttemptError::new(
                ErrorKind::Tls,
                format!("{name} is not a name that a certificate can have"),
            )
        }),
    }
}

/// The two IP versions take turns, as one of them is often broken.
fn alternating(addresses: &[IpAddr]) -> Vec<IpAddr> {
    let (preferred, other): (Vec<IpAddr>, Vec<IpAddr>) =
        addresses.iter().partition(|address| address.is_ipv4() == addresses[0].is_ipv4());
    (0..addresses.len())
        .flat_map(|n| preferred.get(n).into_iter().chain(other.get(n)))
        .copied()
        .collect()
}

/// Connects to the first address that answers.
async fn dial<F: Future<Output = Result<TcpStream, String>>>(
    addresses: &[IpAddr],
    port: u16,
    reach: impl Fn(SocketAddr) -> F,
) -> Result<TcpStream, AttemptError> {
    let mut untried = alternating(addresses).into_iter();
    let mut trying = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        if let Some(ip) = untried.next() {
            let address = SocketAddr::new(ip, port);
            trying.push(reach(address).map_err(move |cause| format!("{address}: {cause}")));
        }
        match timeout(HEAD_START, trying.next()).await {
            Ok(Some(Ok(stream))) => {
                // Without it the request still goes out, only later.
                let _ = stream.set_nodelay(true);
                return Ok(stream);
            }
            Ok(Some(Err(failure))) => failures.push(failure),
            Ok(None) => break,
            Err(_still_trying) => {}
        }
    }
    failures.truncate(4);
    let message = format!(
        "can't connect to {}; check that the receiver is running",
        failures.join(", or to ")
    );
    Err(AttemptError::new(ErrorKind::Connect, message))
}
