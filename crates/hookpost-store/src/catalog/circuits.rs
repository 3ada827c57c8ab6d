//! Reads and resets circuits. A circuit has a row only while it is open or half open.

use super::changes::CatalogWriter;
use crate::backend::{Connections, Session};
use crate::batch::{NewEvent, WriteBatch};
use crate::error::Result;
use crate::statements::history::{HistoryRow, select_endpoint_id};
use crate::statements::installation::MARK_CHANGED;
use hookpost_core::breaker::CircuitId;
use hookpost_core::history::{Actor, HistoryAction, HistoryCause};
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::collections::HashMap;
use std::sync::Arc;

row! {
    struct CircuitRow {
        id: CircuitId,
        open_until: Timestamp,
    }
}

/// The circuits of some apps that are not closed. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct CircuitStates(Arc<HashMap<CircuitId, Timestamp>>);

impl CircuitStates {
    /// Returns when the circuit's open period ends or ended, or `None` if it is closed.
    pub fn open_until(&self, id: Option<&CircuitId>) -> Option<Timestamp> {
        self.0.get(id?).copied()
    }

    pub(crate) async fn read(
        session: &mut Session,
        apps: impl IntoIterator<Item = AppKey>,
    ) -> Result<Self> {
        let select = select!(CircuitRow, "FROM circuits WHERE app_key IN").list(apps);
        let rows: Vec<CircuitRow> = session.all(select).await?;
        Ok(Self(Arc::new(rows.into_iter().map(|row| (row.id, row.open_until)).collect())))
    }
}

/// Reads and resets an app's circuits.
#[derive(Clone)]
pub struct CircuitStore {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
}

impl CircuitStore {
    /// Returns the app's circuits that are not closed.
    pub async fn of_app(&self, app: AppKey) -> Result<CircuitStates> {
        CircuitStates::read(&mut self.db.read().await?, [app]).await
    }

    /// Closes the circuit named `only`, or all of the app's circuits. `alert_for` is called with the
    /// name of each circuit that was not closed, and its alert is published in the same transaction.
    pub async fn reset(
        &self,
        app: AppKey,
        only: Option<&Arc<str>>,
        actor: &Actor,
        now: Timestamp,
        mut alert_for: impl FnMut(&str) -> Option<Arc<NewEvent>>,
    ) -> Result<()> {
        let count = format!("UPDATE apps SET circuit_resets = circuit_resets + 1, {MARK_CHANGED}");
        let close = sql!("DELETE FROM circuits WHERE app_key = ?", app)
            .and("name = ?", only)
            .then(sql!("RETURNING name"));
        let mut entry = HistoryRow::new(app, HistoryAction::CircuitClosed, actor, now);
        entry.cause = Some(HistoryCause::Reset);

        let mut tx = self.writer.begin().await?;
        tx.execute(sql!(count).then(sql!("WHERE key = ?", app))).await?;
        let mut alerts = Vec::new();
        for name in tx.values::<String>(close).await? {
            tx.execute(entry.insert(select_endpoint_id(&name))).await?;
            alerts.extend(alert_for(&name));
        }
        if !alerts.is_empty() {
            tx.queue().publish(WriteBatch::of(alerts)).await?;
        }
        tx.commit().await
    }
}
