//! The rows of an app's history. An entry is written in the same transaction as the change that it
//! records.

use super::actor::ActorColumns;
use crate::error::Result;
use crate::sql::{Row, Sql, WritableRow};
use hookpost_core::history::{Actor, HistoryAction, HistoryCause};
use hookpost_core::ids::{AppKey, EndpointId, Label};
use hookpost_core::time::Timestamp;

/// A change to one of an app's endpoints or circuits.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HistoryEntry {
    /// When it happened.
    pub created_at: Timestamp,
    /// What happened.
    pub action: HistoryAction,
    /// The endpoint, or `None` for a circuit that covers the whole app.
    pub endpoint_id: Option<EndpointId>,
    /// The names of the settings that changed.
    pub fields: Vec<String>,
    /// Why a circuit changed, or why Hookpost disabled the endpoint.
    pub cause: Option<HistoryCause>,
    /// Who did it.
    pub actor: Actor,
}

writable_row! {
    pub struct HistoryRow {
        app: AppKey = "app_key",
        created_at: Timestamp,
        action: HistoryAction,
        /// The names are separated by spaces.
        pub fields: String,
        pub cause: Option<HistoryCause>,
        actor_kind: String,
        actor_id: Option<String>,
        actor_name: Option<Label>,
    }
}

row! {
    pub struct StoredHistory {
        pub key: i64,
        endpoint_id: Option<EndpointId>,
        row: HistoryRow,
    }
}

impl HistoryRow {
    /// Returns a row with no fields and no cause.
    pub fn new(app: AppKey, action: HistoryAction, actor: &Actor, now: Timestamp) -> Self {
        let actor = ActorColumns::of(actor);
        Self {
            app,
            created_at: now,
            action,
            fields: String::new(),
            cause: None,
            actor_kind: actor.kind,
            actor_id: actor.id,
            actor_name: actor.name,
        }
    }

    /// `select_endpoint_id` selects the id of the entry's endpoint, or no row if it has none.
    pub fn insert(&self, select_endpoint_id: Sql) -> Sql {
        sql!(format!("INSERT INTO history ({}, endpoint_id) VALUES", Self::columns()))
            .subquery(self.values().then(sql!(",")).subquery(select_endpoint_id))
    }
}

impl StoredHistory {
    pub fn into_entry(self) -> Result<HistoryEntry> {
        let Self { endpoint_id, row, .. } = self;
        let actor = ActorColumns { kind: row.actor_kind, id: row.actor_id, name: row.actor_name };
        Ok(HistoryEntry {
            created_at: row.created_at,
            action: row.action,
            endpoint_id,
            fields: row.fields.split_whitespace().map(Into::into).collect(),
            cause: row.cause,
            actor: actor.into_actor()?,
        })
    }
}

/// Selects `name` if it is an endpoint's id. The name of a circuit that covers a whole app is not,
/// and selects no row.
pub fn select_endpoint_id(name: &str) -> Sql {
    sql!("SELECT id FROM endpoints WHERE id = ?", name.to_owned())
}
