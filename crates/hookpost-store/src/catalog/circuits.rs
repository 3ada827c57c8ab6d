use super::changes::CHANGED_NOW;
use super::history::{HistoryEntry, endpoint_called};
use crate::sql::{Row, Session};
use crate::{NewEvent, Result, WriteBatch};
use hookpost_core::breaker::CircuitId;
use hookpost_core::history::{Actor, HistoryAction, HistoryCause};
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

/// The circuits of some apps that are not closed.
#[derive(Debug, Clone)]
pub struct CircuitStates(Arc<HashMap<CircuitId, Timestamp>>);

impl CircuitStates {
    pub fn open_until(&self, id: Option<&CircuitId>) -> Option<Timestamp> {
        self.0.get(id?).copied()
    }

    pub(crate) async fn of(
        session: &mut Session,
        apps: impl IntoIterator<Item = AppKey>,
    ) -> Result<Self> {
        let select =
            sql!("SELECT app_key, name, open_until FROM circuits WHERE app_key IN").list(apps);
        let circuits = session.all(select, |row| {
            Ok((CircuitId { app: row.take()?, name: row.take()? }, row.take()?))
        });
        Ok(Self(Arc::new(circuits.await?.into_iter().collect())))
    }
}

impl crate::CircuitStore {
    pub async fn of_app(&self, app: AppKey) -> Result<CircuitStates> {
        CircuitStates::of(&mut self.backend.read().await?, [app]).await
    }

    /// Closes the circuit of this name, or else all of the app's. `alert_for` takes the name of
    /// each that was not closed.
    pub async fn reset(
        &self,
        app: AppKey,
        only: Option<&Arc<str>>,
        actor: &Actor,
        now: Timestamp,
        mut alert_for: impl FnMut(&str) -> Option<Arc<NewEvent>>,
    ) -> Result<()> {
        let count = format!("UPDATE apps SET circuit_resets = circuit_resets + 1, {CHANGED_NOW}");
        let mut tx = self.begin_change().await?;
        tx.execute(sql!(count).then(sql!("WHERE key = ?", app))).await?;
        let close = sql!("DELETE FROM circuits WHERE app_key = ?", app)
            .and("name = ?", only)
            .then(sql!("RETURNING name"));
        let entry = HistoryEntry {
            cause: Some(HistoryCause::Reset),
            ..HistoryEntry::new(HistoryAction::CircuitClosed, actor, now)
        };
        let mut alerts = Vec::new();
        for name in tx.all(close, Row::take::<String>).await? {
            tx.execute(entry.insert_for(app, endpoint_called(&name))).await?;
            alerts.extend(alert_for(&name));
        }
        if !alerts.is_empty() {
            tx.connection().publish(WriteBatch::of(alerts)).await?;
        }
        tx.commit().await
    }
}
