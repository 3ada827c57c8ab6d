//! What users set up: tenants, people, tokens, apps, endpoints and event types.

mod actor;
mod apps;
pub(crate) mod changes;
mod circuits;
mod endpoints;
mod event_types;
pub(crate) mod history;
pub(crate) mod sealed;
mod sources;
mod tenants;
mod tokens;
mod urls;
mod users;

pub use apps::App;
pub use changes::{CatalogChanges, CatalogVersion};
pub use circuits::CircuitStates;
pub use endpoints::{EndpointEdit, EndpointSelector};
pub use event_types::{EventTypeDefinition, EventTypeEntry};
pub use history::HistoryEntry;
pub use sources::{Source, SourceSecret, SourceSettings};
pub use tenants::{Tenant, TenantChange};
pub use tokens::{DeletedParent, NewToken, Token, TokenHash};
pub use users::{Login, User, UserChange};
