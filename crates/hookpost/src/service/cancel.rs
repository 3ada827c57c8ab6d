//! Giving up a backlog.

use super::Service;
use super::access::{AppScope, Portal};
use super::input::Input;
use crate::clock;
use crate::error::Result;
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    /// By default, all of the app's endpoints.
    pub endpoint_id: Option<EndpointId>,
    /// Deliveries created before this time. By default, all that are pending now.
    pub until: Option<Timestamp>,
}

impl Input for Cancellation {}

#[derive(Serialize, ToSchema)]
pub struct Cancelled {
    /// How many deliveries were given up.
    pub count: usize,
}

impl Service {
    /// Answers when all are cancelled. If it fails halfway, asking again does the rest.
    pub async fn cancel_deliveries(
        &self,
        scope: &AppScope<Portal>,
        Cancellation { endpoint_id, until }: Cancellation,
    ) -> Result<Cancelled> {
        let endpoint = match endpoint_id {
            Some(id) => {
                let found = self.find_endpoint(scope, id.as_str()).await;
                Some(found.map_err(|error| error.at("endpointId"))?.key)
            }
            None => None,
        };
        let cancelling = self.store.cancel_backlog(scope.app().key, endpoint, until, clock::now());
        Ok(Cancelled { count: self.change(cancelling).await? })
    }
}
