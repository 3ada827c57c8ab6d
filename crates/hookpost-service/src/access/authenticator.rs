//! Turns a token into a caller, and a caller into a scope.

use super::caller::{Caller, Identity, RequiredRole};
use super::callers::Callers;
use super::scopes::{AppScope, InTenant, limited_to_apps};
use crate::directory::Directory;
use crate::error::{Code, Result, Unless};
use crate::sso::SingleSignOn;
use futures_util::future::join_all;
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::audit::Actor;
use hookpost_core::ids::{AppId, TenantId};
use hookpost_core::secret::Secret;
use hookpost_engine::{CatalogSync, clock};
use hookpost_store::TokenHash;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::net::IpAddr;
use std::sync::Arc;

/// The message that tells an expired token from one that is unknown or was revoked.
pub const EXPIRED_TOKEN: &str = "the token has expired; log in again, or create a new one";

/// Generates an access token.
pub fn new_token() -> Secret {
    Secret::new(format!("hp_{}", hex::encode(rand::random::<[u8; 32]>())))
}

/// Authenticates tokens, and checks what they may access.
#[derive(Clone)]
pub struct Authenticator {
    pub(crate) catalog: CatalogSync,
    pub(crate) admin_token: TokenHash,
    pub(crate) callers: Callers,
    pub(crate) directory: Directory,
    pub(crate) sso: Option<Arc<SingleSignOn>>,
}

impl Authenticator {
    /// Returns the caller that a token belongs to. It fails if the token is unknown or has expired.
    pub async fn authenticate(&self, token: &Secret, address: IpAddr) -> Result<Caller> {
        Ok(Caller { identity: self.identify(token).await?, address })
    }

    pub(crate) async fn identify(&self, token: &Secret) -> Result<Arc<Identity>> {
        self.catalog.ensure_fresh().await?;
        let hash = TokenHash::of(token);
        if hash == self.admin_token {
            let grant = Grant::new(Role::Admin, AccessScope::AllTenants);
            return Ok(Arc::new(Identity::new(grant, Actor::AdminToken, None)));
        }
        // Hookpost's own tokens have no dots, and a JWT has two.
        if let Some(sso) = self.sso.as_ref().filter(|_| token.expose().contains('.')) {
            let bearer = Box::pin(sso.check_access_token(token)).await?;
            let mut identity = Identity::of_user(bearer.username, bearer.role, &bearer.memberships);
            identity.grant.expires_at = Some(bearer.expires_at);
            return Ok(Arc::new(Identity { uses_sso: true, ..identity }));
        }
        match self.callers.get(hash).await? {
            Some(caller) if !caller.grant.has_expired(clock::now()) => Ok(caller),
            Some(_) => Err(Code::BadToken.error(EXPIRED_TOKEN)),
            None => Err(Code::BadToken
                .error("the token is unknown or was revoked; log in, or create a new one")),
        }
    }

    /// Checks that the caller has the role `N` in the tenant, or in one of its apps.
    pub async fn enter_tenant<N: RequiredRole>(
        &self,
        caller: Caller,
        id: &TenantId,
    ) -> Result<InTenant<N>> {
        N::check(&caller)?;
        let scope = &caller.grant.scope;
        match self.directory.tenant(id).await? {
            Some(tenant) if scope.overlaps_tenant(tenant.key) => {
                Ok(InTenant { caller, tenant, app: None, role: PhantomData })
            }
            None if *scope == AccessScope::AllTenants => {
                Err(Code::NoTenant.error(format!("there is no tenant {id}")))
            }
            // Don't reveal whether the tenant exists to a caller who can't access it.
            _ => Err(Code::OutOfScope
                .error(format!("this token can't access the tenant {id}; check X-Open-Tenant-Id"))),
        }
    }

    /// Checks that the tenant has an app with this id or uid, and that the caller can access it.
    pub async fn enter_app<N>(&self, within: &InTenant<N>, id: &str) -> Result<AppScope<N>> {
        let entry = match id.parse() {
            Ok(id) => self.directory.apps.get(within.key(), &id).await?,
            Err(_) => None,
        };
        // Don't reveal whether the app exists to a caller who can't access it.
        let scope = &within.caller.grant.scope;
        if entry.as_ref().is_none_or(|entry| !scope.has_app(within.key(), entry.app.key))
            && !scope.has_tenant(within.key())
        {
            return Err(limited_to_apps());
        }
        let entry = entry.ok_or_else(|| {
            Code::NoApp.error(format!(
                "this tenant has no app {id:.128}; check the id, or create the app first"
            ))
        })?;
        Ok(AppScope {
            caller: within.caller.clone(),
            entry,
            tenant: within.tenant.clone(),
            role: PhantomData,
        })
    }

    /// Like [`Self::enter_app`], but returns `None` if there is no such app.
    pub async fn try_enter_app<N>(
        &self,
        within: &InTenant<N>,
        id: &str,
    ) -> Result<Option<AppScope<N>>> {
        self.enter_app(within, id).await.unless(Code::NoApp)
    }

    /// Like [`Self::enter_app`], for each of several apps. Those that are not cached are loaded
    /// together.
    pub(crate) async fn enter_apps<N>(
        &self,
        within: &InTenant<N>,
        ids: HashSet<AppId>,
    ) -> HashMap<AppId, Result<AppScope<N>>> {
        let scopes = join_all(ids.iter().map(|id| self.enter_app(within, id.as_str()))).await;
        ids.into_iter().zip(scopes).collect()
    }
}
