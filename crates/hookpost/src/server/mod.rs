//! Puts the parts together, runs them, and takes them down in order.

mod certificate;
mod clock_steps;
mod database;
mod descriptors;
mod front;
mod http;
mod keys;
mod overload;
mod places;
mod profiles;
mod rotation;
mod scrape;
pub mod settings;
mod upkeep;

use crate::cluster::{self, Keeper};
use crate::dispatch::{Dispatcher, DueLanes};
use crate::egress::{Egress, Proxy, Resolver};
use crate::service::{Parts, Service, new_id};
use crate::{api, clock, trust};
use anyhow::{Context, bail, ensure};
use certificate::ServerCertificate;
use futures_util::FutureExt;
use futures_util::future::join_all;
use hookpost_core::ids::NodeId;
use hookpost_core::scheduler::Limits;
use hookpost_core::shard::ShardSet;
use hookpost_store::{Cluster, Database, Node, Notice, Store};
use scrape::Scraper;
use settings::Settings;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use upkeep::Upkeep;

pub use certificate::Reloader;
pub(crate) use database::postgres_address;
pub use keys::{ADMIN_TOKEN_FILE, Origin};
pub(crate) use keys::{copy_key_files, create_folder};
pub(crate) use rotation::{Rotation, rotate_master_key};

/// For the last result's commit, after the longest attempt of any profile.
const STOP_MARGIN: Duration = Duration::from_secs(6);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);
const METRICS_CONNECTIONS: usize = 8;

type Task = AbortOnDropHandle<()>;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(tokio::spawn(work))
}

pub struct Server {
    pub address: SocketAddr,
    pub inbound_address: Option<SocketAddr>,
    pub admin_token_origin: Origin,
    pub reloader: Reloader,
    listeners: Vec<(TcpListener, http::Site)>,
    _renewal: Option<Task>,
    service: Arc<Service>,
    dispatcher: Dispatcher,
    engine: Task,
    upkeep: Upkeep,
    stopping: CancellationToken,
    stop_timeout: Duration,
    membership: Option<Membership>,
}

struct Membership {
    cluster: Cluster,
    keeper: Task,
    _notices: Task,
}

impl Server {
    pub async fn start(settings: &Settings, resolver: Arc<dyn Resolver>) -> anyhow::Result<Self> {
        let limits = settings.publish_limits()?;
        let profiles = profiles::define(settings)?;
        let stop_timeout = profiles.longest_attempt() + STOP_MARGIN;
        let proxy = settings.proxy.as_ref().map(Proxy::new).transpose()?;
        let mut tls = trust::client_config(settings.ca_cert.as_deref())?;
        tls.time_provider = Arc::new(clock::CertificateTime);
        let certificate = ServerCertificate::load(settings)?;
        let acceptor = certificate.as_ref().map(ServerCertificate::acceptor).transpose()?;
        let keys = keys::Keys::read(settings)?;
        let listener_count = 1 + settings.inbound_listen.iter().len();
        let shares = descriptors::Shares::claim(settings.max_connections(), listener_count)?;
        let node_id: NodeId = new_id("node");
        let database = reach_database(settings, &node_id).await?;
        let (cluster, master_key) = (database.cluster.clone(), keys.master_key(&database).await?);
        let store = Store::open(database, master_key, clock::now()).await?;
        profiles::check_endpoints(&store, &profiles).await?;
        let (admin_token, admin_token_origin) = keys.admin_token()?;

        let (listener, address) = bind(settings.listen(), "--listen").await?;
        let (inbound_listener, inbound_address) = match settings.inbound_listen {
            Some(address) => Some(bind(address.0, "--inbound-listen").await?),
            None => None,
        }
        .unzip();
        let node = Node {
            id: node_id,
            host: gethostname::gethostname().to_string_lossy().into(),
            address: address.to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: clock::now(),
        };

        let pool_attempts = shares.pool_attempts;
        let egress =
            Arc::new(Egress::new(settings.callback_rule(), resolver, tls, pool_attempts, proxy));
        let reloader = Reloader::new(certificate.clone(), egress.clone(), settings);
        let scheduling = Limits { pool_attempts, ..Limits::default() };
        let (elsewhere, due_elsewhere) =
            cluster.as_ref().map(|_| mpsc::unbounded_channel()).unzip();
        let (dispatcher, engine) =
            Dispatcher::new(store.clone(), egress.clone(), profiles.clone(), scheduling, elsewhere);
        let engine = spawn(engine);
        let parts = Parts {
            store: store.clone(),
            cluster: cluster.clone(),
            node: node.clone(),
            dispatcher: dispatcher.clone(),
            egress,
            profiles,
            alert_after: settings.alert_after(),
            public_url: settings.public_url.clone().map(|url| url.0),
            portal_origins: settings
                .portal_origin
                .iter()
                .flatten()
                .map(|it| it.0.clone())
                .collect(),
        };
        let service = Arc::new(Service::new(parts, limits, &admin_token).await?);

        let front = Arc::new(front::Front::of(settings));
        let site = |router| http::Site {
            router,
            tls: acceptor.clone(),
            front: front.clone(),
            max_connections: shares.connections,
            spare_connections: shares.spare_connections,
        };
        let scraper = Arc::new(Scraper {
            store: store.clone(),
            dispatcher: dispatcher.clone(),
            service: service.clone(),
            started_at: node.started_at,
            max_connections: shares.connections,
            latest_vitals: Default::default(),
        });
        let router = api::router(service.clone(), inbound_listener.is_none());
        let mut listeners = vec![(listener, site(router.merge(scraper.clone().for_admins())))];
        if let Some(address) = settings.metrics_listen {
            let (listener, address) = bind(address.0, "--metrics-listen").await?;
            tracing::info!(%address, "metrics are served with no token");
            let (max_connections, spare_connections) = (METRICS_CONNECTIONS, METRICS_CONNECTIONS);
            let open = site(scraper.for_anyone());
            listeners.push((
                listener,
                http::Site { tls: None, max_connections, spare_connections, ..open },
            ));
        }
        listeners.extend(
            inbound_listener.map(|listener| (listener, site(api::inbound_router(service.clone())))),
        );

        let upkeep = Upkeep {
            store,
            dispatcher: dispatcher.clone(),
            service: service.clone(),
            retention: settings.retention(),
        };
        let mut server = Self {
            address,
            admin_token_origin,
            inbound_address,
            listeners,
            reloader,
            _renewal: certificate.map(|certificate| spawn(certificate.follow())),
            service,
            dispatcher,
            engine,
            upkeep,
            stopping: CancellationToken::new(),
            stop_timeout,
            membership: None,
        };
        match cluster.zip(due_elsewhere) {
            Some((cluster, due_elsewhere)) => server.join(cluster, node, due_elsewhere).await?,
            None => drop(server.dispatcher.own(ShardSet::ALL, None).await),
        }
        Ok(server)
    }

