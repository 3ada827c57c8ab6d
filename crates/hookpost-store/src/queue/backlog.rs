//! Cancelling or retrying a whole backlog, in short steps.

use super::control::PendingChange;
use crate::catalog::changes;
use crate::sql::{Row, Sql};
use crate::{Result, StoreError};
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey};
use hookpost_core::time::Timestamp;
use std::time::Instant;

/// Publishes wait for one step at most.
const DELIVERIES_A_STEP: usize = 250;
const MAX_TRIES: usize = 10;

/// Some of an app's pending deliveries.
#[derive(Debug, Clone, Copy)]
pub struct BacklogSelection {
    pub app: AppKey,
    pub endpoint: Option<EndpointKey>,
    /// Only those that were created before this time.
    pub until: Option<Timestamp>,
    pub excludes_internal: bool,
}

impl BacklogSelection {
    pub fn of(app: AppKey) -> Self {
        Self { app, endpoint: None, until: None, excludes_internal: false }
    }

    /// Selects their keys. `endpoints` is a further condition on the endpoints, after an `AND`.
    fn select(&self, endpoints: Sql) -> Sql {
        let endpoints = sql!("SELECT key FROM endpoints WHERE app_key = ?", self.app)
            .and("key = ?", self.endpoint)
            .and("internal = ?", self.excludes_internal.then_some(false))
            .then(endpoints);
        // `+ 0` keeps the walk on the primary key, so that all steps together read the queue once.
        sql!("SELECT delivery_key FROM pending WHERE endpoint_key + 0 IN")
            .subquery(endpoints)
            .and("(SELECT created_at FROM deliveries WHERE key = delivery_key) < ?", self.until)
    }
}

impl crate::Backlog {
    /// Cancels what is pending now, and gives how many. It goes newest first, so no line moves up
    /// to send what is about to be cancelled.
    pub async fn cancel(&self, backlog: BacklogSelection, now: Timestamp) -> Result<usize> {
        let (app, select) = (backlog.app, backlog.select(Sql::default()));
        let (mut below, mut count) = (None, 0);
        loop {
            let next = sql!("ORDER BY delivery_key DESC LIMIT ?", DELIVERIES_A_STEP);
            let next = select.clone().and("delivery_key < ?", below).then(next);
            let deliveries = self.backend.read().await?.all(next, Row::take).await?;
            count += self.change_backlog(app, &deliveries, PendingChange::Cancel, now).await?;
            if deliveries.len() < DELIVERIES_A_STEP {
                return Ok(count);
            }
            below = deliveries.last().copied();
        }
    }

    /// Makes what waits for a later attempt due now, oldest first, and gives how many. It leaves
    /// alone what is scheduled, and what a disabled endpoint would only drop sooner.
    pub async fn retry(&self, backlog: BacklogSelection, now: Timestamp) -> Result<usize> {
        let newest = sql!("SELECT coalesce(max(delivery_key), 0) FROM pending");
        let newest: DeliveryKey = self.backend.read().await?.value(newest).await?;
        let waits = "AND delivery_key <= ? AND due_at > ? AND (attempt_count > 0
            OR coalesce((SELECT deliver_at FROM events WHERE key = event_key), 0) <= ?)";
        let select =
            backlog.select(sql!("AND status = 'ACTIVE'")).then(sql!(waits, newest, now, now));
        let (mut above, mut count) = (None, 0);
        loop {
            let next = sql!("ORDER BY delivery_key LIMIT ?", DELIVERIES_A_STEP);
            let next = select.clone().and("delivery_key > ?", above).then(next);
            let deliveries = self.backend.read().await?.all(next, Row::take).await?;
            count +=
                self.change_backlog(backlog.app, &deliveries, PendingChange::Retry, now).await?;
            if deliveries.len() < DELIVERIES_A_STEP {
                return Ok(count);
            }
            above = deliveries.last().copied();
        }
    }
}

impl crate::Shared {
    /// One step of a change to a backlog. A step that is not full is the last, and only that one
    /// is news for the scheduler. Gives how many deliveries it changed.
    async fn change_backlog(
        &self,
        app: AppKey,
        deliveries: &[DeliveryKey],
        change: PendingChange,
        now: Timestamp,
    ) -> Result<usize> {
        let (began, is_last) = (Instant::now(), deliveries.len() < DELIVERIES_A_STEP);
        let mut tries = 1;
        let count = loop {
            let step = async {
                let mut tx = self.backend.begin().await?;
                if is_last {
                    tx.execute(changes::next_version()).await?;
                    tx.execute(changes::mark_app(app)).await?;
                }
                let count = change.apply(&mut tx, app, deliveries, now).await?;
                tx.commit().await.map(|()| count)
            };
            match step.await {
                Err(StoreError::RolledBack) if tries < MAX_TRIES => tries += 1,
                changed => break changed?,
            }
        };
        if !is_last {
            crate::BulkThrottle(self.clone()).yield_to_publishing(began).await;
        }
        Ok(count)
    }
}
