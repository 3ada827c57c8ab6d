//! Cancels pending deliveries or makes them due now, one at a time or in bulk.
//!
//! A bulk action returns when it has finished. If it fails halfway, repeating it does the rest.

use crate::access::{AppScope, Portal, admin_only, guard_internal};
use crate::endpoints::EndpointFinder;
use crate::error::{Code, Result};
use crate::input::Input;
use crate::log::{Delivery, Log};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use hookpost_engine::{CatalogSync, Waker, metrics};
use hookpost_store::{BacklogSelection, Matching, PendingChange};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Selects the pending deliveries to cancel.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    /// Only deliveries to this endpoint. The default is all of the app's endpoints. Only an admin
    /// can cancel deliveries to an internal endpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Only deliveries created before this time. The default is all that are pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// If `true`, only deliveries whose events no longer match their endpoint's event types,
    /// sources, channels or filter, or the app's `allowedEventTypes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmatched: Option<bool>,
}

impl Input for Cancellation {}

/// The result of cancelling pending deliveries.
#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    /// The number of deliveries that were cancelled.
    pub count: usize,
}

/// Selects the pending deliveries to retry now.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacklogRetry {
    /// Only deliveries to this endpoint. The default is all of the app's active endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Only deliveries created before this time. The default is all that are pending.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Input for BacklogRetry {}

/// The result of retrying pending deliveries.
#[derive(Serialize, ToSchema)]
pub struct Retried {
    /// The number of deliveries that were made due now.
    pub count: usize,
}

/// Cancels or retries pending deliveries.
#[derive(Clone)]
pub struct BacklogActions {
    pub(crate) backlog: hookpost_store::Backlog,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) finder: EndpointFinder,
    pub(crate) log: Log,
}

impl BacklogActions {
    /// Cancels the selected deliveries.
    pub async fn cancel(
        &self,
        scope: &AppScope<Portal>,
        Cancellation { endpoint_id, until, unmatched }: Cancellation,
    ) -> Result<Cancelled> {
        let endpoint = self.finder.named(scope, endpoint_id.as_ref()).await?;
        endpoint.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        let backlog = BacklogSelection {
            app: scope.app().key,
            endpoint: endpoint.map(|endpoint| endpoint.key),
            allowed: scope.allowed_types().cloned(),
            until,
            excludes_internal: !scope.is_admin(),
            unmatched: (unmatched == Some(true))
                .then(|| Matching { allowed: scope.app().settings.allowed_event_types.clone() }),
        };
        let count =
            self.catalog.apply(self.backlog.cancel(backlog, &scope.caller().author())).await?;
        metrics::count_dropped(count);
        Ok(Cancelled { count })
    }

    /// Makes the selected retries due now. A pause, an open circuit and a rate limit still apply,
    /// and scheduled events keep their scheduled time.
    pub async fn retry(
        &self,
        scope: &AppScope<Portal>,
        BacklogRetry { endpoint_id, until }: BacklogRetry,
    ) -> Result<Retried> {
        let endpoint = self.finder.active(scope, endpoint_id.as_ref()).await?;
        let backlog = BacklogSelection {
            app: scope.app().key,
            endpoint: endpoint.as_ref().map(|endpoint| endpoint.key),
            allowed: scope.allowed_types().cloned(),
            until,
            excludes_internal: scope.hides_internal(),
            unmatched: None,
        };
        let count =
            self.catalog.apply(self.backlog.retry(backlog, &scope.caller().author())).await?;
        match endpoint {
            Some(endpoint) => self.waker.deliveries_changed([endpoint.lane()]),
            None => self.waker.deliveries_changed(scope.endpoints().iter().map(Endpoint::lane)),
        }
        Ok(Retried { count })
    }

    /// Retries or cancels one delivery, and returns its new state. It fails if the delivery is not
    /// pending.
    pub async fn change_one(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        change: PendingChange,
    ) -> Result<Delivery> {
        let before = self.log.find_delivery(&scope.reader(), id).await?.delivery;
        if change == PendingChange::Cancel && before.endpoint_is_internal && !scope.is_admin() {
            return Err(admin_only("the delivery's endpoint is internal"));
        }
        let was_pending = self
            .catalog
            .apply(self.backlog.change_one(
                scope.app().key,
                before.key,
                change,
                &scope.caller().author(),
            ))
            .await?;
        metrics::count_dropped((was_pending && change == PendingChange::Cancel).into());
        self.waker.schedule_changed();
        let delivery = self.log.delivery(&scope.reader(), id).await?.delivery;
        if !was_pending {
            let status = delivery.status;
            return Err(Code::NotPending.error(format!(
                "the delivery is {status}, not PENDING; to send it again, replay its event"
            )));
        }
        Ok(delivery)
    }
}
