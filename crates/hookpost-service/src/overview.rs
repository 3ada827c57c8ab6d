//! Summaries for the console: attempts over time, and the endpoints that need attention.

use crate::access::{AppScope, Reader};
use crate::backlog::{Backlog, Backlogs, by_endpoint, pending_count};
use crate::backlog_summaries::{BacklogSummaries, ScopeSummary};
use crate::endpoints::{EndpointFinder, EndpointView};
use crate::error::Result;
use crate::log::ReadScope;
use hookpost_core::audit::HistoryCause;
use hookpost_core::calendar::QUARTER;
use hookpost_core::endpoint::{Endpoint, EndpointStatus};
use hookpost_core::ids::AppId;
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{
    AttemptTotals, AuditStore, CircuitStore, EndpointStore, LiveEndpoint, OpenCircuit,
    PendingScope, Statistics,
};
use std::cmp::Reverse;
use std::iter::successors;

/// The attempts that ended in one step of a chart.
pub struct Step {
    /// The start of the step.
    pub since: Timestamp,
    /// The end of the step, exclusive.
    pub until: Timestamp,
    /// The counts and the total duration of its attempts.
    pub totals: AttemptTotals,
}

/// The first few items of a list.
pub struct Top<T> {
    /// The first items.
    pub items: Vec<T>,
    /// The length of the whole list.
    pub count: usize,
}

/// The state of a tenant or an app.
pub struct Overview {
    /// The attempts in each step of the period, oldest first.
    pub steps: Vec<Step>,
    /// The number of pending deliveries.
    pub pending_count: u64,
    /// The largest backlogs.
    pub backlogs: Top<Backlog>,
    /// The active endpoints whose last attempt failed.
    pub failing: Top<Failing>,
    /// The disabled endpoints whose last attempt failed.
    pub disabled: Top<Failing>,
    /// The circuits that are not closed, each with an active endpoint that it holds back.
    pub circuits: Top<(OpenCircuit, EndpointView)>,
}

/// An endpoint whose last attempt failed.
pub struct Failing {
    /// The id of its app.
    pub app_id: AppId,
    /// The endpoint.
    pub endpoint: EndpointView,
    /// Why Hookpost disabled it, if it did.
    pub disabled_because: Option<HistoryCause>,
}

/// An endpoint, with whatever is delaying its deliveries.
pub struct EndpointHealth {
    /// The endpoint.
    pub endpoint: EndpointView,
    /// When its circuit becomes half-open, or `None` if the circuit is closed.
    pub open_until: Option<Timestamp>,
    /// Its pending deliveries, if it has any.
    pub backlog: Option<Backlog>,
    /// Why Hookpost disabled it, if it did.
    pub disabled_because: Option<HistoryCause>,
}

/// Returns the sum of two totals.
pub fn add_totals(sum: AttemptTotals, more: AttemptTotals) -> AttemptTotals {
    AttemptTotals {
        succeeded: sum.succeeded + more.succeeded,
        failed: sum.failed + more.failed,
        duration_ms: sum.duration_ms + more.duration_ms,
    }
}

/// Summarises how a tenant, an app or an endpoint is doing.
pub struct Overviews {
    pub(crate) endpoints: EndpointStore,
    pub(crate) circuits: CircuitStore,
    pub(crate) summaries: BacklogSummaries,
    pub(crate) statistics: Statistics,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) backlogs: Backlogs,
    pub(crate) audit: AuditStore,
}

impl Overviews {
    /// Returns the overview of a tenant or an app. Its steps lie between the `boundaries`, which
    /// must be starts of quarters of an hour, and each of its lists has up to `listed` items.
    pub async fn get(
        &self,
        reader: ReadScope<'_>,
        boundaries: &[Timestamp],
        listed: usize,
    ) -> Result<Overview> {
        let log = reader.whole_log();
        let (steps, summary, failing, disabled, circuits) = tokio::join!(
            self.steps(reader, boundaries),
            self.summaries.get(PendingScope { log, endpoint: None }),
            self.failing(reader, EndpointStatus::Active, listed),
            self.failing(reader, EndpointStatus::Disabled, listed),
            self.open_circuits(reader, listed),
        );
        let ScopeSummary { groups, counted_at } = summary?;
        let mut per_endpoint = by_endpoint(&groups);
        per_endpoint.sort_by_key(|groups| Reverse(pending_count(groups)));
        let longest = &per_endpoint[..listed.min(per_endpoint.len())];
        let longest = self.backlogs.describe_backlogs(reader, longest, counted_at).await?;
        Ok(Overview {
            steps: steps?,
            pending_count: pending_count(&groups),
            backlogs: Top { items: longest, count: per_endpoint.len() },
            failing: failing?,
            disabled: disabled?,
            circuits: circuits?,
        })
    }

