//! What users set up: tenants, users, tokens, apps, endpoints, sources and event types.
//!
//! Every write here begins its transaction through [`changes::CatalogWriter`]. The writes therefore
//! take turns, and what one of them has read can't be changed by another before it commits.

pub mod apps;
pub mod changes;
mod circuits;
pub mod credentials;
mod endpoint_lookups;
pub mod endpoint_rows;
pub mod endpoint_urls;
mod endpoints;
mod event_types;
mod history;
mod regroup;
mod sources;
mod tenants;
mod tokens;
mod users;

pub use apps::{App, AppSettings, AppStore};
pub use changes::{CatalogChanges, CatalogVersion, ChangeFeed};
pub use circuits::{CircuitStates, CircuitStore};
pub use endpoint_lookups::EndpointLookups;
pub use endpoints::{EndpointEdit, EndpointSelector, EndpointStore, LiveEndpoint};
pub use event_types::{
    EventTypeDefinition, EventTypeEntry, EventTypeFilter, EventTypeStore, SvixTypeSettings,
};
pub use history::HistoryStore;
pub use regroup::{RegroupStore, Regrouping};
pub use sources::{Source, SourceSecret, SourceSettings, SourceStore};
pub use tenants::{Tenant, TenantChange, TenantStore};
pub use tokens::{DeletedParent, NewToken, Token, TokenHash, TokenStore};
pub use users::{Login, User, UserChange, UserStore};
