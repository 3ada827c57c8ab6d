//! What users set up: tenants, users, tokens, apps, endpoints, sources and event types.
//!
//! Every write here begins its transaction through [`changes::CatalogWriter`]. The writes therefore
//! take turns, and what one of them has read can't be changed by another before it commits.

pub mod apps;
mod audit;
pub mod changes;
mod circuits;
pub mod credentials;
mod endpoint_lookups;
pub mod endpoint_rows;
pub mod endpoint_urls;
mod endpoints;
mod event_types;
mod regroup;
mod sources;
mod tenants;
mod tokens;
mod users;

pub use apps::{App, AppSettings, AppStore};
pub use audit::{AuditFilter, AuditStore};
pub use changes::{CatalogChanges, CatalogVersion, ChangeFeed};
pub use circuits::{CircuitStates, CircuitStore};
pub use endpoint_lookups::EndpointLookups;
pub use endpoints::{EndpointEdit, EndpointSelector, EndpointStore, LiveEndpoint};
pub use event_types::{
    EventTypeDefinition, EventTypeEntry, EventTypeFilter, EventTypeStore, SvixTypeSettings,
};
pub use regroup::{RegroupStore, Regrouping};
pub use sources::{Source, SourceSecret, SourceSettings, SourceStore};
pub use tenants::{Tenant, TenantSettings, TenantStore};
pub use tokens::{DeletedParent, NewToken, Token, TokenFilter, TokenHash, TokenStore};
pub use users::{Login, NewUser, SsoIdentity, User, UserAccess, UserChange, UserStore};
