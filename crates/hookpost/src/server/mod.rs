//! Puts the parts together, runs them, and takes them down in order.

mod http;
mod keys;
pub mod settings;

use crate::dispatch::Dispatcher;
use crate::egress::{self, Egress, Resolver};
use crate::service::Service;
use crate::{api, clock};
use anyhow::{Context, bail};
use hookpost_core::profile::Profiles;
use hookpost_core::scheduler::Limits;
use hookpost_store::{Database, Store};
use settings::Settings;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub use keys::{ADMIN_TOKEN_FILE, Origin};

/// The longest attempt of a built-in profile takes 20 s, and its result needs a commit.
const STOP_TIMEOUT: Duration = Duration::from_secs(28);
const WANTED_FILE_DESCRIPTORS: u64 = 65_536;

pub struct Server {
    pub address: SocketAddr,
    pub admin_token_origin: Origin,
    listener: TcpListener,
    max_connections: usize,
    service: Arc<Service>,
    dispatcher: Dispatcher,
    engine: JoinHandle<()>,
}

impl Server {
    pub async fn start(settings: &Settings, resolver: Arc<dyn Resolver>) -> anyhow::Result<Self> {
        let limits = settings.publish_limits()?;
        let tls = egress::client_config(settings.ca_cert.as_deref())?;
        let given = keys::Given::read(settings)?;

        let folder = settings.data();
        keys::create_folder(folder)?;
        let database = Database::sqlite(folder).await?;
        let master_key = given.master_key(folder, database.is_new().await?)?;
        let store = Store::open(database, master_key, clock::now()).await?;
        let (admin_token, admin_token_origin) = given.admin_token(folder)?;

        let address = settings.listen();
        let listener = TcpListener::bind(address).await;
        let listener = listener
            .with_context(|| format!("can't listen on {address}; choose another --listen"))?;

        // Half of the file descriptors are for sending: an eighth for each pool and for idling.
        let descriptors = rlimit::increase_nofile_limit(WANTED_FILE_DESCRIPTORS)?
            .min(WANTED_FILE_DESCRIPTORS) as usize;
        let pool_attempts = Limits::default().pool_attempts.min(descriptors / 8);
        let egress = Arc::new(Egress::new(settings.callback_rule(), resolver, tls, pool_attempts));
        let profiles = Profiles::built_in();
        let scheduling = Limits { pool_attempts, ..Limits::default() };
        let (dispatcher, engine) =
            Dispatcher::new(store.clone(), egress.clone(), profiles.clone(), scheduling);
        let service =
            Service::new(store, dispatcher.clone(), egress, profiles, limits, &admin_token).await?;
        Ok(Self {
            address: listener.local_addr()?,
            admin_token_origin,
            listener,
            max_connections: descriptors * 3 / 8,
            service: Arc::new(service),
            dispatcher,
            engine: tokio::spawn(engine),
        })
    }

    /// Serves until `stop`. Then it accepts nothing more, lets requests and attempts finish, and
    /// records their results.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let stopping = CancellationToken::new();
        let router = api::router(self.service.clone());
        let serving = tokio::spawn(http::serve(
            self.listener,
            router,
            self.max_connections,
            stopping.clone(),
        ));
        let mut serving = AbortOnDropHandle::new(serving);
        let background = tokio::spawn(async move { self.service.run_background().await });
        let mut background = AbortOnDropHandle::new(background);
        tokio::select! {
            () = stop => {}
            _ = &mut self.engine => bail!("the sender stopped unexpectedly"),
            _ = &mut background => bail!("the background work stopped unexpectedly"),
            _ = &mut serving => bail!("the listener stopped unexpectedly"),
        }

        tracing::info!("stopping");
        drop(background);
        stopping.cancel();
        self.dispatcher.stop_starting();
        let finishing = async {
            serving.await?;
            self.dispatcher.finish();
            self.engine.await
        };
        let finished = tokio::time::timeout(STOP_TIMEOUT, finishing).await;
        Ok(finished
            .context("some results could not be recorded; those attempts will be made again")??)
    }
}
