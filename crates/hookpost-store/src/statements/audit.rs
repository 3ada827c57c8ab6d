//! The rows of the audit log. An entry is written in the same transaction as what it records.

use super::actor::ActorColumns;
use crate::error::Result;
use crate::sql::{Row, Sql, WritableRow};
use hookpost_core::audit::{Actor, AuditAction, Author, HistoryCause};
use hookpost_core::ids::{AppId, AppKey, Cursor, Label, TenantId, TenantKey};
use hookpost_core::time::Timestamp;
use std::net::IpAddr;

/// Where something happened.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    /// Outside of any tenant.
    Server,
    /// In a tenant.
    Tenant(TenantKey),
    /// In an app.
    App(AppKey),
    /// To an app's endpoints or circuits. The app's history shows these entries too.
    History(AppKey),
}

impl Place {
    /// Returns the narrowest of these that is given.
    pub fn within(tenant: Option<TenantKey>, app: Option<AppKey>) -> Self {
        app.map(Self::App).or(tenant.map(Self::Tenant)).unwrap_or(Self::Server)
    }

    fn values(self) -> Sql {
        let (tenant, app, history) = match self {
            Self::Server => (None, None, None),
            Self::Tenant(tenant) => (Some(tenant), None, None),
            Self::App(app) => (None, Some(app), None),
            Self::History(app) => (None, Some(app), Some(app)),
        };
        let tenant = sql!("coalesce(?, (SELECT tenant_key FROM apps WHERE key = ?))", tenant, app);
        place_values(tenant, sql!("?", app), history)
    }
}

/// Returns the values of `tenant_key`, `tenant_id`, `app_id` and `history_app_key`.
fn place_values(tenant: Sql, app: Sql, history: Option<AppKey>) -> Sql {
    (tenant.clone().then(sql!(", (SELECT id FROM tenants WHERE key =")).then(tenant))
        .then(sql!("), (SELECT id FROM apps WHERE key =").then(app))
        .then(sql!("), ?", history))
}

/// An entry to add to the audit log. It has names and ids, and never a value.
#[derive(Debug, Clone)]
pub struct AuditRecord {
    action: AuditAction,
    place: Sql,
    /// An expression for the id of what it is about.
    subject: Sql,
    fields: String,
    cause: Option<HistoryCause>,
}

impl AuditRecord {
    /// Returns a record with no subject and no fields.
    pub fn new(action: AuditAction, place: Place) -> Self {
        Self {
            action,
            place: place.values(),
            subject: sql!("?", None::<String>),
            fields: String::new(),
            cause: None,
        }
    }

    /// Returns a record whose insert must be followed by a `FROM tokens` clause.
    pub(crate) fn of_each_token(action: AuditAction) -> Self {
        let place = place_values(sql!("tokens.tenant_key"), sql!("tokens.app_key"), None);
        Self { place, subject: sql!("tokens.id"), ..Self::new(action, Place::Server) }
    }

    /// Sets the id or the name of what it is about.
    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: sql!("?", subject.to_string()), ..self }
    }

    /// Sets the names of the fields that were changed or read.
    pub fn with_fields(self, fields: &[&str]) -> Self {
        Self { fields: fields.join(" "), ..self }
    }

    /// `select` selects the id of its subject, or no row if it has none.
    pub(crate) fn about_selected(self, select: Sql) -> Self {
        Self { subject: Sql::default().subquery(select), ..self }
    }

    pub(crate) fn because(self, cause: HistoryCause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Returns an insert of one entry. With a `FROM` clause after it, it adds one for each row.
    pub(crate) fn insert(self, by: &Author) -> Sql {
        let Self { action, place, subject, fields, cause } = self;
        let ActorColumns { kind: actor_kind, id: actor_id, name: actor_name } =
            ActorColumns::of(&by.actor);
        let (created_at, address) = (by.at, by.address);
        let row = AuditRow {
            created_at,
            action,
            fields,
            cause,
            actor_kind,
            actor_id,
            actor_name,
            address,
        };
        let others = "subject, tenant_key, tenant_id, app_id, history_app_key";
        let insert =
            sql!(format!("INSERT INTO audit_log ({}, {others}) SELECT", AuditRow::columns()));
        insert.then(row.values()).then(sql!(",")).then(subject).then(sql!(",")).then(place)
    }
}

/// An entry of the audit log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditEntry {
    /// Its position in the log.
    pub cursor: Cursor,
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: AuditAction,
    /// The tenant that it happened in, if any.
    pub tenant_id: Option<TenantId>,
    /// The app that it happened in, if any.
    pub app_id: Option<AppId>,
    /// The id or the name of what it is about.
    pub subject: Option<String>,
    /// The names of the fields that were changed or read.
    pub fields: Vec<String>,
    /// Why a circuit changed, or why Hookpost disabled or deleted an endpoint.
    pub cause: Option<HistoryCause>,
    /// Who did it.
    pub actor: Actor,
    /// Where their request came from.
    pub address: Option<IpAddr>,
}

writable_row! {
    struct AuditRow {
        created_at: Timestamp,
        action: AuditAction,
        /// The names are separated by spaces.
        fields: String,
        cause: Option<HistoryCause>,
        actor_kind: String,
        actor_id: Option<String>,
        actor_name: Option<Label>,
        address: Option<IpAddr>,
    }
}

row! {
    pub struct StoredEntry {
        pub key: i64,
        tenant_id: Option<TenantId>,
        app_id: Option<AppId>,
        subject: Option<String>,
        row: AuditRow,
    }
}

impl StoredEntry {
    pub fn into_entry(self) -> Result<AuditEntry> {
        let Self { key, tenant_id, app_id, subject, row } = self;
        let actor = ActorColumns { kind: row.actor_kind, id: row.actor_id, name: row.actor_name };
        Ok(AuditEntry {
            cursor: Cursor(key),
            created_at: row.created_at,
            action: row.action,
            tenant_id,
            app_id,
            subject,
            fields: row.fields.split_whitespace().map(Into::into).collect(),
            cause: row.cause,
            actor: actor.into_actor()?,
            address: row.address,
        })
    }
}
