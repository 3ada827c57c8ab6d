//! Cancels and retries pending deliveries. A whole backlog is changed in short steps,
//! so that a publish never waits for more than one of them.

use super::pending_change::PendingChange;
use super::unmatched::Matching;
use crate::backend::Connections;
use crate::catalog::changes::CatalogWriter;
use crate::catalog::endpoint_rows::EndpointReader;
use crate::error::Result;
use crate::sql::Sql;
use crate::statements::change_log::{self, Change};
use crate::statements::installation;
use crate::throttle::BulkThrottle;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::audit::Author;
use hookpost_core::ids::{AppKey, DeliveryKey, EndpointKey, LaneId, TenantKey};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

const DELIVERIES_PER_STEP: usize = 250;
const HOLDS_PER_STEP: usize = 50;

/// Selects some of an app's pending deliveries.
#[derive(Debug, Clone)]
pub struct BacklogSelection {
    /// The app.
    pub app: AppKey,
    /// Only the deliveries to this endpoint.
    pub endpoint: Option<EndpointKey>,
    /// Only the deliveries of these types, if there is a list.
    pub allowed: Option<AllowedTypes>,
    /// Only the deliveries that were created before this time.
    pub until: Option<Timestamp>,
    /// Leaves out the deliveries to internal endpoints.
    pub excludes_internal: bool,
    /// Only the deliveries whose events no longer match their endpoints, by these rules.
    pub unmatched: Option<Matching>,
}

impl BacklogSelection {
    /// Selects all of the app's pending deliveries.
    pub fn of(app: AppKey) -> Self {
        Self {
            app,
            endpoint: None,
            allowed: None,
            until: None,
            excludes_internal: false,
            unmatched: None,
        }
    }

    fn select_endpoints(&self) -> Sql {
        sql!("SELECT key FROM endpoints WHERE app_key = ?", self.app)
            .and("key = ?", self.endpoint)
            .and("internal = ?", self.excludes_internal.then_some(false))
    }

    /// `endpoint_conditions` are further conditions on the endpoints, and start with `AND`.
    fn select_keys(&self, endpoint_conditions: Sql) -> Sql {
        let endpoints = self.select_endpoints().then(endpoint_conditions);
        let is_allowed = |allowed: &AllowedTypes| {
            let delivery = sql!("SELECT 1 FROM deliveries WHERE key = delivery_key");
            sql!("AND 1 =")
                .subquery(delivery.and_type_matches("event_type", Some(allowed.patterns())))
        };
        // `+ 0` keeps the scan on the primary key, so that all steps together read the queue once.
        sql!("SELECT delivery_key FROM pending WHERE endpoint_key + 0 IN")
            .subquery(endpoints)
            .then(self.allowed.as_ref().map(is_allowed).unwrap_or_default())
            .and("(SELECT created_at FROM deliveries WHERE key = delivery_key) < ?", self.until)
    }
}

/// Cancels and retries pending deliveries.
#[derive(Clone)]
pub struct Backlog {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
    pub(crate) throttle: BulkThrottle,
    pub(crate) endpoints: EndpointReader,
}

impl Backlog {
    /// Retries or cancels one delivery. Returns false if the app has no such pending delivery.
    pub async fn change_one(
        &self,
        app: AppKey,
        delivery: DeliveryKey,
        change: PendingChange,
        by: &Author,
    ) -> Result<bool> {
        let now = by.at;
        let mut tx = self.writer.begin().await?;
        let (endpoints, groups) = change.apply(&mut tx, app, &[delivery], now).await?;
        let Some(&endpoint) = endpoints.first() else { return Ok(false) };
        let record = change_log::record(Change::Delivery(LaneId { app, endpoint }));
        let entry = change.record(app).about(delivery).insert(by);
        tx.commit_advancing(vec![record, entry], groups).await?;
        if matches!(change, PendingChange::Retry) {
            let endpoint = Some(endpoint);
            self.end_holds(&BacklogSelection { endpoint, ..BacklogSelection::of(app) }, now)
                .await?;
        }
        Ok(true)
    }

    /// Cancels the selected deliveries in steps, and returns their number. It starts with the
    /// newest, so that no ordering group advances to a delivery that is about to be cancelled.
    pub async fn cancel(&self, backlog: BacklogSelection, by: &Author) -> Result<usize> {
        let select = backlog.select_keys(Sql::default());
        let next = |below| {
            let order = sql!("ORDER BY delivery_key DESC LIMIT ?", DELIVERIES_PER_STEP);
            select.clone().and("delivery_key < ?", below).then(order)
        };
        self.change_all(&backlog, next, PendingChange::Cancel, by).await
    }

