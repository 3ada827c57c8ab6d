//! Scopes: proofs that a caller may act on a tenant or an app in some role.

use crate::error::{Code, Error, Result};
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::history::Actor;
use hookpost_core::ids::{AppId, AppKey, TenantId, TenantKey, Username};
use hookpost_core::quota::Quotas;
use hookpost_engine::{AppEntry, EndpointSet, clock};
use hookpost_store::{App, AppSettings, Login, TokenHash};
use std::marker::PhantomData;
use std::sync::Arc;

/// Whoever presented a valid token.
pub struct Caller {
    /// The token's role, the tenants or app that it can access, and its expiry.
    pub grant: Grant,
    /// The user and the token's hash, if the token came from logging in.
    pub login: Option<(Username, TokenHash)>,
    /// How the history records this caller.
    pub actor: Actor,
    /// The tenant that it can access, if there is exactly one.
    pub only_tenant: Option<TenantId>,
}

/// The minimum role that an action requires, as a type.
pub trait RequiredRole: Send + Sync + 'static {
    /// The role that this type stands for.
    const ROLE: Role;
}

/// Declares a [`RequiredRole`] type for each of the given roles.
macro_rules! required_roles {
    ($($role:ident),+) => {$(
        #[doc = concat!("Requires at least [`Role::", stringify!($role), "`].")]
        pub enum $role {}

        impl RequiredRole for $role {
            /// The role that this type stands for.
            const ROLE: Role = Role::$role;
        }
    )+};
}

required_roles!(Publisher, Portal, Developer);

/// Proof that the caller is an admin with access to all tenants.
pub struct AdminScope(());

/// Proof that the caller has the role `N`, either in the whole tenant or in one of its apps.
pub struct InTenant<N> {
    pub(super) caller: Arc<Caller>,
    pub(super) tenant: TenantKey,
    pub(super) quotas: Quotas,
    pub(super) role: PhantomData<N>,
}

/// Proof that the caller is a developer or an admin in the whole tenant.
pub struct TenantScope(InTenant<Developer>);

/// Proof that the caller has the role `N` in one app.
pub struct AppScope<N> {
    pub(super) caller: Arc<Caller>,
    pub(super) entry: Arc<AppEntry>,
    pub(super) quotas: Quotas,
    pub(super) role: PhantomData<N>,
}

impl Caller {
    pub(super) fn logged_in(Login { user, expires_at }: Login, hash: TokenHash) -> Self {
        let scope = match user.role {
            Role::Admin => AccessScope::AllTenants,
            _ => AccessScope::Tenants(user.tenants.iter().map(|(key, _)| *key).collect()),
        };
        Self {
            only_tenant: match (&scope, &user.tenants[..]) {
                (AccessScope::Tenants(_), [(_, id)]) => Some(id.clone()),
                _ => None,
            },
            grant: Grant { role: user.role, scope, expires_at: Some(expires_at) },
            actor: Actor::User(user.username.clone()),
            login: Some((user.username, hash)),
        }
    }

    /// Fails unless the caller has this role or a higher one.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.grant.role.includes(role) {
            return Ok(());
        }
        let own = self.grant.role;
        Err(Code::WrongRole.error(format!(
            "this needs a token with the {role} role, but this token has the {own} role"
        )))
    }

    /// Returns whether the caller is one of the operator's customers, and not the operator.
    pub fn is_customer(&self) -> bool {
        self.grant.role == Role::Portal
    }

    /// Fails unless the caller is an admin with access to all tenants.
    pub fn as_admin(&self) -> Result<AdminScope> {
        self.require(Role::Admin)?;
        if self.grant.scope != AccessScope::AllTenants {
            return Err(
                Code::OutOfScope.error("this needs an admin token that can access all tenants")
            );
        }
        Ok(AdminScope(()))
    }
}

impl<N> InTenant<N> {
    /// Returns the tenant's key.
    pub fn key(&self) -> TenantKey {
        self.tenant
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Checks that the caller also has the role `M` here.
    pub fn with_role<M: RequiredRole>(&self) -> Result<InTenant<M>> {
        self.caller.require(M::ROLE)?;
        let (caller, tenant, quotas) = (self.caller.clone(), self.tenant, self.quotas);
        Ok(InTenant { caller, tenant, quotas, role: PhantomData })
    }

    pub(crate) fn quotas(&self) -> Quotas {
        self.quotas
    }
}

impl InTenant<Developer> {
    /// Fails if the caller's token is limited to one app.
    pub fn whole_tenant(self) -> Result<TenantScope> {
        match self.caller.grant.scope {
            AccessScope::App(..) => Err(limited_to_one_app()),
            _ => Ok(TenantScope(self)),
        }
    }
}

impl TenantScope {
    /// Returns the tenant's key.
    pub fn key(&self) -> TenantKey {
        self.0.tenant
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Returns the weaker scope that this one includes, with which an app can be entered.
    pub fn inner(&self) -> &InTenant<Developer> {
        &self.0
    }

    /// Returns the scope of an app that doesn't exist yet, in which changes can be checked but not
    /// made. No row has its key.
    pub(crate) fn future_app(&self, id: AppId) -> AppScope<Developer> {
        let (InTenant { caller, tenant, quotas, .. }, now) = (&self.0, clock::now());
        let app = App {
            key: AppKey(0),
            tenant: *tenant,
            id,
            settings: AppSettings::default(),
            circuit_resets: 0,
            created_at: now,
            updated_at: now,
        };
        let entry = Arc::new(AppEntry { app, endpoints: EndpointSet::default() });
        AppScope { caller: caller.clone(), entry, quotas: *quotas, role: PhantomData }
    }
}

impl<N> AppScope<N> {
    /// Checks that the caller also has the role `M` here.
    pub fn with_role<M: RequiredRole>(&self) -> Result<AppScope<M>> {
        self.caller.require(M::ROLE)?;
        let (caller, entry, quotas) = (self.caller.clone(), self.entry.clone(), self.quotas);
        Ok(AppScope { caller, entry, quotas, role: PhantomData })
    }

    /// Returns the app, as it was when the scope was created.
    pub fn app(&self) -> &App {
        &self.entry.app
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Returns the quotas of the app's tenant.
    pub(crate) fn quotas(&self) -> Quotas {
        self.quotas
    }

    pub(crate) fn entry(&self) -> &AppEntry {
        &self.entry
    }

    pub(crate) fn endpoints(&self) -> &EndpointSet {
        &self.entry.endpoints
    }

    /// Fails if the caller's token is limited to this app.
    pub(crate) fn require_whole_tenant(&self) -> Result<()> {
        match self.caller().grant.scope {
            AccessScope::App(..) => Err(limited_to_one_app()),
            _ => Ok(()),
        }
    }

    /// Returns whether the caller has the admin role, even if only in this app.
    pub fn is_admin(&self) -> bool {
        self.caller.grant.role == Role::Admin
    }
}

pub(super) fn limited_to_one_app() -> Error {
    Code::OutOfScope
        .error("this token is limited to one app; use that app's routes, or another token")
}

/// Proof that the caller is a user who has logged in, and is not using an API token.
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
    /// Fails unless the caller's token came from logging in.
    pub fn as_login(&self) -> Result<LoginScope> {
        let (username, hash) = self.login.clone().ok_or_else(|| {
            Code::NotALogin
                .error("this needs a token from logging in; to revoke an API token, use /tokens")
        })?;
        Ok(LoginScope(username, hash))
    }
}
