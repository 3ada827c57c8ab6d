//! The user who is signed in, and which actions a page should offer them.
//!
//! The methods that return `bool` only decide what is shown. What is allowed is decided by the
//! scopes that the services require.

use super::cookies;
use super::security::header;
use crate::web::peer::Peer;
use hookpost_core::access::Role;
use hookpost_core::secret::Secret;
use hookpost_service::access::{AdminScope, Authenticator, Caller, InTenant, Viewer};
use hookpost_service::error::{Code, Result};
use http::header::AUTHORIZATION;
use http::request::Parts;

/// The result of authenticating a request. A failure is kept until a page needs the caller, because
/// the sign-in page does not.
pub struct Session {
    caller: Result<Caller>,
    is_portal: bool,
    reads_tenant: bool,
}

impl Session {
    /// Authenticates the console's session cookie, or the portal's bearer token.
    pub async fn authenticate(auth: &Authenticator, head: &Parts, is_portal: bool) -> Self {
        let headers = &head.headers;
        let bearer = || header(headers, AUTHORIZATION)?.strip_prefix("Bearer ").map(String::from);
        let token = if is_portal { bearer() } else { cookies::read(headers, cookies::SESSION) };
        let caller = match token {
            Some(token) => auth.authenticate(&Secret::new(token), Peer::of(head).address).await,
            None => Err(Code::MissingToken.error("sign in first")),
        };
        Self { caller, is_portal, reads_tenant: false }
    }

    /// Finds out how much of the tab's tenant the user can access.
    pub async fn enter(&mut self, auth: &Authenticator, tenant: &str) {
        if let (Ok(caller), Ok(id), false) = (self.caller(), tenant.parse(), self.is_portal) {
            let entered = auth.enter_tenant::<Viewer>(caller, &id).await;
            self.reads_tenant = entered.and_then(InTenant::whole_tenant).is_ok();
        }
    }

    /// Returns the caller, or the reason why the request is not authenticated.
    pub fn caller(&self) -> Result<Caller> {
        self.caller.clone()
    }

    pub fn admin(&self) -> Result<AdminScope> {
        self.caller()?.as_admin()
    }

    /// Returns whether to offer the actions of `role`. It is always false in the portal, which looks
    /// the same for every token.
    pub fn has_role(&self, role: Role) -> bool {
        !self.is_portal && self.caller.as_ref().is_ok_and(|caller| caller.require(role).is_ok())
    }

    pub fn is_developer(&self) -> bool {
        self.has_role(Role::Developer)
    }

    /// Returns whether the user can read the log of all the apps in the tab's tenant.
    pub fn reads_tenant(&self) -> bool {
        self.reads_tenant
    }

    /// Returns whether the user is a developer in all the apps of the tab's tenant.
    pub fn manages_tenant(&self) -> bool {
        self.reads_tenant && self.is_developer()
    }

    /// Returns whether to offer actions at all. A viewer and a read-only link get none.
    pub fn may_change(&self) -> bool {
        self.caller.as_ref().is_ok_and(|caller| caller.require(Role::Portal).is_ok())
    }

    /// Returns whether the page is for one of the operator's customers.
    pub fn is_customer(&self) -> bool {
        self.is_portal || self.caller.as_ref().is_ok_and(Caller::is_customer)
    }
}
