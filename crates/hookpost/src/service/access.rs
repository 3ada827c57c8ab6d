//! From a token to a scope: the proof that a caller may act somewhere in some role.

use super::Service;
use super::directory::AppEntry;
use crate::clock;
use crate::error::{Code, Error, Result};
use hookpost_core::access::{Grant, Reach, Role};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::history::Actor;
use hookpost_core::ids::{TenantId, TenantKey, Username};
use hookpost_core::secret::Secret;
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
pub trait Need: Send + Sync + 'static {
    const ROLE: Role;
}

macro_rules! needs {
    ($($role:ident),+) => {$(
        pub enum $role {}

        impl Need for $role {
            const ROLE: Role = Role::$role;
        }
    )+};
}

needs!(Publisher, Portal, Developer);

/// The caller has the role, and may manage the whole installation.
pub struct AdminScope(());

/// The caller has the role, in all of the tenant or in one of its apps.
pub struct InTenant<N> {
    caller: Arc<Caller>,
    tenant: TenantKey,
    need: PhantomData<N>,
}

/// The caller is a developer, or more, in all of the tenant.
pub struct TenantScope(InTenant<Developer>);

/// The caller has the role in this app.
pub struct AppScope<N> {
    caller: Arc<Caller>,
    entry: Arc<AppEntry>,
    need: PhantomData<N>,
}

pub fn new_token() -> Secret {
    Secret::new(format!("hp_{}", hex::encode(rand::random::<[u8; 32]>())))
}

impl Caller {
    pub(super) fn logged_in(Login { user, expires_at }: Login, hash: TokenHash) -> Self {
        let reach = match user.role {
            Role::Admin => Reach::AllTenants,
            _ => Reach::Tenants(user.tenants.iter().map(|(key, _)| *key).collect()),
        };
        Self {
            grant: Grant { role: user.role, reach, expires_at: Some(expires_at) },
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
            .because(format!("this needs a token with the {role} role, and this one's is {own}")))
    }

    pub fn as_admin(&self) -> Result<AdminScope> {
        self.require(Role::Admin)?;
        if self.grant.reach != Reach::AllTenants {
            return Err(
                Code::OutOfReach.because("this needs an admin token that reaches all tenants")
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
    pub fn whole(self) -> Result<TenantScope> {
        match self.caller.grant.reach {
            Reach::App(..) => Err(limited_to_one_app()),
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

    pub(super) fn endpoints(&self) -> &[Endpoint] {
        &self.entry.endpoints
    }

    pub fn is_admin(&self) -> bool {
        self.caller.grant.role == Role::Admin
    }
}

fn limited_to_one_app() -> Error {
    Code::OutOfReach
        .because("this token is limited to one app; use that app's routes, or another token")
}

impl Service {
    pub async fn authenticate(&self, token: &Secret) -> Result<Arc<Caller>> {
        self.directory.confirm().await?;
        let hash = TokenHash::of(token);
        if hash == self.admin_token {
            let grant = Grant { role: Role::Admin, reach: Reach::AllTenants, expires_at: None };
            return Ok(Arc::new(Caller { grant, login: None, actor: Actor::AdminToken }));
        }
        match self.directory.caller(hash).await? {
            Some(caller) if !caller.grant.has_expired(clock::now()) => Ok(caller),
            Some(_) => {
                Err(Code::BadToken
                    .because("the token has expired; log in again, or make a new one"))
            }
            None => Err(Code::BadToken
                .because("the token is unknown or was revoked; log in, or make a new one")),
        }
    }

    pub async fn enter_tenant<N: Need>(
        &self,
        caller: Arc<Caller>,
        id: &TenantId,
    ) -> Result<InTenant<N>> {
        caller.require(N::ROLE)?;
        let reach = &caller.grant.reach;
        match self.directory.tenant(id).await? {
            Some(tenant) if reach.touches(tenant.key) => {
                Ok(InTenant { caller, tenant: tenant.key, need: PhantomData })
            }
            None if *reach == Reach::AllTenants => {
                Err(Code::NoTenant.because(format!("there is no tenant {id}")))
            }
            // Whether it exists is none of this caller's business.
            _ => Err(Code::OutOfReach
                .because(format!("this token is not for the tenant {id}; check X-Open-Tenant-Id"))),
        }
    }

    pub async fn enter_app<N>(&self, within: &InTenant<N>, id: &str) -> Result<AppScope<N>> {
        let entry = match id.parse() {
            Ok(id) => self.directory.app(within.tenant, &id).await?,
            Err(_) => None,
        };
        if let Reach::App(_, own) = within.caller.grant.reach
            && entry.as_ref().is_none_or(|entry| entry.app.key != own)
        {
            return Err(limited_to_one_app());
        }
        let entry = entry.ok_or_else(|| {
            Code::NoApp.because(format!(
                "this tenant has no app {id:.128}; check the id, or create the app first"
            ))
        })?;
        Ok(AppScope { caller: within.caller.clone(), entry, need: PhantomData })
    }
}