    /// Makes the selected deliveries due now, in steps and oldest first, and returns how many were
    /// not due yet. It skips those that the publisher scheduled for later, and those of disabled
    /// endpoints, which would only be dropped sooner.
    pub async fn retry(&self, backlog: BacklogSelection, by: &Author) -> Result<usize> {
        let now = by.at;
        self.end_holds(&backlog, now).await?;
        let newest = sql!("SELECT coalesce(max(delivery_key), 0) FROM pending");
        let newest: DeliveryKey = self.db.read().await?.value(newest).await?;
        let not_due =
            "AND delivery_key <= ? AND due_at > ? AND leased_at IS NULL AND (attempt_count > 0
            OR coalesce((SELECT deliver_at FROM events WHERE key = event_key), 0) <= ?)";
        let select = backlog
            .select_keys(sql!("AND status = 'ACTIVE'"))
            .then(sql!(not_due, newest, now, now));
        let next = |above| {
            let order = sql!("ORDER BY delivery_key LIMIT ?", DELIVERIES_PER_STEP);
            select.clone().and("delivery_key > ?", above).then(order)
        };
        self.change_all(&backlog, next, PendingChange::Retry, by).await
    }

    /// A user who asks for a retry now overrules the receiver's `Retry-After`.
    async fn end_holds(&self, backlog: &BacklogSelection, now: Timestamp) -> Result<()> {
        let select = backlog.select_endpoints().then(sql!("AND held_until > ?", now));
        let held: Vec<EndpointKey> = self.db.read().await?.values(select).await?;
        let end = |&endpoint: &EndpointKey| {
            let update = "UPDATE endpoints SET held_until = NULL,
                hold_generation = hold_generation + 1 WHERE key = ?";
            let lane = LaneId { app: backlog.app, endpoint };
            [sql!(update, endpoint), change_log::record(Change::Endpoint(lane))]
        };
        for step in held.chunks(HOLDS_PER_STEP) {
            let statements = step.iter().flat_map(end).collect();
            self.writer.begin().await?.commit_locked([backlog.app], statements).await?;
        }
        Ok(())
    }

    /// `next` selects the deliveries of a step, given the last delivery of the step before it.
    async fn change_all(
        &self,
        backlog: &BacklogSelection,
        next: impl Fn(Option<DeliveryKey>) -> Sql,
        change: PendingChange,
        by: &Author,
    ) -> Result<usize> {
        let (app, endpoint_id) =
            (backlog.app, sql!("SELECT id FROM endpoints WHERE key = ?", backlog.endpoint));
        let mut entry = Some(change.record(app).about_selected(endpoint_id).insert(by));
        let select = sql!("SELECT tenant_key FROM apps WHERE key = ?", app);
        let tenant: Option<TenantKey> = self.db.read().await?.first_value(select).await?;
        let Some(tenant) = tenant else { return Ok(0) };
        let (mut last, mut total) = (None, 0);
        loop {
            let step = self.apply_step(backlog, next(last), change, entry.take(), by.at);
            let count;
            (count, last) = self.throttle.request_step(tenant, step).await?;
            total += count;
            if last.is_none() {
                return Ok(total);
            }
        }
    }

    /// Commits one step. Returns how many deliveries it changed, and the last of them if there may
    /// be more. Only the final step marks the app as changed, so the scheduler reloads it just once.
    async fn apply_step(
        &self,
        backlog: &BacklogSelection,
        select: Sql,
        change: PendingChange,
        audit_entry: Option<Sql>,
        now: Timestamp,
    ) -> Result<(usize, Option<DeliveryKey>)> {
        let (app, mut session) = (backlog.app, self.db.read().await?);
        let mut deliveries: Vec<DeliveryKey> = session.values(select).await?;
        let last = deliveries.get(DELIVERIES_PER_STEP - 1).copied();
        if let Some(matching) = &backlog.unmatched {
            deliveries = matching.unmatched(&mut session, &self.endpoints, &deliveries).await?;
        }
        drop(session);
        let (mut tx, mark) = match last {
            Some(_) => (self.db.begin().await?, Vec::new()),
            None => (self.writer.begin().await?, vec![installation::mark_app_changed(app)]),
        };
        let (changed, groups) = change.apply(&mut tx, app, &deliveries, now).await?;
        tx.commit_advancing(mark.into_iter().chain(audit_entry).collect(), groups).await?;
        Ok((changed.len(), last))
    }
}
