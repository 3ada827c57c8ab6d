//! The apps that were recently used, with their endpoints.
//!
//! After a change, only the app's own row or the changed endpoints are read again. Small apps are
//! loaded together, and a large one is loaded in pages, between those of other tenants.

use super::batcher::{Batcher, Lookup};
use super::cache::{Cache, Missing};
use super::entries::Cached;
use super::recent::ChangesSince;
use super::sync::CatalogSync;
use crate::endpoint_set::EndpointSet;
use futures_util::future::try_join_all;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppKey, EndpointKey, TenantKey, Uid};
use hookpost_core::profile::Profiles;
use hookpost_store::{App, AppStore, Change, EndpointLookups, StoreError};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

const APPS_PER_QUERY: usize = 1000;
const PAGE: usize = EndpointLookups::PER_QUERY;
/// This much memory for endpoints counts as much in the cache as one app.
const BYTES_PER_WEIGHT: usize = 2048;

/// An app, with all that routing needs to know of it.
pub struct AppEntry {
    /// The app itself.
    pub app: App,
    /// Its endpoints. Their failure counts are not kept up to date.
    pub endpoints: EndpointSet,
}

impl AppEntry {
    fn has_stale_row(&self, changes: ChangesSince<'_>) -> bool {
        let App { key, tenant, .. } = self.app;
        changes.any_of(&[Change::App(key), Change::AppDeleted(key), Change::TenantDeleted(tenant)])
    }
}

impl Cached for AppEntry {
    fn tenant(&self) -> Option<TenantKey> {
        Some(self.app.tenant)
    }

    fn is_stale(&self, changes: ChangesSince<'_>) -> bool {
        self.has_stale_row(changes) || changes.endpoints_of(self.app.key).next().is_some()
    }

    fn weight(&self) -> usize {
        1 + (self.app.settings.metadata.byte_len() + self.endpoints.memory_bytes())
            / BYTES_PER_WEIGHT
    }
}

/// Finds apps by their id or their uid.
#[derive(Clone)]
pub struct AppCache {
    cache: Arc<Cache<(TenantKey, Uid), AppEntry>>,
    loader: Arc<Loader>,
}

/// An app, and the endpoint that a page of its endpoints follows.
type PageStart = (AppKey, Option<EndpointKey>);

struct Loader {
    profiles: Profiles,
    apps: Arc<Batcher<(TenantKey, Uid), (App, usize)>>,
    small_apps: Arc<Batcher<AppKey, Vec<Endpoint>>>,
    pages: Arc<Batcher<PageStart, Vec<Endpoint>>>,
    endpoints: Arc<Batcher<EndpointKey, Endpoint>>,
}

/// A stale entry, and the parts of it that must be read again.
struct Outdated {
    entry: Arc<AppEntry>,
    has_stale_row: bool,
    endpoints: BTreeSet<EndpointKey>,
}

impl Outdated {
    /// Returns `None` if there are so many changes that loading the whole app is quicker.
    fn new((entry, changes): (&Arc<AppEntry>, ChangesSince<'_>)) -> Option<Self> {
        let mut changed = changes.endpoints_of(entry.app.key);
        let endpoints = changed.by_ref().take(PAGE).collect();
        let has_stale_row = entry.has_stale_row(changes);
        changed.next().is_none().then(|| Self { entry: entry.clone(), has_stale_row, endpoints })
    }
}

impl AppCache {
    pub(crate) fn new(
        apps: AppStore,
        endpoints: EndpointLookups,
        profiles: Profiles,
        catalog: &CatalogSync,
    ) -> Self {
        let loader = Loader {
            profiles,
            apps: Batcher::new(apps, APPS_PER_QUERY, |store, ids| async move {
                store.look_up(&ids).await
            }),
            small_apps: Batcher::new(endpoints.clone(), PAGE, |store, apps| async move {
                store.of_apps(&apps).await
            }),
            pages: Batcher::new(endpoints.clone(), 1, |store, starts: Vec<PageStart>| async move {
                let (app, after) = starts[0];
                Ok(HashMap::from([((app, after), store.page(app, after).await?)]))
            }),
            endpoints: Batcher::new(endpoints, PAGE, |store, keys| async move {
                store.by_key(&keys).await
            }),
        };
        Self { cache: catalog.cache(Missing::LookUpAgain), loader: Arc::new(loader) }
    }

    /// Returns `None` if the tenant has no such app. Concurrent calls share their queries.
    pub async fn get(&self, tenant: TenantKey, id: &Uid) -> Lookup<Arc<AppEntry>> {
        let key = (tenant, id.clone());
        let loading = self.cache.get_or_update(&key, |stale| {
            self.loader.clone().load(tenant, id.clone(), stale.and_then(Outdated::new))
        });
        loading.await
    }
}

impl Loader {
    async fn load(
        self: Arc<Self>,
        tenant: TenantKey,
        id: Uid,
        outdated: Option<Outdated>,
    ) -> Lookup<AppEntry> {
        let found = match &outdated {
            Some(Outdated { entry, has_stale_row: false, .. }) => {
                Some((entry.app.clone(), entry.endpoints.len()))
            }
            _ => self.apps.clone().get(Some(tenant), (tenant, id)).await?,
        };
        let Some((app, endpoint_count)) = found else { return Ok(None) };
        // The id may belong to a new app by now.
        let endpoints = match outdated.filter(|outdated| outdated.entry.app.key == app.key) {
            Some(Outdated { entry, endpoints: keys, .. }) => {
                let read = keys.iter().map(|key| self.endpoints.clone().get(Some(tenant), *key));
                let current = try_join_all(read).await?;
                entry.endpoints.updated(&self.profiles, keys.into_iter().zip(current).collect())
            }
            None => EndpointSet::new(&self.profiles, self.read_all(&app, endpoint_count).await?),
        };
        Ok(Some(AppEntry { app, endpoints }))
    }

    async fn read_all(&self, app: &App, count: usize) -> Result<Vec<Endpoint>, Arc<StoreError>> {
        let tenant = Some(app.tenant);
        if count < PAGE {
            let found = self.small_apps.clone().get_rows(tenant, app.key, count.max(1)).await?;
            return Ok(found.unwrap_or_default());
        }
        let mut all: Vec<Endpoint> = Vec::with_capacity(count);
        loop {
            let start = (app.key, all.last().map(|last| last.key));
            let page = self.pages.clone().get(tenant, start).await?.unwrap_or_default();
            let is_last = page.len() < PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }
}
