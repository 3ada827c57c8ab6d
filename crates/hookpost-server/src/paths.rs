//! The path prefixes and the header that clients must know.

/// The management API.
pub const CONSOLE_PREFIX: &str = "/api/open/console/v1";
/// The API for publishing events.
pub const PUBLISH_PREFIX: &str = "/api/open/v1";
/// The URLs of sources.
pub const INBOUND_PREFIX: &str = "/in/";
/// Names the tenant that a request is for.
pub const TENANT_HEADER: &str = "X-Open-Tenant-Id";
