//! What a result seldom brings about: an endpoint is disabled, a circuit opens or closes, a
//! delivery is given up. Each is told once, in the history and by an alert, in the same transaction.

use super::{NewEvent, WriteBatch};
use crate::catalog::changes;
use crate::catalog::history::{HistoryEntry, endpoint_called};
use crate::sql::Sql;
use crate::{App, Result};
use hookpost_core::alert::{AlertKind, AlertSubject, DeliveryInfo};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::history::{Actor, HistoryAction};
use hookpost_core::ids::{DeliveryKey, EndpointKey, TenantKey};
use hookpost_core::queue::{CircuitChange, DeliveryResult};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A kind of consequence, and the delivery whose result has it.
pub type Effect = (DeliveryKey, AlertKind);

#[derive(Debug, Clone)]
pub struct Alert {
    pub trigger: Effect,
    pub event: Arc<NewEvent>,
}

pub struct AlertApp {
    pub app: App,
    pub endpoints: Vec<Endpoint>,
}

/// Each has its effect if it changes a row.
pub fn statements<'a>(
    results: impl IntoIterator<Item = &'a DeliveryResult>,
) -> Vec<(Sql, Option<Effect>)> {
    let (mut disabling, mut circuits) = (Vec::new(), Vec::new());
    for DeliveryResult { lane, delivery, at, circuit, disables, .. } in results {
        if let Some(disables) = disables {
            let disable = "UPDATE endpoints SET status = 'DISABLED', revision = revision + 1,
                               updated_at = ? WHERE key = ? AND revision = ?";
            let effect = Some((*delivery, AlertKind::EndpointDisabled));
            disabling.extend([
                (changes::next_version(), None),
                (changes::mark_app(lane.app), None),
                (sql!(disable, at, lane.endpoint, disables.revision), effect),
            ]);
        }
        if let Some(change) = circuit {
            circuits.push((move_circuit(change), Some((*delivery, change.alert_kind()))));
        }
    }
    // Like any change to the catalog, disabling takes the catalog's lock before any other.
    [disabling, circuits].concat()
}

fn move_circuit(change: &CircuitChange) -> Sql {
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

/// The history to write and the alerts to publish. A round that is committed a second time has
/// no settlement that applies, so nothing is told twice.
pub fn tell(
    round: &WriteBatch,
    applied: &[&DeliveryResult],
    mut effects: HashSet<Effect>,
) -> (Vec<Sql>, Option<WriteBatch>) {
    if effects.is_empty() && round.alerts.is_empty() {
        return (Vec::new(), None);
    }
    let mut history = Vec::new();
    let mut told = HashSet::new();
    for DeliveryResult { lane, delivery, at, circuit, disables, .. } in applied {
        told.insert((*delivery, AlertKind::DeliveryFailed));
        let mut note = |kind, action, cause, endpoint_id| {
            if effects.remove(&(*delivery, kind)) {
                told.insert((*delivery, kind));
                let entry = HistoryEntry::new(action, &Actor::Hookpost, *at);
                let entry = HistoryEntry { cause: Some(cause), ..entry };
                history.push(entry.insert_for(lane.app, endpoint_id));
            }
        };
        if let Some(change) = circuit
            && let Some(cause) = change.cause()
        {
            let action = match change.open_until {
                Some(_) => HistoryAction::CircuitOpened,
                None => HistoryAction::CircuitClosed,
            };
            note(change.alert_kind(), action, cause, endpoint_called(&change.id.name));
        }
        if let Some(disables) = disables {
            let id = sql!("SELECT id FROM endpoints WHERE key = ?", lane.endpoint);
            note(AlertKind::EndpointDisabled, HistoryAction::EndpointDisabled, disables.cause, id);
        }
    }
    let raised = round.alerts.iter().filter(|alert| told.contains(&alert.trigger));
    let events: Vec<_> = raised.map(|alert| alert.event.clone()).collect();
    (history, (!events.is_empty()).then(|| WriteBatch::of(events)))
}

impl crate::AlertStore {
    /// Of these deliveries, those whose tenant has an alert app other than their own.
    pub async fn subjects(
        &self,
        deliveries: &[DeliveryKey],
    ) -> Result<HashMap<DeliveryKey, (TenantKey, DeliveryInfo)>> {
        let select = "
            SELECT d.key, t.key, d.endpoint_key, a.id, a.name,
                (SELECT id FROM endpoints WHERE key = d.endpoint_key),
                (SELECT id FROM events WHERE key = d.event_key), d.event_type,
                d.status = 'PENDING'
            FROM deliveries d JOIN tenants t ON t.key = d.tenant_key JOIN apps a ON a.key = d.app_key
            WHERE t.alert_app_key <> d.app_key AND a.deleted_at IS NULL AND d.key IN";
        let mut session = self.backend.read_urgently().await?;
        let found = session.all(sql!(select).list(deliveries), |row| {
            let keys: (DeliveryKey, TenantKey, EndpointKey) =
                (row.take()?, row.take()?, row.take()?);
            let subject = AlertSubject::new(row.take()?, row.take()?, None);
            let subject = DeliveryInfo {
                subject: AlertSubject { endpoint_id: row.take()?, ..subject },
                event_id: row.take()?,
                event_type: row.take()?,
                is_pending: row.take()?,
            };
            Ok((keys, subject))
        });
        let found = found.await?;
        let keys: HashSet<_> = found.iter().map(|((.., endpoint), _)| *endpoint).collect();
        let endpoints = self.endpoints_by_key(&mut session, keys).await?;
        let describe = |((delivery, tenant, endpoint), mut subject): (_, DeliveryInfo)| {
            // One that was deleted in flight is named by its id alone.
            if let Some(Ok(endpoint)) = endpoints.get(&endpoint) {
                subject.subject = AlertSubject::new(
                    subject.subject.app_id,
                    subject.subject.app_name,
                    Some(endpoint),
                );
            }
            (delivery, (tenant, subject))
        };
        Ok(found.into_iter().map(describe).collect())
    }

    pub async fn alert_app(&self, tenant: TenantKey) -> Result<Option<AlertApp>> {
        let named = sql!("AND key = (SELECT alert_app_key FROM tenants WHERE key = ?)", tenant);
        let mut session = self.backend.read_urgently().await?;
        let Some(app) = session.first(App::select().then(named), App::read).await? else {
            return Ok(None);
        };
        Ok(Some(AlertApp { endpoints: self.endpoints_of(&mut session, app.key).await?, app }))
    }
}
