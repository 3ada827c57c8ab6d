//! The table `catalog_changes`, which lists the records that each recent version has changed.
//!
//! An entry outlives the record that it names, so a node that was out of touch also learns of
//! deletions. A change to an app's own row is marked in `apps.changed_in` instead.

use crate::error::{Result, StoreError};
use crate::sql::{Row, Sql, WritableRow};
use hookpost_core::ids::{AppKey, EndpointKey, EventType, LaneId, SourceKey, TenantKey, UserKey};

/// A reader that is further behind than this many versions must treat everything as changed.
pub const READABLE_VERSIONS: i64 = 100_000;
/// More versions are kept than are read, because entries can be removed during a read.
const KEPT_VERSIONS: i64 = 2 * READABLE_VERSIONS;

/// The start of a token's hash. It is enough to tell which cached token has changed, because a
/// collision only causes one more lookup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenTag(pub(crate) i64);

/// A change that can make a cached record stale.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Change {
    /// The app's settings have changed, or a user has changed its circuits or pending deliveries.
    App(AppKey),
    /// The app was deleted, or is being deleted, with its sources and tokens.
    AppDeleted(AppKey),
    /// The endpoint was created, changed or deleted.
    Endpoint(LaneId),
    /// A user has retried or cancelled one of the endpoint's pending deliveries.
    Delivery(LaneId),
    /// The source was changed or deleted.
    Source(SourceKey),
    /// The tenant's settings have changed.
    Tenant(TenantKey),
    /// The tenant was deleted, or is being deleted, with everything that it owns.
    TenantDeleted(TenantKey),
    /// The tenant's event type was saved or deleted.
    EventType(TenantKey, EventType),
    /// One of the tenant's event types has gained a schema, or has lost it.
    TypesWithSchema(TenantKey),
    /// An event type that all tenants share, or shared, was saved or deleted.
    SharedEventTypes,
    /// The token was renamed or revoked, or the login has ended.
    Token(TokenTag),
    /// The user was changed or deleted, which may have ended their logins.
    User(UserKey),
    /// The tokens that the user owned were revoked.
    TokensOf(UserKey),
}

writable_row! {
    /// A [`Change`] as it is stored.
    pub struct ChangeRow {
        kind: String,
        subject: i64,
        parent: Option<AppKey>,
        name: Option<EventType>,
    }
}

impl ChangeRow {
    fn of(change: Change) -> Self {
        let row =
            |kind: &str, subject| Self { kind: kind.into(), subject, parent: None, name: None };
        match change {
            Change::App(app) => row("APP", app.0),
            Change::AppDeleted(app) => row("APP_DELETED", app.0),
            Change::Endpoint(lane) => {
                Self { parent: Some(lane.app), ..row("ENDPOINT", lane.endpoint.0) }
            }
            Change::Delivery(lane) => {
                Self { parent: Some(lane.app), ..row("DELIVERY", lane.endpoint.0) }
            }
            Change::Source(source) => row("SOURCE", source.0),
            Change::Tenant(tenant) => row("TENANT", tenant.0),
            Change::TenantDeleted(tenant) => row("TENANT_DELETED", tenant.0),
            Change::EventType(tenant, name) => {
                Self { name: Some(name), ..row("EVENT_TYPE", tenant.0) }
            }
            Change::TypesWithSchema(tenant) => row("TYPES_WITH_SCHEMA", tenant.0),
            Change::SharedEventTypes => row("SHARED_EVENT_TYPES", 0),
            Change::Token(tag) => row("TOKEN", tag.0),
            Change::User(user) => row("USER", user.0),
            Change::TokensOf(user) => row("TOKENS_OF", user.0),
        }
    }

    pub fn into_change(self) -> Result<Change> {
        let Self { kind, subject, parent, name } = self;
        Ok(match (kind.as_str(), parent, name) {
            ("APP", ..) => Change::App(AppKey(subject)),
            ("APP_DELETED", ..) => Change::AppDeleted(AppKey(subject)),
            ("ENDPOINT", Some(app), _) => {
                Change::Endpoint(LaneId { app, endpoint: EndpointKey(subject) })
            }
            ("DELIVERY", Some(app), _) => {
                Change::Delivery(LaneId { app, endpoint: EndpointKey(subject) })
            }
            ("SOURCE", ..) => Change::Source(SourceKey(subject)),
            ("TENANT", ..) => Change::Tenant(TenantKey(subject)),
            ("TENANT_DELETED", ..) => Change::TenantDeleted(TenantKey(subject)),
            ("EVENT_TYPE", _, Some(name)) => Change::EventType(TenantKey(subject), name),
            ("TYPES_WITH_SCHEMA", ..) => Change::TypesWithSchema(TenantKey(subject)),
            ("SHARED_EVENT_TYPES", ..) => Change::SharedEventTypes,
            ("TOKEN", ..) => Change::Token(TokenTag(subject)),
            ("USER", ..) => Change::User(UserKey(subject)),
            ("TOKENS_OF", ..) => Change::TokensOf(UserKey(subject)),
            _ => return Err(StoreError::unreadable("a change to the catalog", None)),
        })
    }
}

/// Records the change under this transaction's version, which must have been incremented first.
pub fn record(change: Change) -> Sql {
    sql!(format!("INSERT INTO catalog_changes ({}, version) SELECT", ChangeRow::columns()))
        .then(ChangeRow::of(change).values())
        .then(sql!(", catalog_revision FROM installation"))
}

/// Selects the changes after version `seen`, at least up to version `current`.
pub fn select_between(seen: i64, current: i64) -> Sql {
    select!(ChangeRow, "FROM catalog_changes WHERE version > ? AND version <= ?", seen, current)
        .then(sql!("UNION ALL SELECT 'APP', key, NULL, NULL FROM apps WHERE changed_in > ?", seen))
}

/// Returns the condition for the entries that no reader needs.
pub fn expired() -> Sql {
    sql!("version <= (SELECT catalog_revision FROM installation) - ?", KEPT_VERSIONS)
}
