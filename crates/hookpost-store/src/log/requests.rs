//! The latest requests that each source didn't forward.

use crate::{Page, PageRequest, Result};
use hookpost_core::ids::SourceKey;
use hookpost_core::inbound::InboundOutcome;
use hookpost_core::time::Timestamp;
use std::collections::VecDeque;
use std::sync::Arc;

/// Of refusals, and as many again of duplicates, so that forgeries can't push those out.
const KEPT: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceRequest {
    pub received_at: Timestamp,
    pub source_event_id: Option<Arc<str>>,
    pub response_status: u16,
    pub outcome: InboundOutcome,
    pub message: String,
}

/// What has happened at one source since it was last written. Its size is bounded.
#[derive(Debug, Default)]
pub struct SourceActivity {
    requests: VecDeque<SourceRequest>,
    pub missed_ids: u64,
    pub missed_types: u64,
}

impl SourceRequest {
    fn is_refusal(&self) -> bool {
        self.response_status != 200
    }
}

impl SourceActivity {
    pub fn add(&mut self, request: SourceRequest) {
        let is_alike = |other: &SourceRequest| other.is_refusal() == request.is_refusal();
        if self.requests.iter().filter(|other| is_alike(other)).count() == KEPT
            && let Some(oldest) = self.requests.iter().position(is_alike)
        {
            self.requests.remove(oldest);
        }
        self.requests.push_back(request);
    }
}

impl crate::SourceRequestLog {
    pub async fn record(&self, source: SourceKey, notes: &SourceActivity) -> Result<()> {
        let count =
            "UPDATE sources SET missed_ids = missed_ids + ?, missed_types = missed_types + ?
                     WHERE key = ? AND deleted_at IS NULL";
        let mut tx = self.backend.begin().await?;
        // This also locks the source, so nodes take turns, and none writes for one that is gone.
        if tx.execute(sql!(count, notes.missed_ids, notes.missed_types, source)).await? == 0 {
            return Ok(());
        }
        if !notes.requests.is_empty() {
            let mut insert = sql!(
                "INSERT INTO source_requests (source_key, refused, received_at, source_event_id,
                     response_status, outcome, message) VALUES"
            );
            for (place, request) in notes.requests.iter().enumerate() {
                let SourceRequest {
                    received_at,
                    source_event_id,
                    response_status,
                    outcome,
                    message,
                } = request;
                let marks = format!("{}(?, ?, ?, ?, ?, ?, ?)", if place > 0 { "," } else { "" });
                insert = insert.then(sql!(
                    marks,
                    source,
                    request.is_refusal(),
                    received_at,
                    source_event_id,
                    response_status,
                    outcome,
                    message
                ));
            }
            tx.execute(insert).await?;
            let trim = "DELETE FROM source_requests WHERE key IN (
                SELECT key FROM (
                    SELECT key, row_number() OVER (PARTITION BY refused ORDER BY key DESC) AS place
                    FROM source_requests WHERE source_key = ?
                ) AS ranked WHERE place > ?)";
            tx.execute(sql!(trim, source, KEPT)).await?;
        }
        tx.commit().await
    }

    pub async fn list(
        &self,
        source: SourceKey,
        event_id: Option<Arc<str>>,
        page: PageRequest,
    ) -> Result<Page<SourceRequest>> {
        let select = "SELECT key, received_at, source_event_id, response_status, outcome, message
                      FROM source_requests WHERE source_key = ?";
        let select = page.cut(sql!(select, source).and("source_event_id = ?", event_id), "key");
        let mut session = self.backend.read().await?;
        let requests = session.all(select, |row| {
            let key: i64 = row.take()?;
            let (received_at, source_event_id, response_status) =
                (row.take()?, row.take()?, row.take()?);
            Ok((
                key,
                SourceRequest {
                    received_at,
                    source_event_id,
                    response_status,
                    outcome: row.take()?,
                    message: row.take()?,
                },
            ))
        });
        Ok(page.page(requests.await?, |(key, _)| *key).map(|(_, request)| request))
    }
}
