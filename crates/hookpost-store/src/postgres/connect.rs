//! Finds the server that accepts writes, and leaves it when it no longer does.
//!
//! Every connection is made here. Those to one server share a token, and cancelling it closes them
//! all. So once one connection finds that the server has become read-only or has been replaced,
//! no other has to find that out by a failure or a timeout of its own.

use super::session::describe;
use super::url::{Host, PostgresUrl};
use crate::{Result, StoreError};
use std::error::Error as _;
use std::future::poll_fn;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{AsyncMessage, Client, Error, SimpleQueryMessage, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// More than a node has connections. A search can outlive its caller, so they need a limit.
const MAX_SEARCHES: usize = 16;

type Driver =
    tokio_postgres::Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;
/// The place of a host in the URL, and one of its addresses unless it is a Unix socket.
type ServerId = (usize, Option<IpAddr>);

/// How to reach a PostgreSQL database. Its clones share what is known of the servers.
#[derive(Clone)]
pub struct PostgresAddress(Arc<Connector>);

struct Connector {
    url: PostgresUrl,
    tls: MakeRustlsConnect,
    current: Mutex<Current>,
    searches: Arc<Semaphore>,
}

#[derive(Default)]
struct Current {
    /// The last one that accepted writes. It is tried first, so a silent host before it costs one
    /// timeout, and an old primary that comes back is not preferred to its successor.
    server: Option<ServerId>,
    abandoned: CancellationToken,
}

/// A session on a server that accepted writes when it began. Dropping it closes it.
pub struct ServerConnection {
    pub client: Client,
    abandoned: CancellationToken,
    _driver: AbortOnDropHandle<Option<()>>,
}

impl ServerConnection {
    pub fn is_usable(&self) -> bool {
        !self.client.is_closed() && !self.abandoned.is_cancelled()
    }

    /// Closes this connection, and all others to its server.
    pub fn abandon_server(&self) {
        self.abandoned.cancel();
    }
}

impl PostgresAddress {
    /// `tls` must do what the URL's [`PostgresUrl::tls_options`] ask for.
    pub fn new(url: PostgresUrl, tls: rustls::ClientConfig) -> Self {
        let (tls, searches) = (MakeRustlsConnect::new(tls), Arc::new(Semaphore::new(MAX_SEARCHES)));
        Self(Arc::new(Connector { url, tls, current: Mutex::default(), searches }))
    }

    /// The payloads of the connection's notifications go to `payloads`, which is dropped when the
    /// connection ends.
    pub(super) async fn connect(
        &self,
        payloads: Option<mpsc::UnboundedSender<String>>,
    ) -> Result<ServerConnection> {
        let connector = self.0.clone();
        let permit = connector.searches.clone().acquire_owned().await;
        // Callers give up sooner than a silent host does. The search goes on without them, so that
        // the next one begins at the right host.
        let search = tokio::spawn(async move {
            let _permit = permit;
            connector.search().await
        });
        let found = search.await.map_err(|error| StoreError::Unavailable(error.into()))?;
        let (client, mut driver, abandoned) =
            found.map_err(|why| StoreError::Unavailable(why.into()))?;
        let driving = abandoned.clone().run_until_cancelled_owned(async move {
            while let Some(Ok(message)) = poll_fn(|context| driver.poll_message(context)).await {
                if let (AsyncMessage::Notification(notice), Some(payloads)) = (message, &payloads) {
                    let _ = payloads.send(notice.payload().to_owned());
                }
            }
        });
        Ok(ServerConnection {
            client,
            abandoned,
            _driver: AbortOnDropHandle::new(tokio::spawn(driving)),
        })
    }
}

impl Connector {
    /// Tries each address of each host in turn. The error says why each was passed over.
    async fn search(&self) -> Result<(Client, Driver, CancellationToken), String> {
        let (last, limit) = (self.current().server, self.url.connect_timeout);
        let mut hosts: Vec<(usize, &Host)> = self.url.hosts.iter().enumerate().collect();
        hosts.sort_by_key(|&(place, _)| last.is_none_or(|(last, _)| last != place));
        let (mut failed, mut reasons) = (Vec::new(), Vec::new());
        for (place, host) in hosts {
            let resolved = timeout(limit, resolve(host)).await;
            let mut addresses = resolved
                .unwrap_or_else(|_| Err(format!("no answer from DNS within {limit:?}")))
                .unwrap_or_else(|reason| {
                    failed.extend(last.filter(|&(last, _)| last == place));
                    reasons.push(format!("{host}: {reason}"));
                    Vec::new()
                });
            addresses.sort_by_key(|&address| last != Some((place, address)));
            for address in addresses {
                let opened = timeout(limit, self.open(host, address)).await;
                match opened.unwrap_or_else(|_| Err(format!("no answer within {limit:?}"))) {
                    Ok((client, driver)) => {
                        return Ok((client, driver, self.adopt((place, address), &failed)));
                    }
                    Err(reason) => reasons.push(format!("{host}: {reason}")),
                }
                failed.push((place, address));
            }
        }
        reasons.dedup();
        Err(reasons.join("; "))
    }

    /// Gives the token for a new connection to `server`. The server before it is abandoned only if
    /// it has failed, since a name may resolve to other addresses of the same server each time.
    fn adopt(&self, server: ServerId, failed: &[ServerId]) -> CancellationToken {
        let mut current = self.current();
        if current.server.replace(server).is_some_and(|last| failed.contains(&last)) {
            tracing::warn!(host = %self.url.hosts[server.0], "the database has moved to another server");
            current.abandoned.cancel();
        }
        if current.abandoned.is_cancelled() {
            current.abandoned = CancellationToken::new();
        }
        current.abandoned.clone()
    }

    async fn open(&self, host: &Host, address: Option<IpAddr>) -> Result<(Client, Driver), String> {
        let (mut config, tls) = (self.url.config.clone(), self.url.tls_options());
        config.host(&host.name).port(host.port);
        config.ssl_mode(if host.is_socket() { SslMode::Disable } else { tls.mode });
        if let Some(address) = address {
            config.hostaddr(address);
        }
        if let (None, Some(password)) = (config.get_password(), &host.password) {
            config.password(password);
        }
        let (client, mut driver) = match config.connect(self.tls.clone()).await {
            Ok(connected) => connected,
            Err(error)
                if config.get_ssl_mode() == SslMode::Prefer && self.may_go_without_tls(&error) =>
            {
                let plain = config.ssl_mode(SslMode::Disable).connect(self.tls.clone()).await;
                let (with_tls, without) = (describe(&error), plain.as_ref().err().map(describe));
                match without {
                    Some(without) if without == with_tls => return Err(with_tls),
                    Some(without) => return Err(format!("{with_tls}, and without TLS: {without}")),
                    None => {
                        tracing::warn!(%host, error = with_tls, "TLS to the database failed, so sslmode lets it go without")
                    }
                }
                plain.map_err(|error| describe(&error))?
            }
            Err(error) => return Err(describe(&error)),
        };
        let checking = Box::pin(accepts_writes(&client));
        let is_writable = match futures_util::future::select(checking, &mut driver).await {
            futures_util::future::Either::Left((answer, _)) => {
                answer.map_err(|error| describe(&error))?
            }
            futures_util::future::Either::Right(_) => return Err("it closed the connection".into()),
        };
        if !is_writable {
            return Err("it is read-only".into());
        }
        Ok((client, driver))
    }

    /// As in libpq, `prefer` tries again if the handshake fails, or if `pg_hba.conf` has no line
    /// for TLS. Unlike there, it doesn't after a wrong password or with a certificate to check.
    fn may_go_without_tls(&self, error: &Error) -> bool {
        let io_error = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
        let is_handshake =
            io_error.and_then(|it| it.get_ref()).is_some_and(|it| it.is::<rustls::Error>());
        let is_refused = error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION);
        (is_handshake || is_refused) && self.url.tls_options().roots.is_none()
    }

    fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn resolve(host: &Host) -> Result<Vec<Option<IpAddr>>, String> {
    if host.is_socket() || host.address.is_some() {
        return Ok(vec![host.address]);
    }
    let found = tokio::net::lookup_host((host.name.as_str(), host.port)).await;
    Ok(found.map_err(|error| error.to_string())?.map(|address| Some(address.ip())).collect())
}

/// A standby says no, and so does a primary with `default_transaction_read_only`.
pub async fn accepts_writes(client: &Client) -> Result<bool, Error> {
    let answer = client.simple_query("SHOW transaction_read_only").await?;
    Ok(answer.iter().any(|it| matches!(it, SimpleQueryMessage::Row(row) if matches!(row.try_get(0), Ok(Some("off"))))))
}
