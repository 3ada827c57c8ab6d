//! How a tenant or an app is doing: its attempts over time, and what needs attention now.

use super::Service;
use super::access::{AppScope, Portal};
use super::backlog::{Backlog, by_endpoint, pending_count};
use super::endpoints::EndpointView;
use super::log::Reader;
use crate::clock;
use crate::error::Result;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::ids::{AppId, EventType};
use hookpost_core::time::Timestamp;
use hookpost_store::{OpenCircuit, Totals};
use std::cmp::Reverse;

const HOUR_MS: i64 = 3_600_000;
/// How many of the worst an overview names.
const NAMED: usize = 8;

/// A stretch of time that ends with the present hour, cut into steps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    pub steps: usize,
    pub hours_a_step: usize,
}

pub struct Step {
    pub since: Timestamp,
    pub until: Timestamp,
    pub totals: Totals,
}

/// The first few, and how many there are in all.
pub struct Worst<T> {
    pub items: Vec<T>,
    pub count: usize,
}

pub struct Overview {
    /// Oldest first.
    pub steps: Vec<Step>,
    pub pending_count: u64,
    pub backlogs: Worst<Backlog>,
    pub failing: Worst<(AppId, EndpointView)>,
    /// With its endpoint, unless it spans its app.
    pub circuits: Worst<(OpenCircuit, Option<EndpointView>)>,
}

/// An endpoint, with what is in its way.
pub struct EndpointHealth {
    pub endpoint: EndpointView,
    /// Present while its circuit is not closed.
    pub open_until: Option<Timestamp>,
    pub backlog: Option<Backlog>,
}

impl EndpointView {
    /// Only a subscription has one.
    pub fn subscribed_type(&self) -> Option<&EventType> {
        EndpointSettings::type_subscribed_by(&self.profile, &self.event_types)
    }
}

pub fn add_totals(sum: Totals, more: Totals) -> Totals {
    Totals {
        succeeded: sum.succeeded + more.succeeded,
        failed: sum.failed + more.failed,
        duration_ms: sum.duration_ms + more.duration_ms,
    }
}

impl Service {
    pub async fn overview(&self, reader: Reader<'_>, period: Period) -> Result<Overview> {
        let (log, now) = (reader.whole_log(), clock::now());
        let (steps, groups, failing, circuits) = tokio::join!(
            self.steps(reader, period, now),
            self.store.pending_groups(log, now),
            self.failing(reader),
            self.store.open_circuits(log),
        );
        let (groups, mut circuits) = (groups?, circuits?);
        let mut lanes = by_endpoint(&groups);
        lanes.sort_by_key(|groups| Reverse(pending_count(groups)));
        let longest = self.describe_backlogs(&lanes[..NAMED.min(lanes.len())], now).await?;
        let circuit_count = circuits.len();
        circuits.truncate(NAMED);
        let keys = circuits.iter().filter_map(|circuit| circuit.endpoint).collect();
        let mut endpoints = self.store.live_endpoints(keys).await?;
        let with_endpoint = |circuit: OpenCircuit| {
            let live = circuit.endpoint.and_then(|key| endpoints.remove(&key));
            (circuit, live.map(|live| self.view(live.endpoint, &live.circuits)))
        };
        let circuits = circuits.into_iter().map(with_endpoint).collect();
        Ok(Overview {
            steps: steps?,
            pending_count: pending_count(&groups),
            backlogs: Worst { items: longest, count: lanes.len() },
            failing: failing?,
            circuits: Worst { items: circuits, count: circuit_count },
        })
    }

    pub async fn endpoint_health(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<EndpointHealth> {
        let (endpoint, now) = (self.find_endpoint(scope, id).await?, clock::now());
        let circuits = self.store.circuits(endpoint.app).await?;
        let circuit = self.profiles.circuit_of(&endpoint).map(|(id, _)| id);
        let mut groups = self.store.pending_groups(Reader::App(scope).whole_log(), now).await?;
        groups.retain(|group| group.endpoint == endpoint.key);
        Ok(EndpointHealth {
            open_until: circuits.open_until(circuit.as_ref()),
            backlog: self.describe_backlogs(&by_endpoint(&groups), now).await?.pop(),
            endpoint: self.view(endpoint, &circuits),
        })
    }

    /// Oldest first.
    pub async fn all_endpoints(&self, scope: &AppScope<Portal>) -> Result<Vec<EndpointView>> {
        let endpoints = self.store.all_endpoints(scope.app().key).await?;
        let circuits = self.store.circuits(scope.app().key).await?;
        Ok(endpoints
            .into_iter()
            .filter(|endpoint| scope.shows(endpoint))
            .map(|endpoint| self.view(endpoint, &circuits))
            .collect())
    }

    async fn steps(&self, reader: Reader<'_>, period: Period, now: Timestamp) -> Result<Vec<Step>> {
        let step_ms = period.hours_a_step as i64 * HOUR_MS;
        let end = now.0 - now.0 % HOUR_MS + HOUR_MS;
        let start = end - period.steps as i64 * step_ms;
        let step = |since| Step {
            since: Timestamp(since),
            until: Timestamp(since + step_ms),
            totals: Totals::default(),
        };
        let mut steps: Vec<Step> = (start..end).step_by(step_ms as usize).map(step).collect();
        let hours: Vec<_> = (start..end).step_by(HOUR_MS as usize).map(Timestamp).collect();
        for (hour, totals) in self.store.hourly_totals(reader.whole_log(), &hours).await? {
            let step = &mut steps[((hour.0 - start) / step_ms) as usize];
            step.totals = add_totals(step.totals, totals);
        }
        Ok(steps)
    }

    async fn failing(&self, reader: Reader<'_>) -> Result<Worst<(AppId, EndpointView)>> {
        let keys = self.store.failing_endpoints(reader.whole_log()).await?;
        let worst = &keys[..NAMED.min(keys.len())];
        let mut endpoints = self.store.live_endpoints(worst.iter().copied().collect()).await?;
        let items = worst.iter().filter_map(|key| endpoints.remove(key));
        let items = items.map(|live| (live.app_id, self.view(live.endpoint, &live.circuits)));
        Ok(Worst { items: items.collect(), count: keys.len() })
    }
}
