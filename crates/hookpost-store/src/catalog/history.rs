//! An app's history. Each entry is written in the transaction of what it tells of.

use super::actor;
use crate::sql::{Row, Sql};
use crate::{LogScope, Page, PageRequest, Result, StoreError};
use hookpost_core::history::{Actor, HistoryAction, HistoryCause};
use hookpost_core::ids::{AppKey, EndpointId};
use hookpost_core::time::Timestamp;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HistoryEntry {
    pub created_at: Timestamp,
    pub action: HistoryAction,
    /// Absent for a circuit that spans the app.
    pub endpoint_id: Option<EndpointId>,
    pub fields: Vec<String>,
    pub cause: Option<HistoryCause>,
    pub actor: Actor,
}

impl HistoryEntry {
    /// One that names no endpoint yet.
    pub(crate) fn new(action: HistoryAction, actor: &Actor, now: Timestamp) -> Self {
        let (endpoint_id, fields, cause) = Default::default();
        Self { created_at: now, action, endpoint_id, fields, cause, actor: actor.clone() }
    }

    /// `endpoint_id` is a subquery.
    pub(crate) fn insert_for(&self, app: AppKey, endpoint_id: Sql) -> Sql {
        let (kind, id, name) = actor::columns(&self.actor);
        sql!(
            "INSERT INTO history (app_key, created_at, action, fields, cause, actor_kind, actor_id,
                 actor_name, endpoint_id)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?,",
            app,
            self.created_at,
            self.action,
            self.fields.join(" "),
            self.cause,
            kind,
            id,
            name,
        )
        .subquery(endpoint_id)
        .then(sql!(")"))
    }

    fn read(row: &mut Row) -> Result<(i64, Self)> {
        let key = row.take()?;
        let entry = Self {
            created_at: row.take()?,
            action: row.take()?,
            endpoint_id: row.take()?,
            fields: row.take::<String>()?.split_whitespace().map(Into::into).collect(),
            cause: row.take()?,
            actor: actor::read(row)?.ok_or(StoreError::unreadable("an actor"))?,
        };
        Ok((key, entry))
    }
}

/// Selects nothing for the name of a circuit that spans its app.
pub(crate) fn endpoint_called(name: &str) -> Sql {
    sql!("SELECT id FROM endpoints WHERE id = ?", name.to_owned())
}

impl crate::HistoryStore {
    /// Of the scope's app. With an endpoint, only its own entries and those of the circuits that
    /// span the app.
    pub async fn list(
        &self,
        scope: LogScope,
        endpoint: Option<&EndpointId>,
        page: PageRequest,
    ) -> Result<Page<HistoryEntry>> {
        let select = sql!(
            "SELECT key, created_at, action, endpoint_id, fields, cause, actor_kind, actor_id, actor_name
             FROM history WHERE TRUE").and("app_key = ?", scope.app).then(scope.shows("endpoint_id", "id"));
        let select =
            page.cut(select.and("(endpoint_id IS NULL OR endpoint_id = ?)", endpoint), "key");
        let entries = self.backend.read().await?.all(select, HistoryEntry::read).await?;
        Ok(page.page(entries, |(key, _)| *key).map(|(_, entry)| entry))
    }
}
