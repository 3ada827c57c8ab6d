//! Counts an endpoint's deliveries by their status, in short steps through its app's log.

use super::delivery_filter::IS_LATEST;
use crate::backend::{Connections, LogIndex};
use crate::error::{Result, StoreError};
use crate::scan::{LogScope, Scan};
use crate::throttle::BulkThrottle;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::ids::EndpointKey;
use std::sync::Arc;

const DELIVERIES_PER_STEP: usize = 8192;

row! {
    /// Some deliveries that are in the same state.
    #[derive(Debug, Clone, Copy)]
    pub struct DeliveryCount {
        /// Their status.
        pub status: DeliveryStatus,
        /// Whether they have had an attempt.
        pub is_attempted: bool = "attempt_count > 0",
        /// How many there are.
        pub count: u64 = "count(*)",
    }
}

/// Counts the deliveries in the log.
#[derive(Clone)]
pub struct DeliveryCounts {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) log_index: Arc<dyn LogIndex>,
    pub(crate) throttle: BulkThrottle,
}

impl DeliveryCounts {
    /// Counts the latest delivery of each event to the endpoint. A state may be listed several times.
    pub async fn of_endpoint(
        &self,
        scope: LogScope,
        endpoint: EndpointKey,
    ) -> Result<Vec<DeliveryCount>> {
        let (mut counts, mut above) = (Vec::new(), None);
        loop {
            let scan = Scan { above, ..Scan::new("deliveries", scope, DELIVERIES_PER_STEP) };
            let keys = self.log_index.select_keys(&scan);
            let last = sql!("SELECT max(key) FROM").subquery(keys.clone()).then(sql!("AS found"));
            let count = (select!(DeliveryCount, "FROM deliveries WHERE key IN").subquery(keys))
                .then(sql!(format!("AND endpoint_key = ? AND {IS_LATEST}"), endpoint));
            let step = async {
                let mut session = self.db.read_by_index().await?;
                let last: Option<i64> = session.value(last).await?;
                let count = count.then(sql!("AND key + 0 <= ? GROUP BY 1, 2", last));
                Ok::<_, StoreError>((last, session.all::<DeliveryCount>(count).await?))
            };
            let (last, found) = self.throttle.request_read(scope.tenant, step).await?;
            counts.extend(found);
            above = last;
            if above.is_none() {
                return Ok(counts);
            }
        }
    }
}
