//! Erases the content of an event or of a response, and keeps the record that it existed.

use crate::backend::Connections;
use crate::error::Result;
use bytes::Bytes;
use hookpost_core::ids::{DeliveryKey, EventKey};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

/// These are the values that Svix's API shows for erased content.
const ERASED_BODY: &str = r#"{"expired":true}"#;
const ERASED_RESPONSE: &str = "EXPUNGED";

/// Erases content from the log.
#[derive(Clone)]
pub struct ErasureStore {
    pub(crate) db: Arc<dyn Connections>,
}

impl ErasureStore {
    /// Marks an event as erased, so that it is not replayed any more. Its pending deliveries should
    /// then be cancelled, before [`Self::erase_body`].
    pub async fn mark(&self, event: EventKey, now: Timestamp) -> Result<()> {
        let mark =
            sql!("UPDATE events SET erased_at = coalesce(erased_at, ?) WHERE key = ?", now, event);
        self.db.begin().await?.commit_locked([], vec![mark]).await
    }

    /// Replaces an event's body, and removes what transformations made of it.
    pub async fn erase_body(&self, event: EventKey) -> Result<()> {
        let requests = "DELETE FROM attempt_requests
            WHERE delivery_key IN (SELECT key FROM deliveries WHERE event_key = ?)";
        let body = Bytes::from(ERASED_BODY);
        let statements = vec![
            sql!(
                "UPDATE events SET body_len = ?, content_type = NULL WHERE key = ?",
                body.len(),
                event
            ),
            sql!("UPDATE bodies SET body = ?, headers = NULL WHERE event_key = ?", body, event),
            sql!(requests, event),
        ];
        self.db.begin().await?.commit_locked([], statements).await
    }

    /// Replaces the body of an attempt's response, and its error message, which can quote that.
    pub async fn erase_response(&self, delivery: DeliveryKey, number: u32) -> Result<()> {
        let erase = "UPDATE attempts
            SET response_body = ?,
                error_message = CASE WHEN error_kind IS NOT NULL THEN 'the response was erased' END
            WHERE delivery_key = ? AND number = ?";
        let erase = sql!(erase, Bytes::from(ERASED_RESPONSE), delivery, number);
        self.db.begin().await?.commit_locked([], vec![erase]).await
    }
}
