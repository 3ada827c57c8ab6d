//! The one path by which an endpoint is written.

use crate::access::{AppScope, Portal, guard_internal};
use crate::error::{Code, Result};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_engine::CatalogSync;
use hookpost_engine::Waker;
use hookpost_engine::clock;
use hookpost_engine::transport::http::HttpClient;
use hookpost_store::EndpointStore;
use hookpost_store::{EndpointEdit, EndpointSelector};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);

/// A host's addresses, looked up before the transaction in which they are judged.
pub struct Lookup(Result<Vec<IpAddr>, String>);

/// Checks and writes endpoints.
#[derive(Clone)]
pub struct EndpointEditor {
    pub(crate) endpoints: EndpointStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) http: Arc<HttpClient>,
}

impl EndpointEditor {
    /// Every write to an endpoint comes through here, so none can skip the guard.
    pub async fn edit_endpoint(
        &self,
        scope: &AppScope<Portal>,
        selector: EndpointSelector<'_>,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<EndpointEdit>,
    ) -> Result<Endpoint> {
        let (app, actor) = (scope.app().key, &scope.caller().actor);
        let editing = self.endpoints.edit(app, selector, actor, clock::now(), |current| {
            current.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
            decide(current)
        });
        let edited = self.catalog.apply(editing).await?;
        // A new `ordering` or a deletion moves deliveries that the scheduler has never seen.
        self.waker.deliveries_changed([edited.lane()]);
        Ok(edited)
    }

    pub async fn look_up(&self, url: &CallbackUrl) -> Lookup {
        Lookup(
            match tokio::time::timeout(RESOLVE_TIMEOUT, self.http.connector().resolve(url)).await {
                Ok(found) => found.map_err(|error| error.message),
                Err(_) => Err(format!(
                    "{} didn't resolve within {RESOLVE_TIMEOUT:?}; check its name servers",
                    url.host()
                )),
            },
        )
    }

    /// The callback rule, at saving.
    pub fn check_callback(&self, settings: &EndpointSettings, lookup: &Lookup) -> Result<()> {
        let refused = |code: Code, cause: &dyn std::fmt::Display| {
            code.error(format!("callbackUrl is refused: {cause}")).at("callbackUrl")
        };
        let rule = (!settings.internal).then_some(self.http.connector().policy());
        if let Some(rule) = rule {
            rule.check_scheme(settings.url.is_https())
                .map_err(|cause| refused(Code::UrlNotHttps, &cause))?;
        }
        let addresses = lookup.0.as_ref().map_err(|cause| refused(Code::UrlNotResolved, cause))?;
        if let Some(rule) = rule {
            rule.check_addresses(addresses).map_err(|cause| refused(Code::UrlNotPublic, &cause))?;
        }
        Ok(())
    }
}
