//! Reads the audit log, and records exports. A change is recorded by the store, in its own
//! transaction.

use crate::access::{Caller, TenantScope};
use crate::error::{Code, Result};
use crate::input::{List, Paging};
use crate::log::ReadScope;
use hookpost_core::access::{AccessScope, Role};
use hookpost_core::audit::{Actor, AuditAction, HistoryCause};
use hookpost_core::ids::{AppId, Cursor, TenantId};
use hookpost_core::time::Timestamp;
use hookpost_store::{AuditFilter, AuditRecord, AuditStore, Place};
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use utoipa::{IntoParams, ToSchema};

/// Selects entries of the audit log.
#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Only what happened in this tenant, which may have been deleted.
    pub tenant_id: Option<TenantId>,
    /// Only what happened in an app with this id, which may have been deleted.
    pub app_id: Option<AppId>,
    /// Only this kind of action.
    pub action: Option<AuditAction>,
    /// Only what the user with this name did, or the token with this id.
    pub actor: Option<String>,
    /// Only entries about the item with this id or name.
    pub subject: Option<String>,
    /// Only requests from this IP address.
    #[param(value_type = Option<String>)]
    pub address: Option<IpAddr>,
    /// Only what happened at or after this time.
    pub since: Option<Timestamp>,
    /// Only what happened before this time.
    pub until: Option<Timestamp>,
    /// The maximum number of results on a page. The default is 50.
    #[param(value_type = Option<usize>, minimum = 1, maximum = 1000)]
    pub limit: Option<String>,
    /// The `nextCursor` value from the previous page.
    pub cursor: Option<Cursor>,
}

/// Something that was done. It has ids and the names of fields, and never a value.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuditEntry {
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: AuditAction,
    /// The tenant that it happened in, if any.
    pub tenant_id: Option<TenantId>,
    /// The app that it happened in, if any.
    pub app_id: Option<AppId>,
    /// The id or the name of the item that it is about.
    pub subject: Option<String>,
    /// The names of the fields that were changed or read.
    pub fields: Vec<String>,
    /// Why Hookpost disabled or deleted an endpoint, or why a circuit opened or closed.
    pub cause: Option<HistoryCause>,
    /// Who did it.
    pub actor: ActorView,
    /// The IP address that their request came from.
    #[schema(value_type = Option<String>)]
    pub address: Option<IpAddr>,
}

impl From<hookpost_store::AuditEntry> for AuditEntry {
    fn from(entry: hookpost_store::AuditEntry) -> Self {
        Self {
            created_at: entry.created_at,
            action: entry.action,
            tenant_id: entry.tenant_id,
            app_id: entry.app_id,
            subject: entry.subject,
            fields: entry.fields,
            cause: entry.cause,
            actor: entry.actor.into(),
            address: entry.address,
        }
    }
}

/// An event type, an app or an endpoint that was deleted. It may have been created again since.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deletion {
    /// `EVENT_TYPE_DELETED`, `APP_DELETED` or `ENDPOINT_DELETED`.
    pub action: AuditAction,
    /// The name of the event type, or the id of the app or the endpoint.
    pub subject: String,
    /// When it was deleted.
    pub deleted_at: Timestamp,
}

impl From<hookpost_store::AuditEntry> for Deletion {
    fn from(entry: hookpost_store::AuditEntry) -> Self {
        let subject = entry.subject.unwrap_or_default();
        Self { action: entry.action, subject, deleted_at: entry.created_at }
    }
}

/// The user, token or system that did something.
#[derive(Serialize, ToSchema)]
#[schema(as = Actor)]
pub struct ActorView {
    /// The kind of actor.
    pub kind: ActorKind,
    /// The username, or the token's id. It is hidden from customers.
    pub id: Option<String>,
    /// The token's name. It is hidden from customers.
    pub name: Option<String>,
}

