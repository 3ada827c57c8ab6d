//! The web console and the portal. Pages are rendered on the server, and call the same services as
//! the API with the same scopes, so no role can do more here than in the API.
//!
//! ```text
//! router ─> handler ─> pages ─> view
//!           checks     calls    renders
//!           request    services HTML
//! ```
//!
//! A page's handler receives a `PageRequest`, through which it can call the services. Code that
//! only renders receives a `ViewContext`, which has no services.

mod assets;
mod browser;
mod context;
mod cookies;
mod edit;
mod handler;
mod messages;
mod pages;
mod reply;
mod request;
mod router;
mod security;
mod session;
mod tenants;
mod url;
mod values;
mod view;

pub use router::router;
