//! Roles and their scopes: what a token or a logged-in user may do, and in which tenants or apps.

use crate::ids::{AppKey, TenantKey};
use crate::time::Timestamp;

named_enum! {
    /// What a caller may do within its scope.
    Role {
        /// May only publish events.
        Publisher = "publisher",
        /// May read the log and the endpoints, and change nothing.
        Viewer = "viewer",
        /// May manage one app's endpoints, and read, retry and replay its deliveries.
        Portal = "portal",
        /// A third party's developer. May do what a portal may in each of their apps, and create
        /// tokens for those.
        Integrator = "integrator",
        /// May do all that the roles above may, and manage apps, sources, event types and tokens.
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
            Role::Integrator => matches!(other, Role::Integrator | Role::Portal),
            Role::Publisher | Role::Viewer | Role::Portal => other == self,
        }
    }

    /// Returns whether the role is for the operator's customers, and not for the operator.
    pub fn is_customer(self) -> bool {
        matches!(self, Role::Portal | Role::Integrator)
    }
}

/// The tenants or the apps that a role applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AccessScope {
    /// Every tenant, including those that are created later.
    AllTenants,
    /// Some whole tenants, and some apps of others.
    Only {
        /// The tenants with all their apps.
        tenants: Vec<TenantKey>,
        /// The single apps, each with its tenant.
        apps: Vec<(TenantKey, AppKey)>,
    },
}

impl AccessScope {
    /// Returns the scope of one whole tenant.
    pub fn of_tenant(tenant: TenantKey) -> Self {
        Self::Only { tenants: vec![tenant], apps: Vec::new() }
    }

    /// Returns the scope of one app.
    pub fn of_app(tenant: TenantKey, app: AppKey) -> Self {
        Self::Only { tenants: Vec::new(), apps: vec![(tenant, app)] }
    }

    /// Returns the tenants that it names, whole or by an app. A tenant may be listed several times.
    pub fn named_tenants(&self) -> Vec<TenantKey> {
        match self {
            Self::AllTenants => Vec::new(),
            Self::Only { tenants, apps } => {
                tenants.iter().copied().chain(apps.iter().map(|(tenant, _)| *tenant)).collect()
            }
        }
    }

    /// Returns the apps of the tenant that it is limited to, or `None` if it has the whole tenant.
    pub fn apps_in(&self, tenant: TenantKey) -> Option<Vec<AppKey>> {
        match self {
            Self::Only { tenants, apps } if !tenants.contains(&tenant) => {
                Some(apps.iter().filter(|(own, _)| *own == tenant).map(|(_, app)| *app).collect())
            }
            _ => None,
        }
    }

    /// Returns whether the scope includes all of the tenant.
    pub fn has_tenant(&self, tenant: TenantKey) -> bool {
        match self {
            Self::AllTenants => true,
            Self::Only { tenants, .. } => tenants.contains(&tenant),
        }
    }

    /// Returns whether the scope includes the app.
    pub fn has_app(&self, tenant: TenantKey, app: AppKey) -> bool {
        self.has_tenant(tenant)
            || matches!(self, Self::Only { apps, .. } if apps.contains(&(tenant, app)))
    }

    /// Returns whether the scope includes the tenant, or at least one of its apps.
    pub fn overlaps_tenant(&self, tenant: TenantKey) -> bool {
        self.has_tenant(tenant)
            || matches!(self, Self::Only { apps, .. } if apps.iter().any(|(own, _)| *own == tenant))
    }

    /// Returns whether everything in `other` is also in this scope.
    pub fn includes(&self, other: &AccessScope) -> bool {
        match other {
            Self::AllTenants => *self == Self::AllTenants,
            Self::Only { tenants, apps } => {
                tenants.iter().all(|&tenant| self.has_tenant(tenant))
                    && apps.iter().all(|&(tenant, app)| self.has_app(tenant, app))
            }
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
    /// Whether it changes nothing, whatever its role. A portal link can be read-only.
    pub is_read_only: bool,
}

impl Grant {
    /// Returns a grant that never expires, and can do all that its role may.
    pub fn new(role: Role, scope: AccessScope) -> Self {
        Self { role, scope, expires_at: None, is_read_only: false }
    }

    /// Returns whether `now` is at or after the expiry time.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}
