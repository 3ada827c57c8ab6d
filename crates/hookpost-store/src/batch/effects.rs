//! The rare side effects of a result: an endpoint is disabled or held, a circuit opens or closes, or a
//! delivery fails for good.
//!
//! Each effect is reported exactly once, in the same transaction, by an entry in the history or an
//! alert or both. When a batch is committed a second time, none of its results applies, so nothing
//! is reported again.

use super::input::WriteBatch;
use crate::sql::Sql;
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::change_log::{self, Change};
use crate::statements::installation;
use hookpost_core::alert::AlertKind;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::{CircuitChange, DeliveryResult};
use std::collections::HashSet;

/// A delivery, and a kind of effect that its result has.
pub type Effect = (DeliveryKey, AlertKind);

/// What has to be written to report a batch's effects.
#[derive(Default)]
pub struct Reports {
    /// The inserts into the history.
    pub history: Vec<Sql>,
    pub alerts: Option<WriteBatch>,
}

/// Returns the statements that disable or hold endpoints and change circuits, in the order to run
/// them. A statement's effect has happened if the statement changes a row.
pub fn statements<'a>(
    results: impl IntoIterator<Item = &'a DeliveryResult>,
) -> Vec<(Sql, Option<Effect>)> {
    let (mut disabling, mut others) = (Vec::new(), Vec::new());
    for DeliveryResult { lane, delivery, at, circuit, disables, hold, .. } in results {
        if let Some(hold) = hold {
            let update =
                "UPDATE endpoints SET held_until = ? WHERE key = ? AND hold_generation = ?";
            others.push((sql!(update, hold.until, lane.endpoint, hold.generation), None));
        }
        if let Some(disables) = disables {
            let disable = "UPDATE endpoints SET status = 'DISABLED', revision = revision + 1,
                               updated_at = ? WHERE key = ? AND revision = ?";
            let effect = Some((*delivery, AlertKind::EndpointDisabled));
            disabling.extend([
                (installation::increment_version(), None),
                (change_log::record(Change::Endpoint(*lane)), None),
                (sql!(disable, at, lane.endpoint, disables.revision), effect),
            ]);
        }
        if let Some(change) = circuit {
            others.push((change_circuit(change), Some((*delivery, change.alert_kind()))));
        }
    }
    // Disabling changes the catalog, so it must lock the `installation` row before any circuit.
    [disabling, others].concat()
}

/// The statement changes nothing if the app's circuits were reset after the change was decided.
fn change_circuit(change: &CircuitChange) -> Sql {
    let (app, name) = (change.id.app, &change.id.name);
    let unless_reset = sql!("FROM apps WHERE key = ? AND circuit_resets = ?", app, change.resets);
    match change.open_until {
        Some(until) => {
            sql!("INSERT INTO circuits (app_key, name, open_until) SELECT key, ?, ?", name, until)
                .then(unless_reset)
                .then(sql!("ON CONFLICT (app_key, name) DO UPDATE SET open_until = ?", until))
        }
        None => sql!("DELETE FROM circuits WHERE name = ? AND app_key IN", name)
            .subquery(sql!("SELECT key").then(unless_reset)),
    }
}

/// Returns the reports for the `effects` that happened, and whose results were `applied`.
pub fn reports(
    batch: &WriteBatch,
    applied: &[&DeliveryResult],
    mut effects: HashSet<Effect>,
) -> Reports {
    if effects.is_empty() && batch.alerts.is_empty() {
        return Reports::default();
    }
    let mut history = Vec::new();
    let mut triggers = HashSet::new();
    for DeliveryResult { lane, delivery, at, circuit, disables, .. } in applied {
        triggers.insert((*delivery, AlertKind::DeliveryFailed));
        let mut report = |kind, action, cause, endpoint_id| {
            if effects.remove(&(*delivery, kind)) {
                triggers.insert((*delivery, kind));
                let record = AuditRecord::new(action, Place::History(lane.app)).because(cause);
                history.push(record.about_selected(endpoint_id).insert(&Author::hookpost(*at)));
            }
        };
        if let Some(change) = circuit
            && let Some(cause) = change.cause()
        {
            let action = match change.open_until {
                Some(_) => AuditAction::CircuitOpened,
                None => AuditAction::CircuitClosed,
            };
            // The name of a circuit that covers a whole app is no endpoint's id.
            let id = sql!("SELECT id FROM endpoints WHERE id = ?", change.id.name);
            report(change.alert_kind(), action, cause, id);
        }
        if let Some(disables) = disables {
            let id = sql!("SELECT id FROM endpoints WHERE key = ?", lane.endpoint);
            report(AlertKind::EndpointDisabled, AuditAction::EndpointDisabled, disables.cause, id);
        }
    }
    let raised = batch.alerts.iter().filter(|alert| triggers.contains(&alert.trigger));
    let events: Vec<_> = raised.map(|alert| alert.event.clone()).collect();
    Reports { history, alerts: (!events.is_empty()).then(|| WriteBatch::of(events)) }
}
