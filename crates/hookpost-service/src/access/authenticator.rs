//! Turns a token into a caller, and a caller into a scope.

use super::callers::Callers;
use super::scopes::{AppScope, Caller, InTenant, RequiredRole, limited_to_one_app};
use crate::error::{Code, Result, Unless};
use futures_util::future::join_all;
use hookpost_core::access::{AccessScope, Grant, Role};
use hookpost_core::history::Actor;
use hookpost_core::ids::{AppId, TenantId};
use hookpost_core::secret::Secret;
use hookpost_engine::{AppCache, Batcher, Cache, CatalogSync, clock};
use hookpost_store::{Tenant, TokenHash};
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::Arc;

/// Generates an access token.
pub fn new_token() -> Secret {
    Secret::new(format!("hp_{}", hex::encode(rand::random::<[u8; 32]>())))
}

/// Authenticates tokens, and checks what they may access.
#[derive(Clone)]
pub struct Authenticator {
    pub(crate) catalog: CatalogSync,
    pub(crate) app_cache: AppCache,
    pub(crate) admin_token: TokenHash,
    pub(crate) callers: Callers,
    pub(crate) tenant_cache: Arc<Cache<TenantId, Tenant>>,
    pub(crate) tenant_lookups: Arc<Batcher<TenantId, Tenant>>,
}

impl Authenticator {
    /// Returns the caller that a token belongs to. It fails if the token is unknown or has expired.
    pub async fn authenticate(&self, token: &Secret) -> Result<Arc<Caller>> {
        self.catalog.ensure_fresh().await?;
        let hash = TokenHash::of(token);
        if hash == self.admin_token {
            let grant =
                Grant { role: Role::Admin, scope: AccessScope::AllTenants, expires_at: None };
            return Ok(Arc::new(Caller {
                grant,
                login: None,
                actor: Actor::AdminToken,
                only_tenant: None,
            }));
        }
        match self.callers.get(hash).await? {
            Some(caller) if !caller.grant.has_expired(clock::now()) => Ok(caller),
            Some(_) => {
                Err(Code::BadToken
                    .error("the token has expired; log in again, or create a new one"))
            }
            None => Err(Code::BadToken
                .error("the token is unknown or was revoked; log in, or create a new one")),
        }
    }

    /// Checks that the caller has the role `N` in the tenant, or in one of its apps.
    pub async fn enter_tenant<N: RequiredRole>(
        &self,
        caller: Arc<Caller>,
        id: &TenantId,
    ) -> Result<InTenant<N>> {
        caller.require(N::ROLE)?;
        let scope = &caller.grant.scope;
        match self.tenant(id).await? {
            Some(tenant) if scope.overlaps_tenant(tenant.key) => Ok(InTenant {
                caller,
                tenant: tenant.key,
                quotas: tenant.quotas,
                role: PhantomData,
            }),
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
            Ok(id) => self.app_cache.get(within.tenant, &id).await?,
            Err(_) => None,
        };
        if let AccessScope::App(_, own) = within.caller.grant.scope
            && entry.as_ref().is_none_or(|entry| entry.app.key != own)
        {
            return Err(limited_to_one_app());
        }
        let entry = entry.ok_or_else(|| {
            Code::NoApp.error(format!(
                "this tenant has no app {id:.128}; check the id, or create the app first"
            ))
        })?;
        Ok(AppScope {
            caller: within.caller.clone(),
            entry,
            quotas: within.quotas,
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

    /// Finds a tenant in the cache. It checks no permission.
    pub(crate) async fn tenant(&self, id: &TenantId) -> Result<Option<Arc<Tenant>>> {
        Ok(self.tenant_cache.get(id, || self.tenant_lookups.clone().get(None, id.clone())).await?)
    }
}
