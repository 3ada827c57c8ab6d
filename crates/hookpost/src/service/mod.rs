//! What Hookpost does for its users, whichever way they ask.
//!
//! A function that needs a permission takes a scope from [`access`] as proof of it, so a missing
//! check of the role or the tenant doesn't compile.

pub mod access;
pub mod apps;
mod background;
pub mod backlog;
pub mod backlog_actions;
pub mod checks;
mod circuits;
pub mod controls;
mod devices;
mod directory;
pub mod endpoint_rules;
pub mod endpoints;
pub mod event_types;
mod guesses;
pub mod history;
pub mod holds;
pub mod inbound;
pub mod input;
mod internal;
pub mod log;
pub mod login;
pub mod nodes;
mod outages;
pub mod overview;
mod passwords;
pub mod portal;
pub mod profiles;
pub mod publish;
pub mod recovery;
pub mod replays;
mod scheduled;
mod schemas;
pub mod search;
mod source_notes;
pub mod sources;
pub mod subscriptions;
pub mod tenants;
pub mod tokens;
pub mod users;

pub use access::new_token;

use crate::dispatch::{CHANGE_WAIT, Dispatcher};
use crate::egress::Egress;
use crate::error::{Error, Result};
use directory::Directory;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_store::{Cluster, Node, Notice, Store, TokenHash};
use passwords::Passwords;
use publish::PublishLimits;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;

pub struct Service {
    store: Store,
    cluster: Option<Cluster>,
    node: Node,
    dispatcher: Dispatcher,
    egress: Arc<Egress>,
    profiles: Profiles,
    public_url: Option<String>,
    pub portal_origins: Vec<String>,
    source_notes: source_notes::Notebook,
    pub limits: PublishLimits,
    alert_after: Duration,
    admin_token: TokenHash,
    directory: Directory,
    schemas: schemas::Schemas,
    passwords: Passwords,
    /// Rung when there is a replay to run or an app to purge.
    jobs: Notify,
    /// Rung when deliveries may be pending that the scheduler has not heard of.
    survey: Notify,
    /// Rung when a scheduled delivery may have to join its line sooner than was known.
    scheduled: Notify,
}

/// What the service works with.
pub struct Parts {
    pub store: Store,
    pub cluster: Option<Cluster>,
    pub node: Node,
    pub dispatcher: Dispatcher,
    pub egress: Arc<Egress>,
    pub profiles: Profiles,
    /// With no slash at its end.
    pub public_url: Option<String>,
    /// The origins that may frame the portal.
    pub portal_origins: Vec<String>,
    /// For how long an endpoint must fail before an alert says so.
    pub alert_after: Duration,
}

impl Service {
    pub async fn new(parts: Parts, limits: PublishLimits, admin_token: &Secret) -> Result<Self> {
        let Parts {
            store,
            cluster,
            node,
            dispatcher,
            egress,
            profiles,
            public_url,
            portal_origins,
            alert_after,
        } = parts;
        Ok(Self {
            directory: Directory::new(store.clone(), dispatcher.clone()).await?,
            admin_token: TokenHash::of(admin_token),
            schemas: schemas::Schemas::new(),
            passwords: Passwords::default(),
            jobs: Notify::new(),
            source_notes: Default::default(),
            public_url,
            portal_origins,
            survey: Notify::new(),
            scheduled: Notify::new(),
            store,
            cluster,
            node,
            dispatcher,
            egress,
            profiles,
            limits,
            alert_after,
        })
    }

    pub async fn check_ready(&self) -> Result<()> {
        self.directory.catch_up().await?;
        self.dispatcher.fault().await.map_or(Ok(()), |fault| Err(Error::unavailable(fault)))
    }

    /// Runs a change to the catalog. Once this returns, no node acts on the old state.
    async fn change<T, E: Into<Error>>(
        &self,
        change: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let changed = change.await.map_err(Into::into)?;
        let known_everywhere = tokio::time::sleep(CHANGE_WAIT);
        self.directory.catch_up().await?;
        if let Some(cluster) = &self.cluster
            && !cluster.is_alone().await.unwrap_or(false)
        {
            self.announce_change().await;
            known_everywhere.await;
        }
        Ok(changed)
    }

    /// If it fails, the other nodes find the change at their next poll or use.
    async fn announce_change(&self) {
        if let Some(cluster) = &self.cluster {
            let _ = cluster.announce(&Notice::Changed).await;
        }
    }
}

/// An id that is unique everywhere, and sorts by time.
pub fn new_id<T: FromStr<Err: std::fmt::Debug>>(prefix: &str) -> T {
    let mut buffer = uuid::Uuid::encode_buffer();
    let unique = uuid::Uuid::now_v7().simple().encode_lower(&mut buffer);
    [prefix, "_", unique].concat().parse().expect("letters, digits and an underscore make an id")
}
