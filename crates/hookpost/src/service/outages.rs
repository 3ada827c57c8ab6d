//! Raises an alert when an endpoint has only failed for `--alert-after`, and one when it recovers.

use super::Service;
use crate::clock;
use crate::dispatch::alerts;
use crate::error::Result;
use hookpost_core::alert::{About, AlertData, AlertKind, Details};
use hookpost_core::time::Timestamp;
use hookpost_store::{LaneEndpoint, NewEvent, Outage};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An alert is late by this much at most, or by a quarter of `--alert-after` if that is less.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

impl Service {
    pub(super) async fn watch_outages(&self) {
        loop {
            tokio::time::sleep(LONGEST_PAUSE.min(self.alert_after / 4)).await;
            let patience_ms = self.alert_after.as_millis().try_into().unwrap_or(i64::MAX);
            let failing_by = Timestamp(clock::now().0.saturating_sub(patience_ms));
            match self.store.unreported_outages(failing_by).await {
                Ok(outages) => self.report_outages(outages).await,
                Err(error) => tracing::error!(%error, "can't look for failing endpoints"),
            }
        }
    }

    /// Each node reports for its own apps. One that fails has been logged, and is found again.
    async fn report_outages(&self, outages: Vec<Outage>) {
        let owned = *self.dispatcher.owned().borrow();
        for outage in outages.into_iter().filter(|outage| owned.has_app(outage.lane.app)) {
            let began = Instant::now();
            let _ = self.report_outage(outage).await;
            self.store.give_way(began).await;
        }
    }

    async fn report_outage(&self, outage: Outage) -> Result<()> {
        let alert = self.outage_alert(outage).await?;
        let lanes: Vec<_> = alert.iter().flat_map(|alert| alert.lanes()).collect();
        self.store.report_outage(outage, alert).await?;
        self.dispatcher.wake_anywhere(lanes.into_iter().map(|lane| (lane, clock::now())));
        Ok(())
    }

    /// There is none if the endpoint or the alert app has gone.
    async fn outage_alert(&self, outage: Outage) -> Result<Option<Arc<NewEvent>>> {
        let to = self.store.alert_app(outage.tenant).await?;
        let to = to.filter(|to| to.app.key != outage.lane.app);
        let found = self.store.lane_endpoints(&[outage.lane]).await?.pop();
        let (Some(to), Some(LaneEndpoint::Live { app, endpoint, .. })) = (to, found) else {
            return Ok(None);
        };
        let (failing_since, failure_count) = (outage.failing_since, endpoint.failure_count);
        let (kind, details) = if outage.has_ended {
            (AlertKind::EndpointRecovered, Details::Recovered { failing_since })
        } else {
            (AlertKind::EndpointFailing, Details::Failing { failing_since, failure_count })
        };
        let data = AlertData { about: About::new(app.id, app.name, Some(&endpoint)), details };
        Ok(Some(alerts::event(&self.profiles, &to, kind, &data)))
    }
}
