//! The part of the log that a caller may read.

use crate::access::{AppScope, Caller, Reader, TenantScope, Viewer};
use hookpost_core::access::Role;
use hookpost_core::time::Timestamp;
use hookpost_store::{LabelFilter, LogScope};

/// The part of the log that a caller may read.
#[derive(Clone, Copy)]
pub enum ReadScope<'a> {
    /// The logs of all the tenant's apps.
    Tenant(&'a TenantScope<Viewer>),
    /// The log of one app.
    App(&'a AppScope<Reader>),
}

/// The start and the exclusive end of a period. `None` means no limit.
pub type Period = (Option<Timestamp>, Option<Timestamp>);

impl ReadScope<'_> {
    pub(crate) fn caller(&self) -> &Caller {
        match self {
            Self::Tenant(tenant) => tenant.caller(),
            Self::App(scope) => scope.caller(),
        }
    }

    pub(crate) fn hides_internal(&self) -> bool {
        self.whole_log().hides_internal
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.caller().grant.role == Role::Admin
    }

    /// Takes out of a message the advice that the caller can't follow.
    pub(crate) fn adapt(&self, message: &mut String) {
        if let Self::App(scope) = self {
            scope.adapt(message);
        }
    }

    /// Adds the condition that the caller may have an event's type.
    pub(crate) fn restrict(&self, labels: LabelFilter) -> LabelFilter {
        match self {
            Self::Tenant(_) => labels,
            Self::App(scope) => LabelFilter { allowed: scope.allowed_types().cloned(), ..labels },
        }
    }

    pub(crate) fn whole_log(&self) -> LogScope {
        self.during(None, None)
    }

    pub(crate) fn during(&self, since: Option<Timestamp>, until: Option<Timestamp>) -> LogScope {
        let (tenant, app, hides_internal) = match self {
            Self::Tenant(tenant) => (tenant.key(), None, false),
            Self::App(scope) => (scope.app().tenant, Some(scope.app().key), scope.hides_internal()),
        };
        LogScope { tenant, app, since, until, hides_internal }
    }
}
