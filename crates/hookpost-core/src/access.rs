//! Who may do what.

use crate::ids::{AppKey, TenantKey};
use crate::time::Timestamp;

named_enum! {
    Role {
        Publisher = "publisher",
        Portal = "portal",
        Developer = "developer",
        Admin = "admin",
    }
}

impl Role {
    /// Whether this role may do all that `other` may.
    pub fn includes(self, other: Role) -> bool {
        match self {
            Role::Admin => true,
            Role::Developer => other != Role::Admin,
            Role::Publisher | Role::Portal => other == self,
        }
    }
}

/// Where a role applies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AccessScope {
    AllTenants,
    Tenants(Vec<TenantKey>),
    App(TenantKey, AppKey),
}

impl AccessScope {
    /// Whether any of the tenant is within reach.
    pub fn overlaps_tenant(&self, tenant: TenantKey) -> bool {
        match self {
            AccessScope::AllTenants => true,
            AccessScope::Tenants(tenants) => tenants.contains(&tenant),
            AccessScope::App(own, _) => *own == tenant,
        }
    }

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

/// What a token or a login allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grant {
    pub role: Role,
    pub scope: AccessScope,
    pub expires_at: Option<Timestamp>,
}

impl Grant {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}
