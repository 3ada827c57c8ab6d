//! Endpoints that have failed for a while, and those that have recovered since that was reported.
//!
//! A quiet endpoint may have no attempt for hours, so these alerts can't come from a result. A
//! result only marks the endpoint, and each alert commits together with the next change of that mark.

use crate::{NewEvent, Result, WriteBatch};
use hookpost_core::ids::LaneId;
use hookpost_core::ids::TenantKey;
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// The start or the end of an outage, which no alert has reported yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outage {
    pub tenant: TenantKey,
    pub lane: LaneId,
    pub failing_since: Timestamp,
    pub has_ended: bool,
}

impl crate::AlertStore {
    /// An outage begins to count when the endpoint has had only failures since `failing_by`. The
    /// time of a pause doesn't count, and neither does an endpoint whose tenant can't be alerted.
    pub async fn unreported_outages(&self, failing_by: Timestamp) -> Result<Vec<Outage>> {
        let select = "
            SELECT a.tenant_key, a.key, e.key, e.failing_since, FALSE
            FROM endpoints e CROSS JOIN apps a CROSS JOIN tenants t
            WHERE e.failing_since IS NOT NULL AND e.reported_outage IS NULL AND e.status = 'ACTIVE'
                AND e.deleted_at IS NULL AND e.failing_since <= ? AND coalesce(e.paused_until, 0) <= ?
                AND a.key = e.app_key AND a.deleted_at IS NULL
                AND t.key = a.tenant_key AND t.alert_app_key <> a.key
            UNION ALL
            SELECT a.tenant_key, a.key, e.key, e.reported_outage, TRUE
            FROM endpoints e CROSS JOIN apps a WHERE e.has_recovered = 1 AND a.key = e.app_key";
        let mut session = self.backend.read().await?;
        let outages = session.all(sql!(select, failing_by, failing_by), |row| {
            Ok(Outage {
                tenant: row.take()?,
                lane: LaneId { app: row.take()?, endpoint: row.take()? },
                failing_since: row.take()?,
                has_ended: row.take()?,
            })
        });
        outages.await
    }

    /// Marks it as reported and publishes its alert, unless the endpoint has moved on meanwhile.
    pub async fn report_outage(&self, outage: Outage, alert: Option<Arc<NewEvent>>) -> Result<()> {
        let mark = if outage.has_ended {
            "UPDATE endpoints SET reported_outage = NULL, has_recovered = 0
             WHERE key = ? AND reported_outage = ? AND has_recovered = 1"
        } else {
            "UPDATE endpoints SET reported_outage = failing_since
             WHERE key = ? AND failing_since = ? AND reported_outage IS NULL"
        };
        let mut tx = self.backend.begin().await?;
        if tx.execute(sql!(mark, outage.lane.endpoint, outage.failing_since)).await? > 0
            && let Some(alert) = alert
        {
            tx.connection().publish(WriteBatch::of(vec![alert])).await?;
        }
        tx.commit().await
    }
}
