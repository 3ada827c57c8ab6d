//! Scopes: proofs that a caller may act on a tenant or an app in some role.

use crate::error::{Code, Error, Result};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::history::Actor;
use hookpost_core::ids::{TenantKey, Username};
use hookpost_engine::AppEntry;
use hookpost_store::{App, Login, TokenHash};
use std::marker::PhantomData;
use std::sync::Arc;

pub struct Caller {
    pub grant: Grant,
    /// Present if the token came from logging in.
    pub login: Option<(Username, TokenHash)>,
    pub actor: Actor,
}

/// The least role that an action needs.
pub trait RequiredRole: Send + Sync + 'static {
    const ROLE: Role;
}

macro_rules! needs {
    ($($role:ident),+) => {$(
        pub enum $role {}

        impl RequiredRole for $role {
            const ROLE: Role = Role::$role;
        }
    )+};
}

needs!(Publisher, Portal, Developer);

/// The caller has the role, and may manage the whole installation.
pub struct AdminScope(());

/// The caller has the role, in all of the tenant or in one of its apps.
pub struct InTenant<N> {
    pub(super) caller: Arc<Caller>,
    pub(super) tenant: TenantKey,
    pub(super) need: PhantomData<N>,
}

/// The caller is a developer, or more, in all of the tenant.
pub struct TenantScope(InTenant<Developer>);

/// The caller has the role in this app.
pub struct AppScope<N> {
    pub(super) caller: Arc<Caller>,
    pub(super) entry: Arc<AppEntry>,
    pub(super) need: PhantomData<N>,
}

impl Caller {
    pub(super) fn logged_in(Login { user, expires_at }: Login, hash: TokenHash) -> Self {
        let scope = match user.role {
            Role::Admin => AccessScope::AllTenants,
            _ => AccessScope::Tenants(user.tenants.iter().map(|(key, _)| *key).collect()),
        };
        Self {
            grant: Grant { role: user.role, scope, expires_at: Some(expires_at) },
            actor: Actor::User(user.username.clone()),
            login: Some((user.username, hash)),
        }
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if self.grant.role.includes(role) {
            return Ok(());
        }
        let own = self.grant.role;
        Err(Code::WrongRole
            .error(format!("this needs a token with the {role} role, and this one's is {own}")))
    }

    pub fn as_admin(&self) -> Result<AdminScope> {
        self.require(Role::Admin)?;
        if self.grant.scope != AccessScope::AllTenants {
            return Err(
                Code::OutOfScope.error("this needs an admin token that reaches all tenants")
            );
        }
        Ok(AdminScope(()))
    }
}

impl<N> InTenant<N> {
    pub fn key(&self) -> TenantKey {
        self.tenant
    }
}

impl InTenant<Developer> {
    pub fn whole_tenant(self) -> Result<TenantScope> {
        match self.caller.grant.scope {
            AccessScope::App(..) => Err(limited_to_one_app()),
            _ => Ok(TenantScope(self)),
        }
    }
}

impl TenantScope {
    pub fn key(&self) -> TenantKey {
        self.0.tenant
    }

    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    pub fn inner(&self) -> &InTenant<Developer> {
        &self.0
    }
}

impl<N> AppScope<N> {
    pub fn app(&self) -> &App {
        &self.entry.app
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(crate) fn entry(&self) -> &AppEntry {
        &self.entry
    }

    pub(crate) fn endpoints(&self) -> &[Endpoint] {
        &self.entry.endpoints
    }

    pub fn is_admin(&self) -> bool {
        self.caller.grant.role == Role::Admin
    }
}

pub(super) fn limited_to_one_app() -> Error {
    Code::OutOfScope
        .error("this token is limited to one app; use that app's routes, or another token")
}

/// The caller is a user who has logged in.
pub struct LoginScope(Username, TokenHash);

impl LoginScope {
    pub(crate) fn username(&self) -> &Username {
        &self.0
    }

    pub(crate) fn token(&self) -> TokenHash {
        self.1
    }
}

impl Caller {
    pub fn as_login(&self) -> Result<LoginScope> {
        let (username, hash) = self.login.clone().ok_or_else(|| {
            Code::NotALogin
                .error("this needs the token of a login; any other is revoked at /tokens")
        })?;
        Ok(LoginScope(username, hash))
    }
}
