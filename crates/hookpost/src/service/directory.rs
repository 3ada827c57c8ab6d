//! The callers, tenants and apps that requests have lately needed. Only what exists is cached.

use super::access::Caller;
use crate::dispatch::Dispatcher;
use crate::error::Result;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{AppId, TenantId, TenantKey};
use hookpost_store::{App, CatalogVersion, Store, Tenant, TokenHash};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

/// A cache that grows past this starts afresh.
const MAX_ENTRIES: usize = 100_000;

pub struct AppEntry {
    pub app: App,
    /// For matching. Their failure counts are not kept up to date.
    pub endpoints: Vec<Endpoint>,
}

pub struct Directory {
    store: Store,
    /// Locked while changes are applied, so whoever waits for it finds them applied in full.
    seen: tokio::sync::Mutex<CatalogVersion>,
    callers: Cache<TokenHash, Caller>,
    tenants: Cache<TenantId, Tenant>,
    apps: Cache<(TenantKey, AppId), AppEntry>,
}

impl Directory {
    pub async fn new(store: Store) -> Result<Self> {
        let seen = store.catalog_version().await?.into();
        Ok(Self { store, seen, callers: Cache::new(), tenants: Cache::new(), apps: Cache::new() })
    }

    pub async fn caller(&self, hash: TokenHash) -> Result<Option<Arc<Caller>>> {
        let load = || async {
            if let Some(token) = self.store.token_by_hash(hash).await? {
                return Ok(Some(Caller { grant: token.grant, login: None }));
            }
            Ok(self.store.login(hash).await?.map(|login| Caller::logged_in(login, hash)))
        };
        self.callers.get(&hash, load).await
    }

    pub async fn tenant(&self, id: &TenantId) -> Result<Option<Arc<Tenant>>> {
        self.tenants.get(id, || async { Ok(self.store.tenant(id).await?) }).await
    }

    pub async fn app(&self, tenant: TenantKey, id: &AppId) -> Result<Option<Arc<AppEntry>>> {
        let load = || async {
            let Some(app) = self.store.app(tenant, id).await? else { return Ok(None) };
            Ok(Some(AppEntry { endpoints: self.store.all_endpoints(app.key).await?, app }))
        };
        self.apps.get(&(tenant, id.clone()), load).await
    }

    /// Forgets what has changed in the store, and has the scheduler do the same.
    pub async fn catch_up(&self, dispatcher: &Dispatcher) -> Result<()> {
        let mut seen = self.seen.lock().await;
        let changes = self.store.changes_since(*seen).await?;
        if changes.version == *seen {
            return Ok(());
        }
        self.callers.forget(|_| true);
        self.tenants.forget(|_| true);
        if !changes.apps.is_empty() {
            let changed: HashSet<_> = changes.apps.iter().collect();
            self.apps.forget(|entry| changed.contains(&entry.app.key));
            dispatcher.apps_changed(changes.apps).await;
        }
        *seen = changes.version;
        Ok(())
    }
}

struct Cache<K, V>(RwLock<Entries<K, V>>);

struct Entries<K, V> {
    /// Counts evictions. What was loaded before one may be older than it, and is not kept.
    generation: u64,
    values: HashMap<K, Arc<V>>,
}

impl<K: Hash + Eq + Clone, V> Cache<K, V> {
    fn new() -> Self {
        Self(RwLock::new(Entries { generation: 0, values: HashMap::new() }))
    }

    async fn get<F>(&self, key: &K, load: impl FnOnce() -> F) -> Result<Option<Arc<V>>>
    where
        F: Future<Output = Result<Option<V>>>,
    {
        let generation = {
            let entries = self.0.read().unwrap_or_else(PoisonError::into_inner);
            if let Some(value) = entries.values.get(key) {
                return Ok(Some(value.clone()));
            }
            entries.generation
        };
        let Some(value) = Box::pin(load()).await?.map(Arc::new) else { return Ok(None) };
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.generation == generation {
            if entries.values.len() >= MAX_ENTRIES {
                entries.values.clear();
            }
            entries.values.insert(key.clone(), value.clone());
        }
        Ok(Some(value))
    }

    fn forget(&self, is_stale: impl Fn(&V) -> bool) {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        entries.generation += 1;
        entries.values.retain(|_, value| !is_stale(value));
    }
}