/// The kind of actor: a user, an API token, the server's admin token, Hookpost itself, or nobody
/// known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ActorKind {
    /// A logged-in user.
    User,
    /// A caller with an API token.
    Token,
    /// A caller with the admin token from the server's settings.
    AdminToken,
    /// Hookpost itself.
    Hookpost,
    /// Someone who failed to sign in.
    Anonymous,
}

impl From<Actor> for ActorView {
    fn from(actor: Actor) -> Self {
        let (kind, id, name) = match actor {
            Actor::User(username) => (ActorKind::User, Some(username.to_string()), None),
            Actor::Token(id, name) => {
                (ActorKind::Token, Some(id.to_string()), Some(name.to_string()))
            }
            Actor::AdminToken => (ActorKind::AdminToken, None, None),
            Actor::Hookpost => (ActorKind::Hookpost, None, None),
            Actor::Anonymous => (ActorKind::Anonymous, None, None),
        };
        Self { kind, id, name }
    }
}

impl ActorView {
    /// Customers are not told the names of the operator's staff or tokens.
    pub(crate) fn shown_to(self, reader: &Caller) -> Self {
        if reader.is_customer() { Self { id: None, name: None, ..self } } else { self }
    }
}

/// Returns the filter for a query. An admin who is limited to a tenant reads only its entries.
fn filter_for(caller: &Caller, query: AuditQuery) -> Result<AuditFilter> {
    caller.require(Role::Admin)?;
    let AuditQuery { tenant_id, app_id, action, actor, subject, address, since, until, .. } = query;
    let tenant = match &caller.grant.scope {
        AccessScope::AllTenants => None,
        AccessScope::Only { tenants, .. } => Some(*tenants.first().ok_or_else(|| {
            Code::OutOfScope.error("this needs an admin token that is not limited to an app")
        })?),
    };
    // PostgreSQL rejects a NUL in text, and no entry has one.
    let text = |text: Option<String>| text.map(|text| text.trim().replace('\0', "%00"));
    Ok(AuditFilter {
        tenant,
        tenant_id: tenant_id.or(caller.only_tenant().cloned()),
        app_id,
        action,
        actor: text(actor),
        subject: text(subject),
        address: address.map(|address| address.to_canonical()),
        since,
        until,
    })
}

/// Reads the audit log, and records exports.
pub struct AuditLog {
    pub(crate) audit: AuditStore,
}

impl AuditLog {
    /// Lists entries, newest first. The caller must be an admin.
    pub async fn list(&self, caller: &Caller, query: AuditQuery) -> Result<List<AuditEntry>> {
        let paging = Paging { limit: query.limit.clone(), cursor: query.cursor };
        Ok(self.audit.list(&filter_for(caller, query)?, paging.request()?).await?.into())
    }

    /// Lists what was deleted in the tenant, newest first, as far back as the audit log goes.
    pub async fn deletions(&self, tenant: &TenantScope, paging: Paging) -> Result<List<Deletion>> {
        Ok(self.audit.deletions(tenant.key(), paging.request()?).await?.into())
    }

    /// Records that the audit log is about to be exported.
    pub async fn record_own_export(&self, caller: &Caller) -> Result<()> {
        let place = Place::within(filter_for(caller, AuditQuery::default())?.tenant, None);
        self.record(AuditAction::AuditLogExported, place, caller).await
    }

    /// Records that deliveries are about to be exported.
    pub async fn record_deliveries_export(&self, reader: ReadScope<'_>) -> Result<()> {
        let log = reader.whole_log();
        let place = Place::within(Some(log.tenant), log.app);
        self.record(AuditAction::DeliveriesExported, place, reader.caller()).await
    }

    /// Records that the tenant's configuration is about to be exported.
    pub async fn record_configuration_export(&self, tenant: &TenantScope) -> Result<()> {
        let place = Place::Tenant(tenant.key());
        self.record(AuditAction::ConfigurationExported, place, tenant.caller()).await
    }

    async fn record(&self, action: AuditAction, place: Place, caller: &Caller) -> Result<()> {
        Ok(self.audit.record(AuditRecord::new(action, place), &caller.author()).await?)
    }
}
