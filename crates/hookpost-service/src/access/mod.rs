//! Who a caller is, and what they may do.
//!
//! Only this module can create a scope. Every action takes one, so an action that lacks its check
//! of the role or the tenant does not compile.

mod authenticator;
mod internal;
mod scopes;

pub use authenticator::{Authenticator, new_token};
pub(crate) use internal::{guard_internal, only_for_an_admin};
pub use scopes::{
    AdminScope, AppScope, Caller, Developer, InTenant, LoginScope, Portal, Publisher, RequiredRole,
    TenantScope,
};
