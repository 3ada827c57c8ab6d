//! Closes circuits at a user's request.

use crate::alerts::Alerts;
use crate::catalog::{AppEntry, CatalogSync};
use crate::dispatch::SchedulerHandle;
use hookpost_core::alert::{AlertData, AlertDetails, AlertKind, AlertSubject};
use hookpost_core::audit::{Author, HistoryCause};
use hookpost_core::breaker::CircuitId;
use hookpost_store::{CircuitStore, StoreError};
use std::collections::{BTreeSet, HashMap};

/// Resets circuit breakers, and raises the alerts for that.
#[derive(Clone)]
pub struct CircuitControl {
    pub(crate) store: CircuitStore,
    pub(crate) alerts: Alerts,
    pub(crate) catalog: CatalogSync,
    pub(crate) scheduler: SchedulerHandle,
}

impl CircuitControl {
    /// Closes the circuit `only`, or else all of the app's circuits.
    pub async fn close(
        &self,
        AppEntry { app, endpoints }: &AppEntry,
        only: Option<&CircuitId>,
        by: &Author,
    ) -> Result<(), StoreError> {
        let recipient = self.alerts.recipient(app.tenant, app.key).await?;
        let by_id: HashMap<_, _> = endpoints.iter().map(|it| (it.id.as_str(), it)).collect();
        let mut lanes = BTreeSet::new();
        let alert_for = |circuit: &str| {
            let endpoint = by_id.get(circuit).copied();
            let data = AlertData {
                subject: AlertSubject::new(app.id.clone(), app.settings.name.clone(), endpoint),
                details: AlertDetails::Circuit { cause: HistoryCause::Reset, open_until: None },
            };
            let alert = self.alerts.event(recipient.as_ref()?, AlertKind::CircuitClosed, &data);
            lanes.extend(alert.lanes());
            Some(alert)
        };
        let name = only.map(|circuit| &circuit.name);
        self.catalog.apply(self.store.reset(app.key, name, by, alert_for)).await?;
        self.scheduler.wake_anywhere(lanes);
        Ok(())
    }
}
