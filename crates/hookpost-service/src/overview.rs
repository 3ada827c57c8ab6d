//! Summaries for the console: attempts over time, and the endpoints that need attention.

use crate::access::{AppScope, Reader};
use crate::backlog::{Backlog, Backlogs, by_endpoint, pending_count};
use crate::backlog_summaries::{BacklogSummaries, ScopeSummary};
use crate::endpoints::{EndpointFinder, EndpointView};
use crate::error::Result;
use crate::log::ReadScope;
use hookpost_core::ids::AppId;
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_store::{
    AttemptTotals, CircuitStore, EndpointStore, OpenCircuit, PendingScope, Statistics,
};
use std::cmp::Reverse;

const HOUR_MS: i64 = 3_600_000;
/// The maximum number of items in each list of an overview.
const TOP_LEN: usize = 8;

/// A time range that ends with the current hour, divided into equal steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    /// The number of steps.
    pub steps: usize,
    /// The length of each step.
    pub hours_per_step: usize,
}

/// The attempts made in one step of a [`Period`].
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
    /// The endpoints that are failing, each with its app.
    pub failing: Top<(AppId, EndpointView)>,
    /// The circuits that are not closed. Each has its endpoint, unless the whole app shares it.
    pub circuits: Top<(OpenCircuit, Option<EndpointView>)>,
}

/// An endpoint, with whatever is delaying its deliveries.
pub struct EndpointHealth {
    /// The endpoint.
    pub endpoint: EndpointView,
    /// When its circuit becomes half-open, or `None` if the circuit is closed.
    pub open_until: Option<Timestamp>,
    /// Its pending deliveries, if it has any.
    pub backlog: Option<Backlog>,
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
}

impl Overviews {
    /// Returns the overview of a tenant or an app for one period.
    pub async fn get(&self, reader: ReadScope<'_>, period: Period) -> Result<Overview> {
        let (log, now) = (reader.whole_log(), clock::now());
        let (steps, summary, failing, circuits) = tokio::join!(
            self.steps(reader, period, now),
            self.summaries.get(PendingScope { log, endpoint: None }),
            self.failing(reader),
            self.statistics.open_circuits(log),
        );
        let (ScopeSummary { groups, counted_at }, mut circuits) = (summary?, circuits?);
        let mut per_endpoint = by_endpoint(&groups);
        per_endpoint.sort_by_key(|groups| Reverse(pending_count(groups)));
        let longest = self
            .backlogs
            .describe_backlogs(&per_endpoint[..TOP_LEN.min(per_endpoint.len())], counted_at)
            .await?;
        let circuit_count = circuits.len();
        circuits.truncate(TOP_LEN);
        let keys = circuits.iter().filter_map(|circuit| circuit.endpoint).collect();
        let mut endpoints = self.endpoints.get_live(keys).await?;
        let with_endpoint = |circuit: OpenCircuit| {
            let live = circuit.endpoint.and_then(|key| endpoints.remove(&key));
            (
                circuit,
                live.map(|live| {
                    EndpointView::new(
                        live.endpoint,
                        &live.circuits,
                        &self.profiles,
                        reader.caller(),
                    )
                }),
            )
        };
        let circuits = circuits.into_iter().map(with_endpoint).collect();
        Ok(Overview {
            steps: steps?,
            pending_count: pending_count(&groups),
            backlogs: Top { items: longest, count: per_endpoint.len() },
            failing: failing?,
            circuits: Top { items: circuits, count: circuit_count },
        })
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
                .describe_backlogs(&by_endpoint(&groups), counted_at)
                .await?
                .pop(),
            endpoint: EndpointView::new(endpoint, &circuits, &self.profiles, scope.caller()),
        })
    }

    async fn steps(
        &self,
        reader: ReadScope<'_>,
        period: Period,
        now: Timestamp,
    ) -> Result<Vec<Step>> {
        let step_ms = period.hours_per_step as i64 * HOUR_MS;
        let end = now.0 - now.0 % HOUR_MS + HOUR_MS;
        let start = end - period.steps as i64 * step_ms;
        let step = |since| Step {
            since: Timestamp(since),
            until: Timestamp(since + step_ms),
            totals: AttemptTotals::default(),
        };
        let mut steps: Vec<Step> = (start..end).step_by(step_ms as usize).map(step).collect();
        let hours: Vec<_> = (start..end).step_by(HOUR_MS as usize).map(Timestamp).collect();
        for (hour, totals) in self.statistics.hourly_totals(reader.whole_log(), &hours).await? {
            let step = &mut steps[((hour.0 - start) / step_ms) as usize];
            step.totals = add_totals(step.totals, totals);
        }
        Ok(steps)
    }

    async fn failing(&self, reader: ReadScope<'_>) -> Result<Top<(AppId, EndpointView)>> {
        let keys = self.statistics.failing_endpoints(reader.whole_log()).await?;
        let top = &keys[..TOP_LEN.min(keys.len())];
        let mut endpoints = self.endpoints.get_live(top.iter().copied().collect()).await?;
        let items = top.iter().filter_map(|key| endpoints.remove(key));
        let items = items.map(|live| {
            (
                live.app_id,
                EndpointView::new(live.endpoint, &live.circuits, &self.profiles, reader.caller()),
            )
        });
        Ok(Top { items: items.collect(), count: keys.len() })
    }
}
