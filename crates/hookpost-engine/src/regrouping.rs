//! Keeps deliveries in order across a change of an endpoint's `ordering`.
//!
//! The change marks the endpoint, which stops its attempts until its backlog has been regrouped.
//! An event that was routed under the old setting can still commit afterwards. So regrouping begins
//! only when every node knows of the change, and this node's commits in progress have ended. A
//! commit that is later still notices that its routes are out of date, and has the endpoint
//! regrouped again before its publisher gets a response.

use crate::catalog::{AppCache, CatalogSync};
use crate::clock;
use crate::waker::Waker;
use hookpost_core::Causes;
use hookpost_core::ids::{AppId, AppKey, LaneId, TenantKey};
use hookpost_store::{BulkThrottle, NewEvent, RegroupStore, Regrouping, StoreError};
use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// A request takes this many steps itself, and leaves the rest to the background job.
const STEPS_PER_REQUEST: usize = 6;

/// The ids of the apps of some events, by which the cache finds them.
pub(crate) type AppIds = BTreeMap<AppKey, AppId>;

/// Regroups the backlogs of endpoints whose `ordering` has changed, or that were deleted.
#[derive(Clone)]
pub struct Regrouper {
    pub(crate) store: RegroupStore,
    pub(crate) throttle: BulkThrottle,
    pub(crate) apps: AppCache,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    /// Tracks the commits that have begun since a regrouping last waited for them.
    pub(crate) commits: Arc<Mutex<TaskTracker>>,
}

impl Regrouper {
    /// Call it after such a change. It finishes a small backlog before it returns, and leaves a
    /// large one, or any failure, to the background job.
    pub async fn start(&self, tenant: TenantKey, lane: LaneId) {
        let try_to_finish = async {
            for _ in 0..STEPS_PER_REQUEST {
                let Some(regrouping) = self.store.get(lane.endpoint).await? else {
                    return Ok(true);
                };
                if !regrouping.has_begun() {
                    self.begin(&regrouping).await?;
                } else if self.throttle.request_step(tenant, self.step(&regrouping)).await? {
                    return Ok(true);
                }
            }
            Ok::<_, StoreError>(false)
        };
        let finished = try_to_finish.await.inspect_err(|error| {
            tracing::warn!(error = %Causes(error), "can't regroup a backlog yet");
        });
        if !finished.unwrap_or(false) {
            self.waker.bulk_work_added().await;
        }
    }

    /// Waits until the steps will see what was routed under the old setting, and lets them begin.
    pub(crate) async fn begin(&self, regrouping: &Regrouping) -> Result<(), StoreError> {
        self.catalog.apply(async { Ok::<_, StoreError>(()) }).await?;
        self.wait_for_commits().await;
        self.store.begin(regrouping).await
    }

    /// Runs one step, and returns whether it was the last.
    pub(crate) async fn step(&self, regrouping: &Regrouping) -> Result<bool, StoreError> {
        let is_finished = self.store.step(regrouping, clock::now()).await?;
        if is_finished {
            self.catalog.refresh().await?;
            self.waker.bulk_work_added().await;
            self.waker.deliveries_changed([regrouping.lane]);
        }
        Ok(is_finished)
    }

    /// No regrouping begins on this node until the result is dropped.
    pub(crate) fn track_commit(&self) -> TaskTrackerToken {
        self.commits.lock().unwrap_or_else(PoisonError::into_inner).token()
    }

    /// Call it once the events have been committed. They are stored whatever happens here, so a
    /// failure is only logged.
    pub(crate) async fn check_routes(&self, apps: &AppIds, events: &[Arc<NewEvent>]) {
        if let Err(error) = self.restart_outdated(apps, events).await {
            tracing::warn!(error = %Causes(&*error), "can't check whether an endpoint's ordering has just changed");
        }
    }

    async fn restart_outdated(
        &self,
        apps: &AppIds,
        events: &[Arc<NewEvent>],
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.catalog.ensure_fresh().await?;
        let mut outdated = BTreeSet::new();
        for events in events.chunk_by(|one, next| one.app == next.app) {
            let app = events[0].app;
            let Some(current) = self.apps.get(events[0].tenant, &(&apps[&app]).into()).await?
            else {
                continue;
            };
            for route in events.iter().flat_map(|event| &event.routes) {
                let endpoint = current.endpoints.get(route.endpoint);
                if endpoint.is_some_and(|endpoint| endpoint.settings.ordering != route.ordering) {
                    outdated.insert(LaneId { app, endpoint: route.endpoint });
                }
            }
        }
        for lane in outdated {
            if self.store.restart(lane).await? {
                self.catalog.apply(async { Ok::<_, StoreError>(()) }).await?;
                self.waker.bulk_work_added().await;
            }
        }
        Ok(())
    }

    /// Returns when the commits that are in progress have ended. It doesn't wait for later ones.
    async fn wait_for_commits(&self) {
        let earlier = {
            let mut current = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
            let earlier = std::mem::take(&mut *current);
            earlier.close();
            // Whoever waits next must wait for these commits too.
            let inherited = earlier.clone();
            current.spawn(async move { inherited.wait().await });
            earlier
        };
        earlier.wait().await;
    }
}
