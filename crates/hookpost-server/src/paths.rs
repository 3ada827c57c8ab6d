//! The path prefixes and the header that clients must know.

/// The prefix of the management API's routes.
pub const CONSOLE_PREFIX: &str = "/api/open/console/v1";
/// The prefix of the routes that publish events.
pub const PUBLISH_PREFIX: &str = "/api/open/v1";
/// The prefix of the routes for the consumers of pull endpoints.
pub const PULL_PREFIX: &str = "/api/open/v1/endpoints";
/// The prefix of the routes of Svix's API.
pub const SVIX_PREFIX: &str = "/api/v1";
/// The prefix of the inbound URLs of sources.
pub const INBOUND_PREFIX: &str = "/in/";
/// The header that contains the id of the tenant that a request applies to.
pub const TENANT_HEADER: &str = "X-Open-Tenant-Id";
