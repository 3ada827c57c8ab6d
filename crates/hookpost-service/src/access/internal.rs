//! Who may see and change an `internal` endpoint. Such an endpoint belongs to the operator.
//! Customers can't see it or its deliveries, and only an admin can change it.

use super::scopes::AppScope;
use crate::error::{Code, Error, Result};
use hookpost_core::endpoint::Endpoint;

impl<N> AppScope<N> {
    /// Returns whether internal endpoints are hidden from this caller.
    pub(crate) fn hides_internal(&self) -> bool {
        !self.caller().is_staff()
    }

    /// Returns whether this caller may see the endpoint.
    pub(crate) fn shows(&self, endpoint: &Endpoint) -> bool {
        !(endpoint.settings.internal && self.hides_internal())
    }
}

/// Fails if the endpoint is internal and the caller is not an admin. The error names the endpoint
/// only if the caller may see it.
pub fn guard_internal<N>(scope: &AppScope<N>, endpoint: &Endpoint) -> Result<()> {
    if !endpoint.settings.internal || scope.is_admin() {
        return Ok(());
    }
    let id = &endpoint.id;
    Err(admin_only(&if scope.shows(endpoint) {
        format!("the endpoint {id} is internal")
    } else {
        "it is reserved by the operator".into()
    }))
}

pub fn admin_only(cause: &str) -> Error {
    Code::InternalEndpoint.error(format!("{cause}, so only an admin may do this"))
}
