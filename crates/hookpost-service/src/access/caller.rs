//! Whoever sent a request, and the roles that an action can require of them.

use crate::error::{Code, Result};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::audit::{Actor, Author};
use hookpost_core::ids::{TenantId, Username};
use hookpost_core::url_masking::mask_url;
use hookpost_engine::clock;
use hookpost_store::{Login, TokenHash, UserAccess};
use std::net::IpAddr;
use std::ops::Deref;
use std::sync::Arc;

/// Whom a valid token belongs to.
pub struct Identity {
    /// The token's role, the tenants or apps that it can access, and its expiry.
    pub grant: Grant,
    /// The user and the token's hash, if the token came from logging in.
    pub login: Option<(Username, TokenHash)>,
    /// Whether the single sign-on provider has vouched for them.
    pub uses_sso: bool,
    /// How the audit log records them.
    pub actor: Actor,
    /// The tenants that the grant names, whole or by an app.
    pub tenant_ids: Vec<TenantId>,
}

impl Identity {
    pub(super) fn new(grant: Grant, actor: Actor, tenant: Option<TenantId>) -> Self {
        Self { grant, login: None, uses_sso: false, actor, tenant_ids: Vec::from_iter(tenant) }
    }

    /// Returns a user with this access. `memberships` must be sorted.
    pub(super) fn of_user(username: Username, role: Role, memberships: &[UserAccess]) -> Self {
        let actor = Actor::User(username);
        if role == Role::Admin {
            return Self::new(Grant::new(role, AccessScope::AllTenants), actor, None);
        }
        let (mut tenants, mut apps, mut tenant_ids) = (Vec::new(), Vec::new(), Vec::new());
        for UserAccess { tenant: (tenant, id), app } in memberships {
            match app {
                Some((app, _)) => apps.push((*tenant, *app)),
                None => tenants.push(*tenant),
            }
            tenant_ids.push(id.clone());
        }
        tenant_ids.dedup();
        let grant = Grant::new(role, AccessScope::Only { tenants, apps });
        Self { tenant_ids, ..Self::new(grant, actor, None) }
    }

    pub(super) fn logged_in(Login { user, expires_at }: Login, hash: TokenHash) -> Self {
        let mut identity = Self::of_user(user.username.clone(), user.role, &user.memberships);
        identity.grant.expires_at = Some(expires_at);
        Self { login: Some((user.username, hash)), uses_sso: user.sso.is_some(), ..identity }
    }
}

/// Whoever presented a valid token, and from where. It dereferences to their [`Identity`].
#[derive(Clone)]
pub struct Caller {
    pub(super) identity: Arc<Identity>,
    pub(super) address: IpAddr,
}

impl Deref for Caller {
    type Target = Identity;

    fn deref(&self) -> &Identity {
        &self.identity
    }
}

impl Caller {
    /// Returns the caller as the author of something that happens now.
    pub(crate) fn author(&self) -> Author {
        Author { actor: self.actor.clone(), address: Some(self.address), at: clock::now() }
    }

    /// Returns the caller's name if they are a user, and not an API token.
    pub fn username(&self) -> Option<&Username> {
        if let Actor::User(name) = &self.actor { Some(name) } else { None }
    }

    /// Returns the tenant that the caller can access, if there is exactly one.
    pub fn only_tenant(&self) -> Option<&TenantId> {
        self.tenant_ids.first().filter(|_| self.tenant_ids.len() == 1)
    }

    /// Fails unless the caller has this role or one that includes it, and is not read-only.
    pub fn require(&self, role: Role) -> Result<()> {
        let own = self.grant.role;
        if !own.includes(role) {
            return Err(Code::WrongRole.error(format!(
                "this needs a token with the {role} role, but this token has the {own} role"
            )));
        }
        if self.grant.is_read_only {
            return Err(Code::WrongRole.error("this token is read-only, so it can change nothing"));
        }
        Ok(())
    }

    /// Masks the secrets in an endpoint's URL for a caller who can only read, because a URL is often
    /// all that it takes to post to a receiver.
    pub(crate) fn shown_url(&self, url: Option<String>) -> Option<String> {
        url.map(|url| if self.require(Role::Portal).is_ok() { url } else { mask_url(&url, false) })
    }

    /// Returns whether the caller is one of the operator's customers, and not the operator.
    pub fn is_customer(&self) -> bool {
        self.grant.role.is_customer()
    }

    /// Returns whether the caller is one of the operator's people.
    pub(crate) fn is_staff(&self) -> bool {
        self.grant.role.includes(Role::Viewer)
    }
}

/// What an action requires of the caller's role, as a type.
pub trait RequiredRole: Send + Sync + 'static {
    /// Fails unless the caller meets the requirement.
    fn check(caller: &Caller) -> Result<()>;
}

/// Declares a [`RequiredRole`] type for each of the given roles.
macro_rules! required_roles {
    ($($role:ident),+) => {$(
        #[doc = concat!("Requires at least [`Role::", stringify!($role), "`].")]
        pub enum $role {}

        impl RequiredRole for $role {
            fn check(caller: &Caller) -> Result<()> {
                caller.require(Role::$role)
            }
        }
    )+};
}

required_roles!(Publisher, Viewer, Portal, Integrator, Developer);

/// Requires a role that may read an app's log and endpoints, which is any but `publisher`.
pub enum Reader {}

impl RequiredRole for Reader {
    fn check(caller: &Caller) -> Result<()> {
        if caller.is_customer() { Ok(()) } else { Viewer::check(caller) }
    }
}

/// Requires a role that may list the apps that it can access: a [`Reader`] other than `portal`.
pub enum Member {}

impl RequiredRole for Member {
    fn check(caller: &Caller) -> Result<()> {
        Integrator::check(caller).or_else(|_| Viewer::check(caller))
    }
}
