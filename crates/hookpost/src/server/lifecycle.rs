//! Puts the store, the engine, the services and the listeners together, and stops them in order.

use super::certificate::{Reloader, ServerCertificate};
use super::file_limit::ConnectionBudget;
use super::keys::{Keys, Origin};
use super::settings::Settings;
use super::{database, profiles, sso};
use crate::trust;
use anyhow::{Context, bail};
use futures_util::FutureExt;
use futures_util::future::join_all;
use hookpost_core::ids::NodeId;
use hookpost_core::scheduler::Limits;
use hookpost_engine::transport::http::{Connector, HttpClient, Proxy, Resolver};
use hookpost_engine::{Engine, clock, new_id};
use hookpost_server::listener::{self, Listener, TrustedProxies};
use hookpost_server::{AppState, Scraper, router};
use hookpost_service::Services;
use hookpost_service::sources::InboundAddress;
use hookpost_store::{Node, Store};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// At shutdown, the time allowed for recording results, in addition to the longest possible
/// attempt.
const STOP_MARGIN: Duration = Duration::from_secs(6);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);
const METRICS_CONNECTIONS: usize = 8;
/// The system ignores a connection that doesn't fit, and its client tries again only after a second.
const LISTEN_BACKLOG: u32 = 4096;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(work))
}

/// A server whose ports are bound and whose engine is running.
pub struct Server {
    /// The address that the API and the console are served on.
    pub address: SocketAddr,
    /// The address that sources are served on, if they have a listener of their own.
    pub inbound_address: Option<SocketAddr>,
    /// Where the admin token was read from.
    pub admin_token_origin: Origin,
    /// Reloads the certificates while the server runs.
    pub reloader: Reloader,
    listeners: Vec<(TcpListener, Listener)>,
    engine: Engine,
    stop_timeout: Duration,
    _certificate_renewal: Option<AbortOnDropHandle<()>>,
    _backlog_counts: AbortOnDropHandle<()>,
}

impl Server {
    /// Opens the database, binds the ports and starts the engine. Every setting is checked before
    /// the node joins its cluster, so a misconfigured node never takes work from the others.
    pub async fn start(settings: &Settings, resolver: Arc<dyn Resolver>) -> anyhow::Result<Self> {
        let limits = settings.request_limits()?;
        let profiles = profiles::define(settings)?;
        let stop_timeout = profiles.longest_attempt() + STOP_MARGIN;
        let proxy = settings.proxy.as_ref().map(Proxy::new).transpose()?;
        let roots = trust::roots(settings.ca_cert.as_deref())?;
        let certificate = ServerCertificate::load(settings)?;
        let acceptor = certificate.as_ref().map(ServerCertificate::acceptor).transpose()?;
        let (keys, sso) = (Keys::read(settings)?, sso::configure(settings)?);
        let listener_count = 1 + settings.inbound_listen.iter().len();
        let budget =
            ConnectionBudget::allocate(settings.max_connections.get().into(), listener_count)?;

        let node_id: NodeId = new_id("node");
        let database = database::connect(settings, &node_id).await?;
        let (cluster, master_key) = (database.cluster.clone(), keys.master_key(&database).await?);
        let store = Store::open(database, master_key, clock::now()).await?;
        profiles::check_endpoints(&store, &profiles).await?;
        let (admin_token, admin_token_origin) = keys.admin_token()?;

        let (main_socket, address) = bind(settings.listen(), "--listen").await?;
        let (inbound_socket, inbound_address) = match settings.inbound_listen {
            Some(address) => Some(bind(address.0, "--inbound-listen").await?),
            None => None,
        }
        .unzip();
        let metrics_socket = match settings.metrics_listen {
            Some(address) => Some(bind(address.0, "--metrics-listen").await?),
            None => None,
        };

        let started_at = clock::now();
        let node = Node {
            id: node_id,
            host: gethostname::gethostname().to_string_lossy().into(),
            address: address.to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at,
        };
        let connector = Connector::new(settings.address_policy(), resolver, roots, proxy);
        let http = Arc::new(HttpClient::new(connector, budget.pool_attempts));
        let engine = Engine::start(hookpost_engine::Config {
            store: store.clone(),
            cluster: cluster.clone(),
            node: node.clone(),
            profiles: profiles.clone(),
            http: http.clone(),
            limits: Limits { pool_attempts: budget.pool_attempts, ..Limits::default() },
            max_batch_deliveries: settings.max_batch_deliveries.get(),
            alert_after: settings.alert_after.0,
            retention: settings.retention.0,
            audit_retention: settings.audit_retention.0,
        })
        .await?;

        let config = hookpost_service::Config {
            cluster,
            node,
            profiles,
            limits,
            public_url: settings.public_url.clone().map(|url| url.0),
            inbound_address: locate_sources(settings, inbound_address),
            admin_token,
            sso,
        };
        let services = Services::new(&store, engine.handles(), config);
        let backlog_counts = spawn(services.backlogs.clone().keep_counts_ready());
        let portal_origins =
            settings.portal_origin.iter().flatten().map(|origin| origin.0.clone()).collect();
        let state = AppState::new(
            services,
            hookpost_server::Config { limits, portal_origins, retention: settings.retention.0 },
        );
        let (monitor, health) =
            (store.maintenance.monitor.clone(), engine.handles().health.clone());
        let scraper = Scraper::new(state.clone(), monitor, health, started_at, budget.connections);

        let proxies = settings.trusted_proxy.iter().flatten().map(|network| network.0).collect();
        let proxies = Arc::new(TrustedProxies::new(proxies, settings.is_dev()));
        let serving = |router| Listener {
            router,
            tls: acceptor.clone(),
            proxies: proxies.clone(),
            max_connections: budget.connections,
            max_connections_per_peer: settings.max_connections_per_peer.map(|max| max.get().into()),
            spare_connections: budget.spare_connections,
        };
        let main = router::main(state.clone(), inbound_socket.is_none());
        let mut listeners = vec![(main_socket, serving(main.merge(scraper.clone().for_admins())))];
        listeners
            .extend(inbound_socket.map(|socket| (socket, serving(router::inbound_only(state)))));
        if let Some((socket, address)) = metrics_socket {
            tracing::info!(%address, "metrics are served without authentication");
            let metrics = Listener {
                tls: None,
                max_connections: METRICS_CONNECTIONS,
                spare_connections: METRICS_CONNECTIONS,
                ..serving(scraper.for_anyone())
            };
            listeners.push((socket, metrics));
        }

        Ok(Self {
            address,
            inbound_address,
            admin_token_origin,
            reloader: Reloader::new(certificate.clone(), http, settings),
            listeners,
            engine,
            stop_timeout,
            _certificate_renewal: certificate.map(|certificate| spawn(certificate.watch_files())),
            _backlog_counts: backlog_counts,
        })
    }

