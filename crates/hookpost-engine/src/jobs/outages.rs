//! Raises an alert when an endpoint has only failed for `--alert-after`, and one when it recovers.

use crate::alerts::Alerts;
use crate::clock;
use crate::dispatch::SchedulerHandle;
use hookpost_core::Causes;
use hookpost_core::alert::{AlertData, AlertDetails, AlertKind, AlertSubject};
use hookpost_core::fairness::FairQueue;
use hookpost_core::time::Timestamp;
use hookpost_store::{BulkThrottle, NewEvent, Outage, StoreError};
use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An alert is late by this much at most, or by a quarter of `--alert-after` if that is less.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct OutageReporter {
    pub alerts: Alerts,
    pub throttle: BulkThrottle,
    pub scheduler: SchedulerHandle,
    pub alert_after: Duration,
}

impl OutageReporter {
    pub async fn run(self) -> Infallible {
        let alert_after_ms = self.alert_after.as_millis().try_into().unwrap_or(i64::MAX);
        let pause = LONGEST_PAUSE.min(self.alert_after / 4);
        let mut next_search = Instant::now() + pause;
        loop {
            tokio::time::sleep_until(next_search.into()).await;
            let failing_by = Timestamp(clock::now().0.saturating_sub(alert_after_ms));
            let found = self.alerts.store.unreported_outages(failing_by).await;
            next_search = Instant::now() + pause;
            match found {
                Ok(outages) => self.report_in_turn(outages, next_search).await,
                Err(error) => {
                    tracing::error!(error = %Causes(&error), "can't look for failing endpoints")
                }
            }
        }
    }

    /// Each node reports for its own apps, and takes their tenants in turn. An outage that has not
    /// been reported by the deadline is found again by the next search.
    async fn report_in_turn(&self, outages: Vec<Outage>, deadline: Instant) {
        let (owned, mut turns) = (self.scheduler.owned_shards(), FairQueue::default());
        for outage in outages.into_iter().filter(|outage| owned.has_app(outage.lane.app)) {
            turns.push(outage.tenant, outage);
        }
        // Every tenant gets a turn, even if those before it use up the time.
        let mut served = HashSet::new();
        while let Some(outage) = turns.pop()
            && (served.insert(outage.tenant) || Instant::now() < deadline)
        {
            let began = Instant::now();
            if let Err(error) = self.report(outage).await {
                tracing::error!(error = %Causes(&error), "can't raise an alert for a failing endpoint");
            }
            self.throttle.yield_to_publishing(began).await;
        }
    }

    async fn report(&self, outage: Outage) -> Result<(), StoreError> {
        let alert = self.alert(outage).await?;
        let lanes: Vec<_> = alert.iter().flat_map(|alert| alert.lanes()).collect();
        self.alerts.store.report_outage(outage, alert).await?;
        self.scheduler.wake_anywhere(lanes);
        Ok(())
    }

    /// Returns `None` if the endpoint or the alert app has been deleted.
    async fn alert(&self, outage: Outage) -> Result<Option<Arc<NewEvent>>, StoreError> {
        let to = self.alerts.recipient(outage.tenant, outage.lane.app).await?;
        let found = self.alerts.store.outage_subject(outage.lane).await?;
        let (Some(to), Some((app, endpoint))) = (to, found) else {
            return Ok(None);
        };
        let (failing_since, failure_count) = (outage.failing_since, endpoint.failure_count);
        let (kind, details) = if outage.has_ended {
            (AlertKind::EndpointRecovered, AlertDetails::Recovered { failing_since })
        } else {
            (AlertKind::EndpointFailing, AlertDetails::Failing { failing_since, failure_count })
        };
        let data = AlertData {
            subject: AlertSubject::new(app.id, app.settings.name, Some(&endpoint)),
            details,
        };
        Ok(Some(self.alerts.event(&to, kind, &data)))
    }
}
