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
pub use changes::{CatalogVersion, Changes};
pub use circuits::Circuits;
pub use endpoints::{Edit, Edited, EndpointSelector};
pub use event_types::{CatalogedType, TypeDefinition};
pub use history::HistoryEntry;
pub use sources::{Source, SourceSecret, SourceSettings};
pub use tenants::{Tenant, TenantChange};
pub use tokens::{Deleted, NewToken, Token, TokenHash};
pub use users::{Login, User, UserChange};