    /// Returns the number of a tenant's or an app's pending deliveries.
    pub async fn pending_count(&self, reader: ReadScope<'_>) -> Result<u64> {
        let scope = PendingScope { log: reader.whole_log(), endpoint: None };
        Ok(pending_count(&self.summaries.get(scope).await?.groups))
    }

    /// Returns when the first of an endpoint's consecutive failures ended, if it has any.
    pub async fn streak_since(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
    ) -> Result<Option<Timestamp>> {
        Ok(self.statistics.streak_since(self.finder.find(scope, id).await?.key).await?)
    }

    /// Returns an endpoint with its circuit and its backlog.
    pub async fn endpoint_health(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
    ) -> Result<EndpointHealth> {
        let endpoint = self.finder.find(scope, id).await?;
        let circuits = self.circuits.of_app(endpoint.app).await?;
        let circuit = self.profiles.circuit_of(&endpoint).map(|(id, _)| id);
        let pending =
            PendingScope { log: ReadScope::App(scope).whole_log(), endpoint: Some(endpoint.key) };
        let ScopeSummary { groups, counted_at } = self.summaries.get(pending).await?;
        Ok(EndpointHealth {
            open_until: circuits.open_until(circuit.as_ref()),
            backlog: self
                .backlogs
                .describe_backlogs(ReadScope::App(scope), &by_endpoint(&groups), counted_at)
                .await?
                .pop(),
            disabled_because: self.disabled_because(&endpoint).await?,
            endpoint: EndpointView::new(endpoint, &circuits, &self.profiles, scope.caller()),
        })
    }

    async fn steps(&self, reader: ReadScope<'_>, boundaries: &[Timestamp]) -> Result<Vec<Step>> {
        let step = |ends: &[Timestamp]| Step {
            since: ends[0],
            until: ends[1],
            totals: AttemptTotals::default(),
        };
        let mut steps: Vec<Step> = boundaries.windows(2).map(step).collect();
        let quarters = successors(boundaries.first().copied(), |time| Some(*time + QUARTER));
        let quarters = Vec::from_iter(quarters.take_while(|time| Some(time) < boundaries.last()));
        for (quarter, totals) in self.statistics.totals(reader.whole_log(), &quarters).await? {
            let step = &mut steps[boundaries.partition_point(|start| *start <= quarter) - 1];
            step.totals = add_totals(step.totals, totals);
        }
        Ok(steps)
    }

    async fn failing(
        &self,
        reader: ReadScope<'_>,
        status: EndpointStatus,
        listed: usize,
    ) -> Result<Top<Failing>> {
        let keys = self.statistics.failing_endpoints(reader.whole_log(), status).await?;
        let top = &keys[..listed.min(keys.len())];
        let mut endpoints = self.endpoints.get_live(top.iter().copied().collect()).await?;
        let mut items = Vec::new();
        for live in top.iter().filter_map(|key| endpoints.remove(key)) {
            items.push(Failing {
                app_id: live.app_id.clone(),
                disabled_because: self.disabled_because(&live.endpoint).await?,
                endpoint: self.view(reader, live),
            });
        }
        Ok(Top { items, count: keys.len() })
    }

    async fn open_circuits(
        &self,
        reader: ReadScope<'_>,
        listed: usize,
    ) -> Result<Top<(OpenCircuit, EndpointView)>> {
        let all = self.statistics.open_circuits(reader.whole_log()).await?;
        let top = all.iter().take(listed);
        let mut endpoints =
            self.endpoints.get_live(top.clone().map(|it| it.endpoint).collect()).await?;
        let with_endpoint = |circuit: &OpenCircuit| {
            Some((circuit.clone(), self.view(reader, endpoints.remove(&circuit.endpoint)?)))
        };
        Ok(Top { items: top.filter_map(with_endpoint).collect(), count: all.len() })
    }

    async fn disabled_because(&self, endpoint: &Endpoint) -> Result<Option<HistoryCause>> {
        if endpoint.settings.is_active() {
            return Ok(None);
        }
        Ok(self.audit.cause_of_disabling(endpoint).await?)
    }

    fn view(&self, reader: ReadScope<'_>, live: LiveEndpoint) -> EndpointView {
        EndpointView::new(live.endpoint, &live.circuits, &self.profiles, reader.caller())
    }
}
