//! The statements and the stages that erase content.

use crate::backend::{Connections, QueueBackend};
use crate::catalog::changes::CatalogWriter;
use crate::error::Result;
use crate::queue::PendingChange;
use crate::sql::Sql;
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::installation;
use crate::throttle::BulkThrottle;
use bytes::Bytes;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::delivery::ERASED_MESSAGE;
use hookpost_core::ids::{AppKey, DeliveryKey, EventKey};
use hookpost_core::time::Timestamp;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

const DELIVERIES_PER_STEP: usize = 250;
/// This is what Svix's API shows for a response that was erased by itself.
const ERASED_RESPONSE: &str = "EXPUNGED";

/// Returns the first stage.
pub fn mark(events: &[EventKey], now: Timestamp) -> Sql {
    sql!("UPDATE events SET erased_at = ? WHERE erased_at IS NULL AND key IN", now).list(events)
}

/// Clears the attempts that match a condition on `delivery_key` and `number`.
pub fn clear_attempts(condition: Sql) -> [Sql; 2] {
    let clear = "UPDATE attempts SET response_body = NULL, headers = NULL,
        error_message = CASE WHEN error_kind IS NOT NULL THEN ? END WHERE";
    [
        sql!(clear, ERASED_MESSAGE.to_owned()).then(condition.clone()),
        sql!("DELETE FROM attempt_requests WHERE").then(condition),
    ]
}

/// Returns the last stage.
pub fn clear_bodies(events: &[EventKey]) -> [Sql; 2] {
    [
        sql!("UPDATE events SET body_len = 0, content_type = NULL WHERE key IN").list(events),
        sql!("UPDATE bodies SET body = ?, headers = NULL WHERE event_key IN", Bytes::new())
            .list(events),
    ]
}

row! {
    struct DeliveryState {
        key: DeliveryKey,
        app: AppKey = "app_key",
        is_pending: bool = "status = 'PENDING'",
    }
}

/// Runs the stages of erasing events.
#[derive(Clone)]
pub struct Eraser {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) queue: Arc<dyn QueueBackend>,
    pub(crate) writer: CatalogWriter,
    pub(crate) throttle: BulkThrottle,
}

impl Eraser {
    /// Runs the first two stages, in steps, and returns how many deliveries it cancelled. `audited`
    /// is recorded with the first.
    pub async fn withdraw(
        &self,
        events: &[EventKey],
        now: Timestamp,
        audited: Option<(AuditRecord, &Author)>,
    ) -> Result<usize> {
        let entry = audited.map(|(record, by)| record.insert(by));
        self.commit([mark(events, now)].into_iter().chain(entry)).await?;
        self.queue.wait_for_deliveries().await?;
        let (mut below, mut cancelled) = (None, 0);
        loop {
            let began = Instant::now();
            // The newest go first, so that no ordering group advances to one of these.
            let select = (select!(DeliveryState, "FROM deliveries WHERE event_key IN")
                .list(events))
            .and("key + 0 < ?", below)
            .then(sql!("ORDER BY key + 0 DESC LIMIT ?", DELIVERIES_PER_STEP));
            let found: Vec<DeliveryState> = self.db.read().await?.all(select).await?;
            below = found.get(DELIVERIES_PER_STEP - 1).map(|last| last.key);
            let mut pending = BTreeMap::<AppKey, Vec<DeliveryKey>>::new();
            for delivery in found.iter().filter(|delivery| delivery.is_pending) {
                pending.entry(delivery.app).or_default().push(delivery.key);
            }
            for (app, deliveries) in pending {
                let mut tx = self.writer.begin().await?;
                let (changed, groups) =
                    PendingChange::Cancel.apply(&mut tx, app, &deliveries, now).await?;
                tx.commit_advancing(vec![installation::mark_app_changed(app)], groups).await?;
                cancelled += changed.len();
            }
            let keys = || found.iter().map(|delivery| delivery.key);
            let flag = sql!("UPDATE deliveries SET is_erased = 1 WHERE key IN").list(keys());
            let statements =
                [flag].into_iter().chain(clear_attempts(sql!("delivery_key IN").list(keys())));
            let apps = found.iter().map(|delivery| delivery.app).collect::<Vec<_>>();
            self.db.begin().await?.commit_locked(apps, statements.collect()).await?;
            if below.is_none() {
                return Ok(cancelled);
            }
            self.throttle.yield_to_publishing(began).await;
        }
    }

    /// Runs the last stage.
    pub async fn erase_bodies(&self, events: &[EventKey]) -> Result<()> {
        self.commit(clear_bodies(events)).await
    }

    /// Erases the response to one attempt, with its headers and its error message.
    pub async fn erase_response(
        &self,
        app: AppKey,
        delivery: DeliveryKey,
        number: u32,
        by: &Author,
    ) -> Result<()> {
        let erase = "UPDATE attempts SET response_body = ?, headers = NULL,
            error_message = CASE WHEN error_kind IS NOT NULL THEN ? END
            WHERE delivery_key = ? AND number = ?";
        let erase =
            sql!(erase, Bytes::from(ERASED_RESPONSE), ERASED_MESSAGE.to_owned(), delivery, number);
        let record = AuditRecord::new(AuditAction::ResponseErased, Place::App(app)).about(delivery);
        self.commit([erase, record.insert(by)]).await
    }

    pub(super) async fn commit(&self, statements: impl IntoIterator<Item = Sql>) -> Result<()> {
        let statements = statements.into_iter().collect();
        self.db.begin().await?.commit_locked([], statements).await
    }
}
