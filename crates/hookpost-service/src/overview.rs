//! How a tenant or an app is doing: its attempts over time, and what needs attention now.

use crate::access::{AppScope, Portal};
use crate::backlog::Backlogs;
use crate::backlog::{Backlog, by_endpoint, pending_count};
use crate::endpoints::EndpointFinder;
use crate::endpoints::EndpointView;
use crate::error::Result;
use crate::log::ReadScope;
use hookpost_core::ids::AppId;
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_store::CircuitStore;
use hookpost_store::EndpointStore;
use hookpost_store::Statistics;
use hookpost_store::{AttemptTotals, OpenCircuit};
use std::cmp::Reverse;

const HOUR_MS: i64 = 3_600_000;
/// How many of the worst an overview names.
const NAMED: usize = 8;

/// A stretch of time that ends with the present hour, cut into steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    pub steps: usize,
    pub hours_per_step: usize,
}

pub struct Step {
    pub since: Timestamp,
    pub until: Timestamp,
    pub totals: AttemptTotals,
}

/// The first few, and how many there are in all.
pub struct Top<T> {
    pub items: Vec<T>,
    pub count: usize,
}

pub struct Overview {
    /// Oldest first.
    pub steps: Vec<Step>,
    pub pending_count: u64,
    pub backlogs: Top<Backlog>,
    pub failing: Top<(AppId, EndpointView)>,
    /// With its endpoint, unless it spans its app.
    pub circuits: Top<(OpenCircuit, Option<EndpointView>)>,
}

/// An endpoint, with what is in its way.
pub struct EndpointHealth {
    pub endpoint: EndpointView,
    /// Present while its circuit is not closed.
    pub open_until: Option<Timestamp>,
    pub backlog: Option<Backlog>,
}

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
    pub(crate) backlog: hookpost_store::Backlog,
    pub(crate) statistics: Statistics,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) backlog_service: Backlogs,
}

impl Overviews {
    pub async fn get(&self, reader: ReadScope<'_>, period: Period) -> Result<Overview> {
        let (log, now) = (reader.whole_log(), clock::now());
        let (steps, groups, failing, circuits) = tokio::join!(
            self.steps(reader, period, now),
            self.backlog.groups(log, now),
            self.failing(reader),
            self.statistics.open_circuits(log),
        );
        let (groups, mut circuits) = (groups?, circuits?);
        let mut lanes = by_endpoint(&groups);
        lanes.sort_by_key(|groups| Reverse(pending_count(groups)));
        let longest =
            self.backlog_service.describe_backlogs(&lanes[..NAMED.min(lanes.len())], now).await?;
        let circuit_count = circuits.len();
        circuits.truncate(NAMED);
        let keys = circuits.iter().filter_map(|circuit| circuit.endpoint).collect();
        let mut endpoints = self.endpoints.get_live(keys).await?;
        let with_endpoint = |circuit: OpenCircuit| {
            let live = circuit.endpoint.and_then(|key| endpoints.remove(&key));
            (
                circuit,
                live.map(|live| EndpointView::new(live.endpoint, &live.circuits, &self.profiles)),
            )
        };
        let circuits = circuits.into_iter().map(with_endpoint).collect();
        Ok(Overview {
            steps: steps?,
            pending_count: pending_count(&groups),
            backlogs: Top { items: longest, count: lanes.len() },
            failing: failing?,
            circuits: Top { items: circuits, count: circuit_count },
        })
    }

    pub async fn endpoint_health(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<EndpointHealth> {
        let (endpoint, now) = (self.finder.find(scope, id).await?, clock::now());
        let circuits = self.circuits.of_app(endpoint.app).await?;
        let circuit = self.profiles.circuit_of(&endpoint).map(|(id, _)| id);
        let mut groups = self.backlog.groups(ReadScope::App(scope).whole_log(), now).await?;
        groups.retain(|group| group.endpoint == endpoint.key);
        Ok(EndpointHealth {
            open_until: circuits.open_until(circuit.as_ref()),
            backlog: self
                .backlog_service
                .describe_backlogs(&by_endpoint(&groups), now)
                .await?
                .pop(),
            endpoint: EndpointView::new(endpoint, &circuits, &self.profiles),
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
        let worst = &keys[..NAMED.min(keys.len())];
        let mut endpoints = self.endpoints.get_live(worst.iter().copied().collect()).await?;
        let items = worst.iter().filter_map(|key| endpoints.remove(key));
        let items = items.map(|live| {
            (live.app_id, EndpointView::new(live.endpoint, &live.circuits, &self.profiles))
        });
        Ok(Top { items: items.collect(), count: keys.len() })
    }
}
