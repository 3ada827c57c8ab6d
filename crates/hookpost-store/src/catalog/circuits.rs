//! Reads and resets circuits. A circuit has a row only while it is open or half open.

use super::changes::CatalogWriter;
use crate::backend::{Connections, Session};
use crate::batch::{NewEvent, WriteBatch};
use crate::error::Result;
use crate::sql::{Sql, read_column};
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::installation::MARK_CHANGED;
use hookpost_core::audit::{AuditAction, Author, HistoryCause};
use hookpost_core::breaker::CircuitId;
use hookpost_core::ids::AppKey;
use hookpost_core::time::Timestamp;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

/// Limits a step of a reset, by its circuits, their alerts and the alerts' deliveries.
const ROWS_PER_STEP: usize = 256;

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

    /// Closes the circuit named `only`, or all of the app's circuits, in steps if there are many.
    /// `alert_for` is called with the name of each circuit that is not closed, perhaps more than
    /// once. Its alert is published in the transaction that closes the circuit.
    pub async fn reset(
        &self,
        app: AppKey,
        only: Option<&Arc<str>>,
        by: &Author,
        mut alert_for: impl FnMut(&str) -> Option<Arc<NewEvent>>,
    ) -> Result<()> {
        let entry = AuditRecord::new(AuditAction::CircuitClosed, Place::History(app))
            .about_selected(sql!("SELECT id FROM endpoints WHERE id = circuits.name"))
            .because(HistoryCause::Reset)
            .insert(by);
        let mut after: Option<String> = None;
        loop {
            let began = Instant::now();
            let remaining = sql!("FROM circuits WHERE app_key = ?", app)
                .and("name = ?", only)
                .and("name > ?", after.as_ref());
            let select = (sql!("SELECT name").then(remaining.clone()))
                .then(sql!("ORDER BY name LIMIT ?", ROWS_PER_STEP));
            let found: Vec<String> = self.db.read().await?.values(select).await?;

            let (mut step, mut rows) = (ResetStep::default(), 0);
            let mut last = None;
            for name in found {
                let alert = alert_for(&name);
                rows += 1 + alert.as_ref().map_or(0, |alert| 1 + alert.routes.len());
                step.alerts.extend(alert);
                step.names.insert(name.clone());
                if rows >= ROWS_PER_STEP && only.is_none() {
                    last = Some(name);
                    break;
                }
            }
            step.circuits = remaining.and("name <= ?", last.as_ref());
            if self.close(app, step, &entry).await? {
                let Some(last) = last else { return Ok(()) };
                after = Some(last);
                self.writer.throttle.yield_to_publishing(began).await;
            }
        }
    }

    /// Returns false, and changes nothing, if one of the step's circuits has opened or closed since
    /// it was read.
    async fn close(&self, app: AppKey, step: ResetStep, entry: &Sql) -> Result<bool> {
        let ResetStep { circuits, names, alerts } = step;
        let record = entry.clone().then(circuits.clone());
        let close = sql!("DELETE").then(circuits).then(sql!("RETURNING name"));
        let count = format!(
            "UPDATE apps SET circuit_resets = circuit_resets + 1, {MARK_CHANGED} WHERE key = ?"
        );

        let mut tx = self.writer.begin().await?;
        let mut groups = BTreeSet::new();
        if !alerts.is_empty() {
            groups = tx.queue().publish(WriteBatch::of(alerts)).await?;
        }
        let apps: Vec<_> = groups.iter().map(|group| group.lane.app).chain([app]).collect();
        let closed = tx.run_locked(apps, vec![record, close]).await?;
        if read_column(closed).collect::<Result<BTreeSet<String>>>()? != names {
            return Ok(false);
        }
        tx.commit_advancing(vec![sql!(count, app)], groups).await.map(|()| true)
    }
}

/// The circuits that one transaction closes.
#[derive(Default)]
struct ResetStep {
    /// Their `FROM` and `WHERE` clauses.
    circuits: Sql,
    names: BTreeSet<String>,
    alerts: Vec<Arc<NewEvent>>,
}
