//! What users set up: tenants, people, tokens, apps and endpoints.

mod apps;
pub(crate) mod changes;
mod circuits;
mod endpoints;
mod sealed;
mod sources;
mod tenants;
mod tokens;
mod users;

pub use apps::App;
pub use changes::{CatalogVersion, Changes};
pub use circuits::Circuits;
pub use endpoints::{Edit, Edited, EndpointSelector};
pub use sources::{Source, SourceSecret, SourceSettings};
pub use tenants::Tenant;
pub use tokens::{Token, TokenHash};
pub use users::{Login, User, UserChange};