    async fn join(
        &mut self,
        cluster: Cluster,
        node: Node,
        due_elsewhere: mpsc::UnboundedReceiver<DueLanes>,
    ) -> anyhow::Result<()> {
        let keeper = Keeper::join(cluster.clone(), self.dispatcher.clone(), node).await?;
        let (shared, service, dispatcher, rebalance) = (
            cluster.clone(),
            self.service.clone(),
            self.dispatcher.clone(),
            keeper.rebalance.clone(),
        );
        let notices = spawn(async move {
            tokio::join!(
                cluster::announce_due_lanes(&shared, due_elsewhere),
                cluster::listen(&shared, &service, &dispatcher, &rebalance)
            );
        });
        self.membership = Some(Membership {
            cluster,
            keeper: spawn(keeper.run(self.stopping.clone())),
            _notices: notices,
        });
        Ok(())
    }

    /// Serves until `stop`. Then it accepts nothing more, lets requests and attempts finish, and
    /// records their results.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let listeners = self.listeners.into_iter();
        let serving = join_all(
            listeners.map(|(listener, site)| http::serve(listener, site, self.stopping.clone())),
        );
        let mut serving = spawn(serving.map(drop));
        let service = self.service.clone();
        let mut background = spawn(async move { service.run_background().await });
        let mut upkeep = AbortOnDropHandle::new(tokio::spawn(self.upkeep.run()));
        tokio::select! {
            () = stop => {}
            reason = &mut upkeep => return Err(reason?),
            _ = &mut self.engine => bail!("the sender stopped unexpectedly"),
            _ = &mut background => bail!("the background work stopped unexpectedly"),
            _ = &mut serving => bail!("the listener stopped unexpectedly"),
        }

        tracing::info!("stopping");
        drop((background, upkeep));
        self.dispatcher.stop_starting();
        self.stopping.cancel();
        let finishing = async {
            serving.await?;
            self.service.write_source_notes().await;
            self.dispatcher.finish();
            anyhow::Ok(self.engine.await?)
        };
        let finished = tokio::time::timeout(self.stop_timeout, finishing).await;
        finished
            .context("some results could not be recorded; those attempts will be made again")??;
        if let Some(membership) = self.membership
            && !matches!(tokio::time::timeout(LEAVE_TIMEOUT, membership.leave()).await, Ok(Ok(())))
        {
            tracing::warn!(
                "can't tell the other nodes; they will take over when the lease runs out"
            );
        }
        Ok(())
    }
}

impl Membership {
    /// The last notice also makes the others look for what this node accepted at the very end.
    async fn leave(self) -> anyhow::Result<()> {
        self.keeper.await?;
        self.cluster.leave().await?;
        Ok(self.cluster.announce(&Notice::Rebalance).await?)
    }
}

async fn bind(address: SocketAddr, flag: &str) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await;
    let listener =
        listener.with_context(|| format!("can't listen on {address}; choose another {flag}"))?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

async fn reach_database(settings: &Settings, node: &NodeId) -> anyhow::Result<Database> {
    let password_file = settings.database_password_file.as_deref();
    let Some(url) = &settings.database else {
        ensure!(
            settings.database_direct.is_none() && password_file.is_none(),
            "--database-direct and --database-password-file need --database"
        );
        keys::refuse_lone_keys(settings)?;
        keys::create_folder(settings.data())?;
        return Ok(Database::sqlite(settings.data()).await?);
    };
    ensure!(
        settings.data.is_none(),
        "--data is for SQLite, and can't go with --database; keep one of them"
    );
    let address = postgres_address(url, password_file)?;
    let direct = settings
        .database_direct
        .as_ref()
        .map(|url| postgres_address(url, password_file))
        .transpose()?;
    let reached =
        Database::postgres(&address, direct.as_ref().unwrap_or(&address), node.clone()).await;
    reached.context(if direct.is_some() {
        "can't use --database with --database-direct"
    } else {
        "can't use --database"
    })
}
