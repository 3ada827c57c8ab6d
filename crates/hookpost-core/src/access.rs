//! Roles and their scopes: what a token or a logged-in user may do, and in which tenants or app.

use crate::ids::{AppKey, TenantKey};
use crate::time::Timestamp;

named_enum! {
    /// What a caller may do within its scope.
    Role {
        /// May only publish events.
        Publisher = "publisher",
        /// May manage one app's endpoints, and read, retry and replay its deliveries.
        Portal = "portal",
        /// May do all that a publisher and a portal may, and manage apps, sources, event types and
        /// tokens.
        Developer = "developer",
        /// May do everything.
        Admin = "admin",
    }
}

impl Role {
    /// Returns whether this role may do everything that `other` may.
    pub fn includes(self, other: Role) -> bool {
        match self {
            Role::Admin => true,
            Role::Developer => other != Role::Admin,
            Role::Publisher | Role::Portal => other == self,
        }
    }
}

/// The tenants or the app that a role applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AccessScope {
    /// Every tenant, including those that are created later.
    AllTenants,
    /// All the apps of these tenants.
    Tenants(Vec<TenantKey>),
    /// One app of one tenant.
    App(TenantKey, AppKey),
}

impl AccessScope {
    /// Returns whether the scope includes the tenant, or at least one of its apps.
    pub fn overlaps_tenant(&self, tenant: TenantKey) -> bool {
        match self {
            AccessScope::AllTenants => true,
            AccessScope::Tenants(tenants) => tenants.contains(&tenant),
            AccessScope::App(own, _) => *own == tenant,
        }
    }

    /// Returns whether everything in `other` is also in this scope.
    pub fn includes(&self, other: &AccessScope) -> bool {
        match (self, other) {
            (AccessScope::AllTenants, _) => true,
            (AccessScope::Tenants(own), AccessScope::Tenants(tenants)) => {
                tenants.iter().all(|tenant| own.contains(tenant))
            }
            (AccessScope::Tenants(own), AccessScope::App(tenant, _)) => own.contains(tenant),
            _ => self == other,
        }
    }
}

/// The permissions of a token or a login.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    /// What the caller may do.
    pub role: Role,
    /// Where the caller may do it.
    pub scope: AccessScope,
    /// When the permissions end, or `None` if they never do.
    pub expires_at: Option<Timestamp>,
}

impl Grant {
    /// Returns whether `now` is at or after the expiry time.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}
