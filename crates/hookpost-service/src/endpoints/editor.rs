//! Writes endpoints, and applies SSRF protection to their URLs.

use super::customer_edits;
use super::finder::no_endpoint;
use crate::access::{AppScope, Portal, guard_internal};
use crate::error::{Code, Result};
use hookpost_core::callback_url::CallbackUrl;
use hookpost_core::endpoint::{Endpoint, EndpointSettings};
use hookpost_engine::transport::http::HttpClient;
use hookpost_engine::{CatalogSync, Regrouper, Waker};
use hookpost_store::{EndpointEdit, EndpointSelector, EndpointStore, StoreError};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

const RESOLVE_TIMEOUT: Duration = Duration::from_secs(5);
const OPTIONAL_RESOLVE_TIMEOUT: Duration = Duration::from_secs(1);

/// The result of resolving a host name. The lookup is slow, so it is done before the transaction
/// that checks the addresses.
pub struct Resolution {
    /// The field that has the URL.
    field: &'static str,
    is_https: bool,
    addresses: Result<Vec<IpAddr>, String>,
}

/// Checks and writes endpoints.
#[derive(Clone)]
pub struct EndpointEditor {
    pub(crate) endpoints: EndpointStore,
    pub(crate) catalog: CatalogSync,
    pub(crate) waker: Waker,
    pub(crate) regrouper: Regrouper,
    pub(crate) http: Arc<HttpClient>,
    pub(crate) max_per_app: usize,
}

impl EndpointEditor {
    /// Calls `decide` with the stored endpoint inside a transaction, and applies its result. Every
    /// write to an endpoint goes through here, so none can skip the checks for internal endpoints
    /// and for customers.
    pub async fn edit(
        &self,
        scope: &AppScope<Portal>,
        selector: EndpointSelector<'_>,
        decide: impl FnOnce(Option<&Endpoint>) -> Result<EndpointEdit>,
    ) -> Result<Endpoint> {
        let (app, by) = (scope.app().key, scope.caller().author());
        let mut is_deletion = false;
        let endpoints = self.endpoints.limited_to(self.max_per_app);
        let editing = endpoints.edit(app, selector, &by, |current| {
            current.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
            let old = current.map(|endpoint| &endpoint.settings);
            old.iter().try_for_each(|old| customer_edits::guard_operators(scope, old))?;
            let mut edit = decide(current)?;
            is_deletion = matches!(edit, EndpointEdit::Delete);
            customer_edits::check(scope, old, &mut edit).map(|()| edit)
        });
        let edited = self.catalog.apply(editing).await?;
        if is_deletion || edited.is_regrouping {
            self.regrouper.start(scope.app().tenant, edited.lane()).await;
        }
        let controls = &edited.settings.controls;
        if controls.expire_after_seconds.or(controls.delete_after_idle_seconds).is_some() {
            self.waker.expiry_set().await;
        }
        // Deleting the endpoint affects deliveries that the scheduler has not loaded.
        self.waker.deliveries_changed([edited.lane()]);
        Ok(edited)
    }

    /// Like [`Self::edit`], for an endpoint that has been found. It fails if that has been deleted.
    pub async fn update(
        &self,
        scope: &AppScope<Portal>,
        found: &Endpoint,
        change: impl FnOnce(&EndpointSettings) -> Result<EndpointSettings>,
    ) -> Result<Endpoint> {
        let decide = |current: Option<&Endpoint>| {
            let current = current.ok_or_else(|| no_endpoint(found.id.as_str()))?;
            Ok(EndpointEdit::Update {
                settings: change(&current.settings)?,
                clears_failures: false,
            })
        };
        self.edit(scope, EndpointSelector::Id(&found.id), decide).await
    }

    /// Fails if the app has no room for another endpoint. [`Self::edit`] enforces the limit, and this
    /// only rejects a request before its host is resolved and a transaction begins.
    pub fn check_room(&self, scope: &AppScope<Portal>) -> Result<()> {
        if scope.endpoints().len() >= self.max_per_app {
            return Err(StoreError::TooManyEndpoints(self.max_per_app).into());
        }
        Ok(())
    }

    /// Resolves the URL's host. A failure is reported later, by [`Self::check_url_allowed`].
    pub async fn resolve(&self, field: &'static str, url: &CallbackUrl) -> Resolution {
        let addresses =
            match tokio::time::timeout(RESOLVE_TIMEOUT, self.http.connector().resolve(url)).await {
                Ok(found) => found.map_err(|error| error.message),
                Err(_) => Err(format!(
                    "{} didn't resolve within {RESOLVE_TIMEOUT:?}; check its name servers",
                    url.host()
                )),
            };
        Resolution { field, is_https: url.is_https(), addresses }
    }

    /// Like [`Self::resolve`], but a host that doesn't resolve quickly is accepted. Its addresses
    /// are still checked at each connection.
    pub async fn resolve_if_possible(&self, field: &'static str, url: &CallbackUrl) -> Resolution {
        let found = tokio::time::timeout(OPTIONAL_RESOLVE_TIMEOUT, self.resolve(field, url)).await;
        let addresses = found.ok().and_then(|found| found.addresses.ok()).unwrap_or_default();
        Resolution { field, is_https: url.is_https(), addresses: Ok(addresses) }
    }

    /// Checks that the URL's host resolves and, unless the endpoint is internal, that SSRF
    /// protection allows its scheme and all its addresses.
    pub fn check_url_allowed(
        &self,
        settings: &EndpointSettings,
        Resolution { field, is_https, addresses }: &Resolution,
    ) -> Result<()> {
        let rejected = |code: Code, cause: &dyn std::fmt::Display| {
            code.error(format!("{field} is rejected: {cause}")).at(*field)
        };
        let policy = (!settings.internal).then_some(self.http.connector().policy());
        if let Some(policy) = policy {
            policy.check_scheme(*is_https).map_err(|cause| rejected(Code::UrlNotHttps, &cause))?;
        }
        let addresses =
            addresses.as_ref().map_err(|cause| rejected(Code::UrlNotResolved, cause))?;
        if let Some(policy) = policy {
            policy
                .check_addresses(addresses)
                .map_err(|cause| rejected(Code::UrlNotPublic, &cause))?;
        }
        Ok(())
    }
}
