//! Scopes: proofs that a caller may act on a tenant or an app in some role.

use super::caller::{Caller, Developer, Integrator, Portal, Reader, RequiredRole};
use crate::error::{Code, Error, Result};
use hookpost_core::access::{AccessScope, Role};
use hookpost_core::audit::Author;
use hookpost_core::ids::{AppId, AppKey, TenantKey, Username};
use hookpost_core::portal::PortalSettings;
use hookpost_core::quota::Quotas;
use hookpost_core::retention::RetentionPolicy;
use hookpost_engine::{AppEntry, EndpointSet, clock};
use hookpost_store::{App, AppSettings, Tenant, TokenHash};
use std::marker::PhantomData;
use std::sync::Arc;

/// Proof that the caller is an admin with access to all tenants.
pub struct AdminScope(Caller);

/// Proof that the caller is a user who has logged in, and is not using an API token.
pub struct LoginScope(Caller, Username, TokenHash);

/// Proof that the caller has the role `N`, either in the whole tenant or in some of its apps.
pub struct InTenant<N> {
    pub(super) caller: Caller,
    pub(super) tenant: Arc<Tenant>,
    /// The app that the request is about, if this scope was made from an app's.
    pub(super) app: Option<AppKey>,
    pub(super) role: PhantomData<N>,
}

/// Proof that the caller has the role `N` in the whole tenant.
pub struct TenantScope<N = Developer>(InTenant<N>);

/// Proof that the caller may manage tokens: as a developer of the whole tenant, or as an integrator
/// who is a user.
pub struct TokenScope(pub(crate) InTenant<Integrator>);

/// Proof that the caller has the role `N` in one app.
pub struct AppScope<N> {
    pub(super) caller: Caller,
    pub(super) tenant: Arc<Tenant>,
    pub(super) entry: Arc<AppEntry>,
    pub(super) role: PhantomData<N>,
}

impl Caller {
    /// Fails unless the caller is an admin with access to all tenants.
    pub fn as_admin(&self) -> Result<AdminScope> {
        self.require(Role::Admin)?;
        if self.grant.scope != AccessScope::AllTenants {
            return Err(
                Code::OutOfScope.error("this needs an admin token that can access all tenants")
            );
        }
        Ok(AdminScope(self.clone()))
    }

    /// Fails unless the caller's token came from logging in.
    pub fn as_login(&self) -> Result<LoginScope> {
        let (username, hash) = self.login.clone().ok_or_else(|| {
            Code::NotALogin
                .error("this needs a token from logging in; to revoke an API token, use /tokens")
        })?;
        Ok(LoginScope(self.clone(), username, hash))
    }

    /// Fails if the caller is limited to some of the tenant's apps.
    pub(crate) fn require_whole(&self, tenant: TenantKey) -> Result<()> {
        if self.grant.scope.has_tenant(tenant) { Ok(()) } else { Err(limited_to_apps()) }
    }
}

pub(super) fn limited_to_apps() -> Error {
    Code::OutOfScope
        .error("this token is limited to certain apps; use their routes, or another token")
}

impl AdminScope {
    pub(crate) fn author(&self) -> Author {
        self.0.author()
    }
}

impl LoginScope {
    pub(crate) fn author(&self) -> Author {
        self.0.author()
    }

    pub(crate) fn username(&self) -> &Username {
        &self.1
    }

    pub(crate) fn token(&self) -> TokenHash {
        self.2
    }
}