    /// Serves until `stop` resolves. Then it accepts no more connections, lets requests and
    /// attempts finish, and records their results.
    pub async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let (mut engine, stopping) = (self.engine, CancellationToken::new());
        let serve = |(socket, config)| listener::serve(socket, config, stopping.clone());
        let mut serving = spawn(join_all(self.listeners.into_iter().map(serve)).map(drop));
        tokio::select! {
            () = stop => {}
            fatal = engine.run_jobs() => return Err(fatal.into()),
            _ = &mut serving => bail!("the listener stopped unexpectedly"),
        }

        tracing::info!("stopping");
        engine.begin_shutdown();
        stopping.cancel();
        let finishing = async {
            serving.await?;
            anyhow::Ok(engine.drain().await?)
        };
        timeout(self.stop_timeout, finishing)
            .await
            .context("some results could not be recorded; those attempts will be repeated")??;
        let leaving = async { anyhow::Ok(timeout(LEAVE_TIMEOUT, engine.leave_cluster()).await??) };
        if let Err(error) = leaving.await {
            tracing::warn!(
                error = format!("{error:#}"),
                "can't notify the other nodes; they will take over when the lease expires"
            );
        }
        Ok(())
    }
}

fn locate_sources(settings: &Settings, own_socket: Option<SocketAddr>) -> InboundAddress {
    let (own_url, main_url) = (settings.inbound_public_url.as_ref(), settings.public_url.as_ref());
    let is_guessed = own_socket.is_some() && own_url.is_none();
    if is_guessed && main_url.is_some() {
        tracing::warn!(
            "sources' URLs start with --public-url, so it must lead to --inbound-listen for /in/; if senders use another address, set --inbound-public-url"
        );
    }
    let public_url = own_url.or(main_url).map(|url| url.0.clone());
    InboundAddress { public_url, own_socket, is_guessed, has_tls: settings.tls_cert.is_some() }
}

async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(LISTEN_BACKLOG)
    };
    let listener = listen()
        .with_context(|| format!("can't listen on {address}; choose a different {flag}"))?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}
