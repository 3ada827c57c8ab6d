//! Runs the steps of erasures.

use crate::catalog::CatalogSync;
use crate::{clock, metrics};
use hookpost_core::erasure::ErasureStatus;
use hookpost_core::ids::TenantKey;
use hookpost_store::{BulkThrottle, Erasure, ErasureStore, StoreError, Wipe};
use std::sync::Once;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const SHORT_PAUSE: Duration = Duration::from_millis(250);
/// Each try to empty the write-ahead log delays commits, and a backup can block it for minutes.
const PAUSE_WHILE_BLOCKED: Duration = Duration::from_secs(10);

static ASKED_FOR_RESTART: Once = Once::new();

#[derive(Clone)]
pub struct ErasureRunner {
    pub store: ErasureStore,
    pub catalog: CatalogSync,
    pub throttle: BulkThrottle,
}

impl ErasureRunner {
    /// Runs a step of the tenant's erasure that follows `last`, and returns whether it had one.
    pub async fn step(
        &self,
        tenant: TenantKey,
        last: &mut Option<Erasure>,
    ) -> Result<bool, StoreError> {
        *last = self.store.next(tenant, last.as_ref()).await?;
        let Some(erasure) = last else { return Ok(false) };
        if erasure.status == ErasureStatus::Running {
            self.erase(tenant, erasure).await?;
        } else if self.store.waits_for_purge(erasure).await? {
            self.pause_wiping(tenant, SHORT_PAUSE).await?;
        } else {
            match self.throttle.job_step(tenant, self.store.wipe(erasure, clock::now())).await? {
                Wipe::Done | Wipe::Unfinished => {}
                Wipe::Blocked => self.pause_wiping(tenant, PAUSE_WHILE_BLOCKED).await?,
                Wipe::NeedsRewrite => {
                    ASKED_FOR_RESTART.call_once(|| {
                        tracing::warn!(
                            "an erasure can't complete, because the disk was once too full to overwrite \
                             deleted rows; restart the server with twice the database's size free"
                        );
                    });
                    self.pause_wiping(tenant, PAUSE_WHILE_BLOCKED).await?;
                }
            }
        }
        Ok(true)
    }

    /// Spends the time on the tenant's running erasures, which must not wait for another's files.
    async fn pause_wiping(&self, tenant: TenantKey, pause: Duration) -> Result<(), StoreError> {
        let (end, mut last) = (Instant::now() + pause, None);
        while Instant::now() < end {
            last = self.store.next_running(tenant, last.as_ref()).await?;
            match &last {
                Some(erasure) => self.erase(tenant, erasure).await?,
                None => sleep(SHORT_PAUSE).await,
            }
        }
        Ok(())
    }

    async fn erase(&self, tenant: TenantKey, erasure: &Erasure) -> Result<(), StoreError> {
        let step = self.throttle.job_step(tenant, self.store.plan(erasure)).await?;
        if !erasure.request.is_dry_run && !step.events.is_empty() {
            let keys = step.keys();
            let withdrawing = self.store.eraser.withdraw(&keys, erasure.created_at, None);
            let cancelled = self.throttle.job_step(tenant, withdrawing).await?;
            metrics::count_dropped(cancelled);
            // An interrupted step may have cancelled deliveries too.
            if cancelled > 0 || step.events.iter().any(|event| event.erased_at.is_some()) {
                self.catalog.settle().await?;
            }
        }
        self.throttle.job_step(tenant, self.store.finish_step(erasure, step, clock::now())).await
    }
}
