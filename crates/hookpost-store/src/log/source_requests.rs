//! The latest requests that each source did not forward, because it rejected them or because they
//! were duplicates.

use crate::backend::Connections;
use crate::error::Result;
use crate::page::{Page, PageRequest};
use crate::sql::{Row, Sql, WritableRow};
use hookpost_core::ids::SourceKey;
use hookpost_core::inbound::InboundOutcome;
use hookpost_core::time::Timestamp;
use std::collections::VecDeque;
use std::sync::Arc;

/// A source keeps this many rejected requests, and this many others. They are counted separately so
/// that forged requests can't push the duplicates out.
const KEPT_PER_KIND: usize = 100;

writable_row! {
    /// A request that a source did not forward.
    #[derive(Debug, Clone, PartialEq, Eq)]
    pub struct SourceRequest {
        /// When it arrived.
        pub received_at: Timestamp,
        /// The sender's id for the event, if it is known.
        pub source_event_id: Option<Arc<str>>,
        /// The HTTP status of the response.
        pub response_status: u16,
        /// Why it was not forwarded.
        pub outcome: InboundOutcome,
        /// The same reason, for people to read.
        pub message: String,
    }
}

impl SourceRequest {
    fn was_rejected(&self) -> bool {
        self.response_status != 200
    }
}

writable_row! {
    struct RequestRow {
        source: SourceKey = "source_key",
        rejected: bool = "refused",
        request: SourceRequest,
    }
}

row! {
    struct StoredRequest {
        key: i64,
        request: SourceRequest,
    }
}

/// What has happened at one source and has not been stored yet. Its size is limited.
#[derive(Debug, Default)]
pub struct SourceActivity {
    requests: VecDeque<SourceRequest>,
    /// The number of events that arrived without an id.
    pub missed_ids: u64,
    /// The number of events that arrived without a type.
    pub missed_types: u64,
}

impl SourceActivity {
    /// Adds a request, and forgets the oldest of the same kind if there would be too many.
    pub fn add(&mut self, request: SourceRequest) {
        let is_same_kind = |other: &SourceRequest| other.was_rejected() == request.was_rejected();
        if self.requests.iter().filter(|other| is_same_kind(other)).count() == KEPT_PER_KIND
            && let Some(oldest) = self.requests.iter().position(is_same_kind)
        {
            self.requests.remove(oldest);
        }
        self.requests.push_back(request);
    }
}

/// Records and lists the requests that sources did not forward.
#[derive(Clone)]
pub struct SourceRequestLog {
    pub(crate) db: Arc<dyn Connections>,
}

impl SourceRequestLog {
    /// Stores the activity, and removes the source's oldest requests beyond the limit. It does
    /// nothing if the source has been deleted.
    pub async fn record(&self, source: SourceKey, activity: &SourceActivity) -> Result<()> {
        let count =
            "UPDATE sources SET missed_ids = missed_ids + ?, missed_types = missed_types + ?
                     WHERE key = ? AND deleted_at IS NULL";
        let mut tx = self.db.begin().await?;
        // The update also locks the source, so nodes take turns with each other and with a deletion.
        if tx.execute(sql!(count, activity.missed_ids, activity.missed_types, source)).await? == 0 {
            return Ok(());
        }
        if !activity.requests.is_empty() {
            let rows = Sql::tuples(activity.requests.iter().map(|request| {
                RequestRow { source, rejected: request.was_rejected(), request: request.clone() }
                    .values()
            }));
            let insert = format!("INSERT INTO source_requests ({}) VALUES", RequestRow::columns());
            tx.execute(sql!(insert).then(rows)).await?;
            let trim = "DELETE FROM source_requests WHERE key IN (
                SELECT key FROM (
                    SELECT key, row_number() OVER (PARTITION BY refused ORDER BY key DESC) AS number
                    FROM source_requests WHERE source_key = ?
                ) AS numbered WHERE number > ?)";
            tx.execute(sql!(trim, source, KEPT_PER_KIND)).await?;
        }
        tx.commit().await
    }

    /// Returns a page of the source's requests, or only of those with the sender's `event_id`.
    pub async fn list(
        &self,
        source: SourceKey,
        event_id: Option<Arc<str>>,
        page: PageRequest,
    ) -> Result<Page<SourceRequest>> {
        let select = select!(StoredRequest, "FROM source_requests WHERE source_key = ?", source)
            .and("source_event_id = ?", event_id);
        let rows: Vec<StoredRequest> = self.db.read().await?.all(page.restrict(select)).await?;
        Ok(page.page(rows, |row| row.key).map(|row| row.request))
    }
}
