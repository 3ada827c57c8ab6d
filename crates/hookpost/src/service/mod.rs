//! What Hookpost does for its users, whichever way they ask.
//!
//! A function that needs a permission takes a scope from [`access`] as proof of it, so a missing
//! check of the role or the tenant doesn't compile.

pub mod access;
pub mod apps;
mod background;
pub mod checks;
mod directory;
pub mod endpoint_rules;
pub mod endpoints;
pub mod input;
pub mod log;
pub mod login;
mod passwords;
pub mod profiles;
pub mod publish;
pub mod replays;
pub mod subscriptions;
pub mod tenants;
pub mod tokens;
pub mod users;

pub use access::new_token;

use crate::dispatch::Dispatcher;
use crate::egress::Egress;
use crate::error::{Error, Result};
use directory::Directory;
use hookpost_core::profile::Profiles;
use hookpost_core::secret::Secret;
use hookpost_store::{Store, TokenHash};
use passwords::Passwords;
use publish::PublishLimits;
use std::str::FromStr;
use std::sync::Arc;
use tokio::sync::Notify;

pub struct Service {
    store: Store,
    dispatcher: Dispatcher,
    egress: Arc<Egress>,
    profiles: Profiles,
    pub limits: PublishLimits,
    admin_token: TokenHash,
    directory: Directory,
    passwords: Passwords,
    /// Rung when there is a replay to run or an app to purge.
    jobs: Notify,
}

impl Service {
    pub async fn new(
        store: Store,
        dispatcher: Dispatcher,
        egress: Arc<Egress>,
        profiles: Profiles,
        limits: PublishLimits,
        admin_token: &Secret,
    ) -> Result<Self> {
        Ok(Self {
            directory: Directory::new(store.clone()).await?,
            admin_token: TokenHash::of(admin_token),
            passwords: Passwords::default(),
            jobs: Notify::new(),
            store,
            dispatcher,
            egress,
            profiles,
            limits,
        })
    }

    pub async fn check_ready(&self) -> Result<()> {
        if let Some(fault) = self.dispatcher.fault() {
            return Err(Error::unavailable(fault));
        }
        self.store.catalog_version().await?;
        Ok(())
    }

    /// Runs a change to the catalog. Once this returns, nothing acts on the old state.
    async fn change<T, E: Into<Error>>(
        &self,
        change: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let changed = change.await.map_err(Into::into)?;
        self.directory.catch_up(&self.dispatcher).await?;
        Ok(changed)
    }
}

/// An id that is unique everywhere, and sorts by time.
fn new_id<T: FromStr<Err: std::fmt::Debug>>(prefix: &str) -> T {
    let mut buffer = uuid::Uuid::encode_buffer();
    let unique = uuid::Uuid::now_v7().simple().encode_lower(&mut buffer);
    [prefix, "_", unique].concat().parse().expect("letters, digits and an underscore make an id")
}
