//! Finds the endpoint that a request names.

use crate::access::{AppScope, Caller};
use crate::error::{Code, Error, Result};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_store::{EndpointSelector, EndpointStore};

pub(super) fn no_endpoint(id: &str) -> Error {
    Code::NoEndpoint.error(format!("this app has no endpoint {id:.128}"))
}

/// Returns whether this is a uid, and the caller may not use those.
pub fn is_out_of_reach(caller: &Caller, name: &EndpointId) -> bool {
    caller.is_customer() && name.as_uid().is_some()
}

/// Fails if the endpoint is disabled.
pub fn require_active(endpoint: &Endpoint) -> Result<()> {
    if endpoint.settings.is_active() {
        return Ok(());
    }
    Err(Code::EndpointNotActive.error("the endpoint is DISABLED; make it ACTIVE first"))
}

/// Finds endpoints, and hides internal ones from callers who may not see them.
#[derive(Clone)]
pub struct EndpointFinder {
    pub(crate) endpoints: EndpointStore,
}

impl EndpointFinder {
    /// Returns the app's endpoint with this id or uid. One that is hidden from the caller is not
    /// found, and a customer finds none by its uid.
    pub async fn find<N>(&self, scope: &AppScope<N>, id: &str) -> Result<Endpoint> {
        let parsed = id.parse().map_err(|_| no_endpoint(id))?;
        if is_out_of_reach(scope.caller(), &parsed) {
            return Err(no_endpoint(id));
        }
        self.endpoints
            .get(scope.app().key, EndpointSelector::Id(&parsed))
            .await?
            .filter(|endpoint| scope.shows(endpoint))
            .ok_or_else(|| no_endpoint(id))
    }

    /// Returns the endpoint that a request's optional `endpointId` field names.
    pub async fn named<N>(
        &self,
        scope: &AppScope<N>,
        id: Option<&EndpointId>,
    ) -> Result<Option<Endpoint>> {
        let Some(id) = id else { return Ok(None) };
        self.find(scope, id.as_str()).await.map(Some).map_err(|error| error.at("endpointId"))
    }

    /// Like [`Self::named`], but it also fails if the endpoint is disabled.
    pub async fn active<N>(
        &self,
        scope: &AppScope<N>,
        id: Option<&EndpointId>,
    ) -> Result<Option<Endpoint>> {
        let endpoint = self.named(scope, id).await?;
        endpoint.iter().try_for_each(require_active).map_err(|error| error.at("endpointId"))?;
        Ok(endpoint)
    }
}
