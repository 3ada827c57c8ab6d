//! A cache of catalog records that is emptied of whatever has changed.

use hookpost_core::ids::AppKey;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

/// A cache that grows past this is emptied.
const MAX_ENTRIES: usize = 100_000;

/// Which changes make a cached value stale.
pub enum DependsOn<V> {
    /// Any change to the catalog.
    Catalog,
    /// A change to the app that this function returns for the value.
    App(fn(&V) -> AppKey),
}

/// What has changed in the catalog since the last check.
pub struct Invalidation {
    pub apps: HashSet<AppKey>,
    /// The database has lost changes, as after a failover to a replica that lagged.
    pub went_back: bool,
}

pub trait Invalidate: Send + Sync {
    fn invalidate(&self, changed: &Invalidation);
}

/// Caches records that exist, and never the absence of one. [`crate::CatalogSync::cache`] creates
/// it. Call [`crate::CatalogSync::ensure_fresh`] once for each request before reading it.
pub struct Cache<K, V> {
    depends_on: DependsOn<V>,
    entries: RwLock<Entries<K, V>>,
}

struct Entries<K, V> {
    /// Counts invalidations. A load that began before one may be stale, so it is not kept.
    generation: u64,
    values: HashMap<K, Arc<V>>,
}

impl<K: Hash + Eq + Clone, V> Cache<K, V> {
    pub(super) fn new(depends_on: DependsOn<V>) -> Self {
        Self { depends_on, entries: RwLock::new(Entries { generation: 0, values: HashMap::new() }) }
    }

    /// Returns the cached value, or else what `load` finds.
    pub async fn get<F, E>(&self, key: &K, load: impl FnOnce() -> F) -> Result<Option<Arc<V>>, E>
    where
        F: Future<Output = Result<Option<V>, E>>,
    {
        let generation = {
            let entries = self.entries.read().unwrap_or_else(PoisonError::into_inner);
            if let Some(value) = entries.values.get(key) {
                return Ok(Some(value.clone()));
            }
            entries.generation
        };
        let Some(value) = Box::pin(load()).await?.map(Arc::new) else { return Ok(None) };
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entries.generation == generation {
            if entries.values.len() >= MAX_ENTRIES {
                entries.values.clear();
            }
            entries.values.insert(key.clone(), value.clone());
        }
        Ok(Some(value))
    }
}

impl<K: Send + Sync, V: Send + Sync> Invalidate for Cache<K, V> {
    fn invalidate(&self, changed: &Invalidation) {
        let app_of = match self.depends_on {
            DependsOn::App(app_of) if !changed.went_back => Some(app_of),
            _ => None,
        };
        if app_of.is_some() && changed.apps.is_empty() {
            return;
        }
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        entries.generation += 1;
        entries
            .values
            .retain(|_, value| app_of.is_some_and(|app_of| !changed.apps.contains(&app_of(value))));
    }
}
