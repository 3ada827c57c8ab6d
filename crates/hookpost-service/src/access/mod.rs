//! Who a caller is, and what they may do.
//!
//! Only this module can create a scope. Actions take a scope as an argument, so code that skips the
//! check of the role or the tenant does not compile.

mod authenticator;
mod caller;
mod callers;
mod consumers;
mod customers;
mod internal;
mod scopes;

pub use authenticator::{Authenticator, EXPIRED_TOKEN, new_token};
pub use caller::{
    Caller, Developer, Identity, Integrator, Member, Portal, Publisher, Reader, RequiredRole,
    Viewer,
};
pub(crate) use callers::Callers;
pub use consumers::{ConsumerAuthenticator, ConsumerScope};
pub(crate) use customers::not_allowed;
pub(crate) use internal::{admin_only, guard_internal};
pub use scopes::{AdminScope, AppScope, InTenant, LoginScope, TenantScope, TokenScope};
