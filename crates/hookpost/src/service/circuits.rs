//! Closing circuits by hand.

use super::Service;
use super::access::{AppScope, Developer};
use crate::clock;
use crate::dispatch::alerts;
use crate::error::Result;
use hookpost_core::alert::{About, AlertData, AlertKind, Details};
use hookpost_core::breaker::CircuitId;
use hookpost_core::history::HistoryCause;

impl Service {
    pub async fn reset_circuits(&self, scope: &AppScope<Developer>) -> Result<()> {
        self.close_circuits(scope, None).await
    }

    /// Closes this circuit, or else all of the app's.
    pub(super) async fn close_circuits<N>(
        &self,
        scope: &AppScope<N>,
        only: Option<&CircuitId>,
    ) -> Result<()> {
        let (app, now) = (scope.app(), clock::now());
        let alert_app = self.store.alert_app(app.tenant).await?.filter(|to| to.app.key != app.key);
        let mut lanes = Vec::new();
        let alert_for = |circuit: &str| {
            let endpoint = scope.endpoints().iter().find(|one| one.id.as_str() == circuit);
            let data = AlertData {
                about: About::new(app.id.clone(), app.name.clone(), endpoint),
                details: Details::Circuit { cause: HistoryCause::Reset, open_until: None },
            };
            let alert =
                alerts::event(&self.profiles, alert_app.as_ref()?, AlertKind::CircuitClosed, &data);
            lanes.extend(alert.lanes().map(|lane| (lane, now)));
            Some(alert)
        };
        let (name, actor) = (only.map(|circuit| &circuit.name), &scope.caller().actor);
        self.change(self.store.reset_circuits(app.key, name, actor, now, alert_for)).await?;
        self.dispatcher.wake_anywhere(lanes);
        Ok(())
    }
}
