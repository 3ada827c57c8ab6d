//! Applies changes to the catalog to this node's caches and to its scheduler.
//!
//! Every change increments the catalog's version and records what it affects. A node compares that
//! version with the last one it saw, and stops using what it knows of the records changed since.

use super::cache::{Cache, Missing, Sweep};
use super::entries::Cached;
use super::recent::RecentChanges;
use crate::dispatch::SchedulerHandle;
use crate::freshness::CHANGE_WAIT;
use hookpost_store::{CatalogVersion, Change, ChangeFeed, Cluster, Notification, StoreError};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;
use tokio::time::Instant;

const CHECK_TIMEOUT: Duration = Duration::from_secs(3);
/// After this many changes, the caches are swept, so that the changes can be forgotten.
const MAX_RECENT_CHANGES: usize = 100_000;
/// Other tasks get a turn after this many changes have been added.
const CHANGES_PER_STEP: usize = 4096;

/// Guarantees that no node acts on the old state once a change has been acknowledged.
#[derive(Clone)]
pub struct CatalogSync(Arc<Shared>);

struct Shared {
    changes: ChangeFeed,
    cluster: Option<Cluster>,
    scheduler: SchedulerHandle,
    /// Locked while changes are applied, so whoever waits for it finds them applied in full.
    seen: tokio::sync::Mutex<Seen>,
    recent: Arc<RwLock<RecentChanges>>,
    caches: Mutex<Vec<Arc<dyn Sweep>>>,
}

struct Seen {
    version: CatalogVersion,
    checked_at: Instant,
}

impl CatalogSync {
    pub(crate) async fn new(
        changes: ChangeFeed,
        cluster: Option<Cluster>,
        scheduler: SchedulerHandle,
    ) -> Result<Self, StoreError> {
        let seen = Seen { checked_at: Instant::now(), version: changes.version().await? }.into();
        let (recent, caches) = Default::default();
        Ok(Self(Arc::new(Shared { changes, cluster, scheduler, seen, recent, caches })))
    }

    /// Creates a cache that follows the catalog's changes for the life of the process.
    pub fn cache<K, V>(&self, missing: Missing) -> Arc<Cache<K, V>>
    where
        K: Hash + Eq + Clone + Send + Sync + 'static,
        V: Cached,
    {
        let cache = Arc::new(Cache::new(self.0.recent.clone(), missing));
        self.0.caches.lock().unwrap_or_else(PoisonError::into_inner).push(cache.clone());
        cache
    }

    /// Makes sure that the caches may be used for a request that arrives now.
    pub async fn ensure_fresh(&self) -> Result<(), StoreError> {
        if self.0.scheduler.freshness().is_fresh() {
            Ok(())
        } else {
            Box::pin(self.refresh()).await
        }
    }

    /// Runs a write to the catalog, and returns once no node acts on the old state. Every write that
    /// changes or deletes a cached record must go through here, and must not be cancelled halfway.
    pub async fn apply<T, E: From<StoreError>>(
        &self,
        write: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let written = write.await?;
        let known_everywhere = tokio::time::sleep(CHANGE_WAIT);
        self.refresh().await?;
        if let Some(cluster) = &self.0.cluster
            && !cluster.is_alone().await.unwrap_or(false)
        {
            // If this fails, the other nodes find the change when they next use their caches.
            let _ = cluster.notify(&Notification::Changed).await;
            known_everywhere.await;
        }
        Ok(written)
    }

    /// Returns once no node acts on a state that is older than this call. A request that finds
    /// nothing to change must wait for this, because the request that made the change may still be
    /// waiting, or may have failed.
    pub async fn settle(&self) -> Result<(), StoreError> {
        self.apply(async { Ok(()) }).await
    }

    /// Applies every change that was committed before this call.
    pub(crate) async fn refresh(&self) -> Result<(), StoreError> {
        let refreshed = tokio::time::timeout(CHECK_TIMEOUT, self.refresh_to(Instant::now())).await;
        refreshed.map_err(|late| StoreError::Unavailable(late.into()))?
    }

    async fn refresh_to(&self, moment: Instant) -> Result<(), StoreError> {
        let Shared { changes, scheduler, recent, .. } = &*self.0;
        let mut seen = self.0.seen.lock().await;
        if seen.checked_at > moment {
            return Ok(());
        }
        let check = scheduler.freshness().begin_check();
        let changed = changes.since(seen.version).await?;
        if changed.is_reset {
            recent.write().unwrap_or_else(PoisonError::into_inner).reset();
        } else {
            for (step, changes) in changed.changes.chunks(CHANGES_PER_STEP).enumerate() {
                if step > 0 {
                    tokio::task::yield_now().await;
                }
                self.invalidate(changes);
            }
        }
        let (mut apps, mut lanes) = (Vec::new(), Vec::new());
        for change in changed.changes {
            match change {
                Change::App(app) | Change::AppDeleted(app) => apps.push(app),
                Change::Endpoint(lane) | Change::Delivery(lane) => lanes.push(lane),
                _ => {}
            }
        }
        if !apps.is_empty() || !lanes.is_empty() {
            scheduler.catalog_changed(apps, lanes).await;
        }
        *seen = Seen { version: changed.version, checked_at: check.began };
        scheduler.freshness().finish_check(check);
        Ok(())
    }

    fn invalidate(&self, changes: &[Change]) {
        let caches = self.0.caches.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut recent = self.0.recent.write().unwrap_or_else(PoisonError::into_inner);
        recent.add(changes);
        if recent.len() > MAX_RECENT_CHANGES {
            caches.iter().for_each(|cache| cache.sweep(&recent));
            recent.forget();
        }
    }
}
