use super::events::events_called;
use super::scan::{Scan, Subset};
use crate::sql::{Row, Sql};
use crate::{LogScope, Page, PageRequest, QueuePosition, Result};
use hookpost_core::delivery::{Attempt, AttemptError, DeliveryStatus, ErrorKind, Reason};
use hookpost_core::ids::{
    AppId, AppKey, DeliveryKey, EndpointId, EndpointKey, EventId, EventKey, EventType,
};
use hookpost_core::time::Timestamp;

/// Limits the memory that reading one event takes. A delivery with no attempt counts as one.
const ATTEMPTS_OF_AN_EVENT: usize = 2000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Delivery {
    pub key: DeliveryKey,
    pub event_id: EventId,
    pub event_type: EventType,
    pub app_id: AppId,
    pub endpoint_id: EndpointId,
    pub endpoint: EndpointKey,
    pub endpoint_is_internal: bool,
    pub status: DeliveryStatus,
    pub reason: Option<Reason>,
    pub attempt_count: u32,
    pub next_attempt_at: Option<Timestamp>,
    pub created_at: Timestamp,
    /// It is in a line, behind another.
    pub is_behind_head: bool,
    pub last_attempt: Option<LastAttempt>,
}

/// What a list shows of a delivery's attempts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LastAttempt {
    pub callback_url: String,
    pub internal: bool,
    pub duration_ms: u32,
    pub response_status: Option<u16>,
    pub error_kind: Option<ErrorKind>,
}

