//! The callers, tenants, apps, sources and schemas that requests have lately needed. Only what
//! exists is cached.

use super::access::Caller;
use super::schemas::SchemaHash;
use crate::dispatch::Dispatcher;
use crate::error::{Error, Result};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::history::Actor;
use hookpost_core::ids::{AppId, EventType, SourceId, TenantId, TenantKey};
use hookpost_store::{App, CatalogVersion, Source, Store, StoreError, Tenant, TokenHash};
use hookpost_verify::{Credential, Verifier};
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

/// A cache that grows past this starts afresh.
const MAX_ENTRIES: usize = 100_000;
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

pub struct AppEntry {
    pub app: App,
    /// For matching. Their failure counts are not kept up to date.
    pub endpoints: Vec<Endpoint>,
}

struct Seen {
    version: CatalogVersion,
    checked_at: Instant,
}

pub struct SourceEntry {
    pub source: Source,
    pub verifier: Verifier,
}

pub struct Directory {
    store: Store,
    dispatcher: Dispatcher,
    /// Locked while changes are applied, so whoever waits for it finds them applied in full.
    seen: tokio::sync::Mutex<Seen>,
    callers: Cache<TokenHash, Caller>,
    tenants: Cache<TenantId, Tenant>,
    apps: Cache<(TenantKey, AppId), AppEntry>,
    sources: Cache<SourceId, SourceEntry>,
    types_with_schema: Cache<TenantKey, HashSet<EventType>>,
    schemas: Cache<(TenantKey, EventType), SchemaHash>,
}

impl Directory {
    pub async fn new(store: Store, dispatcher: Dispatcher) -> Result<Self> {
        let seen =
            Seen { checked_at: Instant::now(), version: store.catalog_version().await? }.into();
        Ok(Self {
            store,
            dispatcher,
            seen,
            callers: Cache::new(),
            tenants: Cache::new(),
            apps: Cache::new(),
            sources: Cache::new(),
            types_with_schema: Cache::new(),
            schemas: Cache::new(),
        })
    }

    pub async fn caller(&self, hash: TokenHash) -> Result<Option<Arc<Caller>>> {
        let load = || async {
            if let Some(token) = self.store.token_by_hash(hash).await? {
                let actor = Actor::Token(token.id, token.name);
                return Ok(Some(Caller { grant: token.grant, login: None, actor }));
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

    pub async fn source(&self, id: &SourceId) -> Result<Option<Arc<SourceEntry>>> {
        let load = || async {
            let Some(source) = self.store.source(id).await? else { return Ok(None) };
            let credentials = source.settings.secrets.iter().map(|saved| Credential {
                secret: saved.secret.expose().into(),
                event_type: saved.event_type.clone(),
                verification_token: saved
                    .verification_token
                    .as_ref()
                    .map(|token| token.expose().into()),
            });
            let verifier = Verifier::new(source.scheme, credentials).map_err(Error::internal)?;
            Ok(Some(SourceEntry { source, verifier }))
        };
        self.sources.get(id, load).await
    }

    /// Identifies the schema of an event type, if it has one.
    pub async fn schema(
        &self,
        tenant: TenantKey,
        name: &EventType,
    ) -> Result<Option<Arc<SchemaHash>>> {
        let list = || async {
            Ok(Some(self.store.types_with_schema(tenant).await?.into_iter().collect()))
        };
        if !self
            .types_with_schema
            .get(&tenant, list)
            .await?
            .is_some_and(|names| names.contains(name))
        {
            return Ok(None);
        }
        let load = || async {
            let cataloged = self.store.event_type(tenant, name).await?;
            let json = cataloged.and_then(|cataloged| cataloged.definition.schema);
            Ok(json.map(|json| SchemaHash::of(&json)))
        };
        self.schemas.get(&(tenant, name.clone()), load).await
    }

    /// Makes sure that the caches may be used for a request that arrives now.
    pub async fn confirm(&self) -> Result<()> {
        if self.dispatcher.standing().is_confirmed() {
            Ok(())
        } else {
            Box::pin(self.catch_up()).await
        }
    }

    /// Forgets what has changed in the store, and has the scheduler do the same.
    pub async fn catch_up(&self) -> Result<()> {
        let caught_up =
            tokio::time::timeout(CHECK_TIMEOUT, self.apply_changes_before(Instant::now())).await;
        caught_up.map_err(|late| StoreError::Unavailable(late.into()))?
    }

    async fn apply_changes_before(&self, moment: Instant) -> Result<()> {
        let mut seen = self.seen.lock().await;
        if seen.checked_at > moment {
            return Ok(());
        }
        let check = self.dispatcher.standing().begin_check();
        let changes = self.store.changes_since(seen.version).await?;
        if changes.version != seen.version {
            self.callers.forget(|_| true);
            self.tenants.forget(|_| true);
            self.types_with_schema.forget(|_| true);
            self.schemas.forget(|_| true);
        }
        // After a failover to a replica that lagged, whole apps and sources may be gone.
        if !changes.version.continues(seen.version) {
            self.apps.forget(|_| true);
            self.sources.forget(|_| true);
        }
        if !changes.apps.is_empty() {
            let changed: HashSet<_> = changes.apps.iter().collect();
            self.apps.forget(|entry| changed.contains(&entry.app.key));
            self.sources.forget(|entry| changed.contains(&entry.source.app));
            self.dispatcher.apps_changed(changes.apps).await;
        }
        *seen = Seen { version: changes.version, checked_at: check.began };
        self.dispatcher.standing().confirm(check);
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
