//! Cancelling a backlog, or retrying it at once. Each answers when it is done. If it fails halfway,
//! asking again does the rest.

use crate::access::guard_internal;
use crate::access::{AppScope, Portal};
use crate::endpoints::EndpointFinder;
use crate::error::Result;
use crate::input::Input;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use hookpost_engine::CatalogSync;
use hookpost_engine::Waker;
use hookpost_engine::clock;
use hookpost_store::BacklogSelection;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    /// By default, all of the app's endpoints. Only an admin cancels for an internal one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Deliveries created before this time. By default, all that are pending now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Input for Cancellation {}

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    /// How many deliveries were given up.
    pub count: usize,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacklogRetry {
    /// By default, all of the app's active endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Deliveries created before this time. By default, all that are pending now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

impl Input for BacklogRetry {}

#[derive(Serialize, ToSchema)]
pub struct Retried {
    /// How many deliveries were made due now.
    pub count: usize,
}

/// Cancels or retries many pending deliveries at once.
#[derive(Clone)]
pub struct BacklogActions {
    pub(crate) backlog: hookpost_store::Backlog,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) finder: EndpointFinder,
}

impl BacklogActions {
    pub async fn cancel(
        &self,
        scope: &AppScope<Portal>,
        Cancellation { endpoint_id, until }: Cancellation,
    ) -> Result<Cancelled> {
        let endpoint = self.finder.named(scope, endpoint_id.as_ref()).await?;
        endpoint.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        let backlog = BacklogSelection {
            app: scope.app().key,
            endpoint: endpoint.map(|endpoint| endpoint.key),
            until,
            excludes_internal: !scope.is_admin(),
        };
        Ok(Cancelled {
            count: self.catalog.apply(self.backlog.cancel(backlog, clock::now())).await?,
        })
    }

    /// A pause, an open circuit and a rate limit still apply, and scheduled events keep their time.
    pub async fn retry(
        &self,
        scope: &AppScope<Portal>,
        BacklogRetry { endpoint_id, until }: BacklogRetry,
    ) -> Result<Retried> {
        let endpoint = self.finder.active(scope, endpoint_id.as_ref()).await?;
        let backlog = BacklogSelection {
            app: scope.app().key,
            endpoint: endpoint.as_ref().map(|endpoint| endpoint.key),
            until,
            excludes_internal: scope.hides_internal(),
        };
        let now = clock::now();
        let count = self.catalog.apply(self.backlog.retry(backlog, now)).await?;
        let endpoints = endpoint.as_ref().map_or(scope.endpoints(), std::slice::from_ref);
        self.waker.deliveries_changed(endpoints.iter().map(Endpoint::lane));
        Ok(Retried { count })
    }
}
