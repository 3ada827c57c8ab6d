//! Who may see and change an `internal` endpoint. It belongs to the operator, so the operator's
//! customers in the portal don't see it or its deliveries, and only an admin may change it.

use super::scopes::AppScope;
use crate::error::{Code, Error, Result};
use hookpost_core::access::Role;
use hookpost_core::endpoint::Endpoint;

impl<N> AppScope<N> {
    pub(crate) fn hides_internal(&self) -> bool {
        !self.caller().grant.role.includes(Role::Developer)
    }

    pub(crate) fn shows(&self, endpoint: &Endpoint) -> bool {
        !(endpoint.settings.internal && self.hides_internal())
    }
}

pub fn guard_internal<N>(scope: &AppScope<N>, endpoint: &Endpoint) -> Result<()> {
    if !endpoint.settings.internal || scope.is_admin() {
        return Ok(());
    }
    let id = &endpoint.id;
    Err(only_for_an_admin(&if scope.shows(endpoint) {
        format!("the endpoint {id} is internal")
    } else {
        "the operator has reserved it".into()
    }))
}

pub fn only_for_an_admin(cause: &str) -> Error {
    Code::InternalEndpoint.error(format!("{cause}, so only an admin may do this"))
}