impl<N> InTenant<N> {
    /// Returns the tenant's key.
    pub fn key(&self) -> TenantKey {
        self.tenant.key
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Checks that the caller also has the role `M` here.
    pub fn with_role<M: RequiredRole>(&self) -> Result<InTenant<M>> {
        M::check(&self.caller)?;
        let (caller, tenant) = (self.caller.clone(), self.tenant.clone());
        Ok(InTenant { caller, tenant, app: self.app, role: PhantomData })
    }

    /// Fails if the caller is limited to some of the tenant's apps.
    pub fn whole_tenant(self) -> Result<TenantScope<N>> {
        self.caller.require_whole(self.key())?;
        Ok(TenantScope(self))
    }

    /// Returns the settings of the tenant's portal.
    pub fn portal(&self) -> &PortalSettings {
        &self.tenant.settings.portal
    }

    /// Returns the apps that the scope is limited to, or `None` if it has the whole tenant.
    pub(crate) fn only_apps(&self) -> Option<Vec<AppKey>> {
        self.app.map(|app| vec![app]).or_else(|| self.caller.grant.scope.apps_in(self.key()))
    }

    pub(crate) fn quotas(&self) -> Quotas {
        self.tenant.settings.quotas
    }
}

impl InTenant<Integrator> {
    /// Fails for an integrator's API token, whose own tokens would outlive its revocation, and for
    /// one of the operator's people who is limited to some apps.
    pub fn for_tokens(self) -> Result<TokenScope> {
        if !self.caller.is_customer() {
            self.caller.require_whole(self.key())?;
        } else if self.caller.username().is_none() {
            return Err(Code::NotALogin.error("an integrator must sign in to manage tokens"));
        }
        Ok(TokenScope(self))
    }
}

impl<N> TenantScope<N> {
    /// Returns the tenant's key.
    pub fn key(&self) -> TenantKey {
        self.0.key()
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.0.caller
    }

    /// Returns the weaker scope that this one includes, with which an app can be entered.
    pub fn inner(&self) -> &InTenant<N> {
        &self.0
    }

    /// Returns the scope of an app that doesn't exist yet, in which changes can be checked but not
    /// made. No row has its key.
    pub(crate) fn future_app(&self, id: AppId) -> AppScope<N> {
        let (InTenant { caller, tenant, .. }, now) = (&self.0, clock::now());
        let app = App {
            key: AppKey(0),
            tenant: tenant.key,
            id,
            settings: AppSettings::default(),
            circuit_resets: 0,
            created_at: now,
            updated_at: now,
        };
        let entry = Arc::new(AppEntry { app, endpoints: EndpointSet::default() });
        AppScope { caller: caller.clone(), tenant: tenant.clone(), entry, role: PhantomData }
    }
}

impl AppScope<Portal> {
    /// Returns the weaker scope that this one includes.
    pub fn reader(&self) -> AppScope<Reader> {
        self.assuming()
    }
}

impl<N> AppScope<N> {
    /// Checks that the caller also has the role `M` here.
    pub fn with_role<M: RequiredRole>(&self) -> Result<AppScope<M>> {
        M::check(&self.caller).map(|()| self.assuming())
    }

    fn assuming<M>(&self) -> AppScope<M> {
        let (caller, tenant, entry) =
            (self.caller.clone(), self.tenant.clone(), self.entry.clone());
        AppScope { caller, tenant, entry, role: PhantomData }
    }

    /// Returns the scope of the app's tenant, as it is seen from this app.
    pub fn in_tenant(&self) -> InTenant<N> {
        let (caller, tenant) = (self.caller.clone(), self.tenant.clone());
        InTenant { caller, tenant, app: Some(self.app().key), role: PhantomData }
    }

    /// Returns the app, as it was when the scope was created.
    pub fn app(&self) -> &App {
        &self.entry.app
    }

    /// Returns the caller that the scope was checked for.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Returns whether the app receives its tenant's alerts.
    pub fn is_alert_app(&self) -> bool {
        self.tenant.settings.alert_app == Some(self.app().key)
    }

    /// Returns whether the caller has the admin role, even if only in this app.
    pub fn is_admin(&self) -> bool {
        self.caller.grant.role == Role::Admin
    }

    /// Returns the settings of the tenant's portal.
    pub fn portal(&self) -> &PortalSettings {
        &self.tenant.settings.portal
    }

    /// Returns the app's own retention, or else its tenant's.
    pub fn retention(&self) -> RetentionPolicy {
        let (own, usual) = (self.app().settings.retention, self.tenant.settings.retention);
        RetentionPolicy { events: own.events.or(usual.events), bodies: own.bodies.or(usual.bodies) }
    }

    /// Returns the quotas of the app's tenant.
    pub(crate) fn quotas(&self) -> Quotas {
        self.tenant.settings.quotas
    }

    pub(crate) fn entry(&self) -> &AppEntry {
        &self.entry
    }

    pub(crate) fn endpoints(&self) -> &EndpointSet {
        &self.entry.endpoints
    }
}
