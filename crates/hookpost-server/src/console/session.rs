//! The user who is signed in, and which actions a page should offer them.
//!
//! The methods that return `bool` only decide what is shown. What is allowed is decided by the
//! scopes that the services require.

use super::cookies;
use super::security::header;
use hookpost_core::access::{AccessScope, Role};
use hookpost_core::secret::Secret;
use hookpost_service::access::{AdminScope, Authenticator, Caller};
use hookpost_service::error::{Code, Result};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use std::sync::Arc;

/// The result of authenticating a request. A failure is kept until a page needs the caller, because
/// the sign-in page does not.
pub struct Session {
    caller: Result<Arc<Caller>>,
    is_portal: bool,
}

impl Session {
    /// Authenticates the console's session cookie, or the portal's bearer token.
    pub async fn authenticate(auth: &Authenticator, headers: &HeaderMap, is_portal: bool) -> Self {
        let bearer = || header(headers, AUTHORIZATION)?.strip_prefix("Bearer ").map(String::from);
        let token = if is_portal { bearer() } else { cookies::read(headers, cookies::SESSION) };
        let caller = match token {
            Some(token) => auth.authenticate(&Secret::new(token)).await,
            None => Err(Code::MissingToken.error("sign in first")),
        };
        Self { caller, is_portal }
    }

    /// Returns the caller, or the reason why the request is not authenticated.
    pub fn caller(&self) -> Result<Arc<Caller>> {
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

    /// Returns whether the user is a developer who is not limited to one app.
    pub fn sees_whole_tenant(&self) -> bool {
        let is_limited = |caller: &Arc<Caller>| matches!(caller.grant.scope, AccessScope::App(..));
        self.is_developer() && !self.caller.as_ref().is_ok_and(is_limited)
    }
}
