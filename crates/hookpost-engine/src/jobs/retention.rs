//! Removes what is older than its retention from the log.

use crate::clock;
use crate::dispatch::SchedulerHandle;
use crate::metrics::METRICS;
use hookpost_core::Causes;
use hookpost_core::shard::Shard;
use hookpost_store::{
    DiskSpace, Policies, Retention, RetentionCutoffs, RetentionPass, StoreError, Sweep,
};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};
use tokio::time::sleep;

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// This is short, so that under steady load each pass has little to remove.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How often a pass starts at the oldest event, and also prunes the other tables. The passes in
/// between continue where the previous one ended.
const FULL_PASS_INTERVAL: Duration = Duration::from_secs(600);
/// After time spent on old events that must be kept, no full pass starts for this many times as
/// long.
const REST_FACTOR: u32 = 20;

/// While tenants or apps have their own retention, a full pass skips what earlier ones have settled.
/// This often, and after a retention has changed, it starts at the oldest event anyway.
const RESTART_INTERVAL: Duration = Duration::from_hours(24);

pub struct Pruner {
    pub store: Retention,
    pub disk: DiskSpace,
    pub scheduler: SchedulerHandle,
    pub retention: Duration,
    pub audit_retention: Duration,
}

/// The latest pass of one sweep, and when it must go back again.
struct Progress {
    pass: RetentionPass,
    full_pass_due: Instant,
    restart_due: Instant,
}

type Sweeps = BTreeMap<Sweep, Progress>;

impl Pruner {
    pub async fn run(self) -> Infallible {
        let (mut sweeps, mut policies) = (Sweeps::new(), Policies::default());
        loop {
            let periods = sweeps.keys().map(|&sweep| self.period(sweep));
            let shortest = periods.fold(self.retention.min(self.audit_retention), Duration::min);
            let pause = (shortest / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            sleep(pause).await;
            if self.is_responsible()
                && let Err(error) = self.prune(&mut sweeps, &mut policies, pause).await
            {
                METRICS.retention_failures.inc();
                tracing::error!(error = %Causes(&error), "can't remove expired events");
            }
        }
    }

    /// Only the node that owns the first shard prunes, so that no work is done twice.
    fn is_responsible(&self) -> bool {
        Shard::from_number(0).is_some_and(|first| self.scheduler.owned_shards().contains(first))
    }

    fn period(&self, sweep: Sweep) -> Duration {
        match sweep {
            Sweep::Events(None) => self.retention,
            Sweep::Events(Some(period)) | Sweep::Bodies(period) => period.into(),
        }
    }

    /// Prunes until nothing has expired, and then shrinks the files for at most `shrink_for`.
    async fn prune(
        &self,
        sweeps: &mut Sweeps,
        known: &mut Policies,
        shrink_for: Duration,
    ) -> Result<(), StoreError> {
        let policies = self.store.policies().await?;
        let own = policies.sweeps();
        sweeps.retain(|sweep, _| *sweep == Sweep::DEFAULT || own.contains(sweep));
        if std::mem::replace(known, policies) != *known || own.is_empty() {
            sweeps.values_mut().for_each(|progress| progress.restart_due = Instant::now());
        }
        for &sweep in &own {
            self.sweep(sweeps, sweep).await?;
        }
        if self.sweep(sweeps, Sweep::DEFAULT).await? && self.is_responsible() {
            let of_events =
                sweeps.keys().copied().filter(|sweep| matches!(sweep, Sweep::Events(_)));
            let longest =
                of_events.max_by_key(|&sweep| self.period(sweep)).unwrap_or(Sweep::DEFAULT);
            self.store
                .prune_other_tables(&sweeps[&Sweep::DEFAULT].pass, &sweeps[&longest].pass)
                .await?;
        }
        let began = Instant::now();
        while began.elapsed() < shrink_for && self.disk.shrink().await? {}
        Ok(())
    }

    /// Runs the sweep's next pass, and returns whether that was a full one.
    async fn sweep(&self, sweeps: &mut Sweeps, sweep: Sweep) -> Result<bool, StoreError> {
        let (began, now, period) = (Instant::now(), clock::now(), self.period(sweep));
        let cutoffs = RetentionCutoffs::with_clock(now, period, self.audit_retention, |age| {
            clock::ago(now, age)
        });
        let from_start = || RetentionPass::new(sweep, cutoffs);
        let new = || Progress { pass: from_start(), full_pass_due: began, restart_due: began };
        let Progress { pass, full_pass_due, restart_due } = sweeps.entry(sweep).or_insert_with(new);
        let is_full = began >= *full_pass_due;
        *pass = match is_full {
            false => pass.resume(cutoffs),
            true if began < *restart_due => pass.revisit(cutoffs),
            true => {
                *restart_due = began + RESTART_INTERVAL;
                from_start()
            }
        };
        let mut has_more = true;
        while has_more {
            if !self.is_responsible() {
                return Ok(false);
            }
            has_more = self.store.prune_events(pass).await?;
            has_more |= sweep == Sweep::DEFAULT && self.store.prune_inbox(pass).await?;
            METRICS.pruned_events.inc_by(std::mem::take(&mut pass.removed_events));
        }
        if is_full {
            // The rest is between full passes, so that it doesn't delay the others.
            let interval = period.min(self.audit_retention).min(FULL_PASS_INTERVAL);
            *full_pass_due = Instant::now() + interval.max(pass.unproductive_time * REST_FACTOR);
        }
        Ok(is_full)
    }
}
