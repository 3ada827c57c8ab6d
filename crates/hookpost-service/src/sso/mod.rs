//! Single sign-on through one OpenID Connect provider, and that provider's access tokens.
//!
//! A user is their issuer and subject. They are never linked to a user with a password, whatever
//! name or address the provider claims for them.

mod provider;
mod users;

pub use provider::{PendingSignIn, SsoConfig};
pub(crate) use users::SingleSignOn;