impl Delivery {
    /// Only a pending delivery has one.
    pub fn position(&self) -> Option<QueuePosition> {
        let (waiting, attempted) = (self.is_behind_head, self.attempt_count > 0);
        self.next_attempt_at.map(|due_at| QueuePosition {
            is_behind_head: waiting,
            attempted,
            due_at,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryHistory {
    pub delivery: Delivery,
    /// Oldest first.
    pub attempts: Vec<LoggedAttempt>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedAttempt {
    pub attempt: Attempt,
    /// With its password masked.
    pub callback_url: String,
}

#[derive(Debug, Clone, Default)]
pub struct DeliveryFilter {
    /// Hookpost's own id, or a sender's.
    pub event_id: Option<String>,
    pub event_type: Option<EventType>,
    pub endpoint_id: Option<EndpointId>,
    pub status: Option<DeliveryStatus>,
}

fn select(keys: Sql, direction: &str) -> Sql {
    sql!(
        "SELECT d.key, e.id, d.event_type, a.id, n.id, n.key, n.internal, d.status, d.reason,
             d.attempt_count, p.due_at, d.created_at, coalesce(p.waiting, 0) = 1,
             t.internal, u.id, u.sealed, t.duration_ms, t.response_status, t.error_kind
         FROM deliveries d
         JOIN events e ON e.key = d.event_key
         JOIN apps a ON a.key = d.app_key
         JOIN endpoints n ON n.key = d.endpoint_key
         LEFT JOIN pending p ON p.delivery_key = d.key
         LEFT JOIN attempts t ON t.delivery_key = d.key AND t.number = d.attempt_count
         LEFT JOIN endpoint_urls u ON u.key = t.url_key
         WHERE d.key IN"
    )
    .subquery(keys)
    .then(sql!(format!("ORDER BY d.key {direction}")))
}

fn read_delivery(store: &crate::Shared, row: &mut Row) -> Result<Delivery> {
    Ok(Delivery {
        key: row.take()?,
        event_id: row.take()?,
        event_type: row.take()?,
        app_id: row.take()?,
        endpoint_id: row.take()?,
        endpoint: row.take()?,
        endpoint_is_internal: row.take()?,
        status: row.take()?,
        reason: row.take()?,
        attempt_count: row.take()?,
        next_attempt_at: row.take()?,
        created_at: row.take()?,
        is_behind_head: row.take()?,
        last_attempt: match row.take()? {
            Some(internal) => Some(LastAttempt {
                internal,
                callback_url: store.read_url(row)?,
                duration_ms: row.take()?,
                response_status: row.take()?,
                error_kind: row.take()?,
            }),
            None => None,
        },
    })
}

fn read_attempt(store: &crate::Shared, row: &mut Row) -> Result<LoggedAttempt> {
    let attempt = Attempt {
        number: row.take()?,
        started_at: row.take()?,
        duration_ms: row.take()?,
        url_key: row.take()?,
        internal: row.take()?,
        response_status: row.take()?,
        response_body: row.take()?,
        error: Option::zip(row.take()?, row.take()?)
            .map(|(kind, message)| AttemptError { kind, message }),
    };
    Ok(LoggedAttempt { attempt, callback_url: store.read_url(row)? })
}

impl crate::DeliveryLog {
    pub async fn list(
        &self,
        mut scope: LogScope,
        filter: &DeliveryFilter,
        page: PageRequest,
    ) -> Result<Page<Delivery>> {
        let mut conditions = scope.shows("endpoint_key", "key").and("status = ?", filter.status);
        if let Some(id) = &filter.endpoint_id {
            // Only its app's part of the log need be walked.
            let select = sql!("SELECT key, app_key FROM endpoints WHERE id = ? AND app_key IN", id);
            let read = |row: &mut Row| Ok((row.take::<EndpointKey>()?, row.take()?));
            let found =
                self.backend.read().await?.first(select.subquery(scope.apps()), read).await?;
            let Some((endpoint, app)) = found else { return Ok(page.page(Vec::new(), |_| 0)) };
            (scope.app, conditions) =
                (Some(app), conditions.and("endpoint_key = ?", Some(endpoint)));
        }
        let subset = filter.status.and_then(|status| match status {
            DeliveryStatus::Pending => Some(Subset::Pending),
            DeliveryStatus::Failed | DeliveryStatus::Dropped => Some(Subset::Unsent),
            DeliveryStatus::Succeeded => None,
        });
        let event_type = filter.event_type.clone();
        let scan = Scan { subset, event_type, ..Scan::page("deliveries", scope, conditions, page) };
        let lookup =
            filter.event_id.as_ref().map(|id| sql!("event_key IN").subquery(events_called(id)));
        let keys = self.scanned_keys(&scan, lookup);
        let deliveries = self
            .backend
            .read()
            .await?
            .all(select(keys, "DESC"), |row| read_delivery(self, row))
            .await?;
        Ok(page.page(deliveries, |delivery| delivery.key.0))
    }

    pub async fn get(&self, app: AppKey, key: DeliveryKey) -> Result<Option<DeliveryHistory>> {
        Ok(self.histories(sql!("key = ? AND app_key = ?", key, app)).await?.pop())
    }

    /// The newest of them, oldest first, and whether the event has earlier ones.
    pub async fn of_event(&self, event: EventKey) -> Result<(Vec<DeliveryHistory>, bool)> {
        let select = "SELECT key, attempt_count FROM deliveries WHERE event_key = ? ORDER BY key DESC LIMIT ?";
        let read = |row: &mut Row| Ok((row.take::<DeliveryKey>()?, row.take::<usize>()?));
        let select = sql!(select, event, ATTEMPTS_OF_AN_EVENT + 1);
        let newest = self.backend.read().await?.all(select, read).await?;
        let mut attempts = 0;
        let left_out = newest.into_iter().find_map(|(key, count)| {
            let is_full = attempts >= ATTEMPTS_OF_AN_EVENT;
            attempts += count.max(1);
            is_full.then_some(key)
        });
        let histories = self.histories(sql!("event_key = ?", event).and("key > ?", left_out));
        Ok((histories.await?, left_out.is_some()))
    }
}

impl crate::Shared {
    async fn histories(&self, condition: Sql) -> Result<Vec<DeliveryHistory>> {
        let keys = sql!("SELECT key FROM deliveries WHERE").then(condition);
        let select_attempts = sql!(
            "SELECT delivery_key, number, started_at, duration_ms, url_key, internal,
                 response_status, response_body, error_kind, error_message, u.id, u.sealed
             FROM attempts LEFT JOIN endpoint_urls u ON u.key = url_key WHERE delivery_key IN"
        )
        .subquery(keys.clone())
        .then(sql!("ORDER BY delivery_key, number"));

        let mut session = self.backend.snapshot().await?;
        let deliveries = session.all(select(keys, "ASC"), |row| read_delivery(self, row)).await?;
        let attempts =
            session.all(select_attempts, |row| Ok((row.take()?, read_attempt(self, row)?))).await?;
        let mut attempts = attempts.into_iter().peekable();
        let history = |delivery: Delivery| {
            let own = || attempts.next_if(|(key, _): &(DeliveryKey, _)| *key == delivery.key);
            let attempts = std::iter::from_fn(own).map(|(_, attempt)| attempt).collect();
            DeliveryHistory { delivery, attempts }
        };
        Ok(deliveries.into_iter().map(history).collect())
    }
}
