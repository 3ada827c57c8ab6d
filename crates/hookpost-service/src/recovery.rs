//! Recovering from an outage: closing circuits, and sending an endpoint everything that it missed.

use crate::access::{AppScope, Developer, Portal};
use crate::backlog_actions::{BacklogActions, BacklogRetry};
use crate::endpoints::{EndpointFinder, guard_operators, require_active};
use crate::error::Result;
use crate::input::Input;
use crate::replays::{NewReplay, ReplayStart, Replays};
use crate::wait_reasons::WaitCause;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::CircuitControl;
use hookpost_store::PendingChange;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The time range of an outage to recover from.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// Events created at or after this time are replayed. Pending retries are sent whatever their
    /// age.
    pub since: Timestamp,
    /// Only events created before this time are replayed. The default is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// If `true`, only counts the deliveries that would be created, and changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
}

impl Input for Recovery {}

/// Selects the circuits to close.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CircuitSelection {
    /// Only this endpoint's circuit. An app's subscriptions share one. The default is all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
}

impl Input for CircuitSelection {}

/// Resumes deliveries after an outage.
pub struct Recoveries {
    pub(crate) circuit_control: CircuitControl,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) backlog_actions: BacklogActions,
    pub(crate) replays: Replays,
}

impl Recoveries {
    /// Closes one endpoint's circuit or all of the app's, so that the deliveries resume immediately.
    pub async fn reset_circuits(
        &self,
        scope: &AppScope<Developer>,
        CircuitSelection { endpoint_id }: CircuitSelection,
    ) -> Result<()> {
        match self.finder.named(scope, endpoint_id.as_ref()).await? {
            Some(endpoint) => self.close_circuit(scope, &endpoint).await,
            None => Ok(self
                .circuit_control
                .close(scope.entry(), None, &scope.caller().author())
                .await?),
        }
    }

    /// Retries one delivery now, and closes the circuit that would hold it back.
    pub async fn retry_past_circuit(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        let delivery = self.backlog_actions.change_one(scope, id, PendingChange::Retry).await?;
        if delivery.held_by.is_some_and(|reason| reason.cause == WaitCause::Circuit) {
            let endpoint = self.finder.find(scope, delivery.endpoint_id.as_str()).await?;
            guard_operators(scope, &endpoint.settings)?;
            self.close_circuit(scope, &endpoint).await?;
        }
        Ok(())
    }

    /// Does nothing if a customer asks it for an endpoint that only the operator may change.
    async fn close_circuit<R>(&self, scope: &AppScope<R>, endpoint: &Endpoint) -> Result<()> {
        let may_close = guard_operators(scope, &endpoint.settings).is_ok();
        let Some((circuit, _)) = self.profiles.circuit_of(endpoint).filter(|_| may_close) else {
            return Ok(());
        };
        Ok(self
            .circuit_control
            .close(scope.entry(), Some(&circuit), &scope.caller().author())
            .await?)
    }

    /// Closes the endpoint's circuit, makes its retries due now, and replays the deliveries that
    /// failed or were dropped. The replay skips pending deliveries, so it is safe to repeat.
    pub async fn recover_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        Recovery { since, until, dry_run }: Recovery,
    ) -> Result<ReplayStart> {
        let endpoint = self.finder.find(scope, id).await?;
        require_active(&endpoint)?;
        let endpoint_id = Some(endpoint.id.clone());
        let replay =
            NewReplay { until, endpoint_id: endpoint_id.clone(), ..NewReplay::since(since) };
        let selection = self.replays.select_replay(scope, replay).await?;
        if dry_run == Some(true) {
            return self.replays.count_replay(scope, &selection).await;
        }
        self.replays.check_limit(scope).await?;
        self.close_circuit(scope, &endpoint).await?;
        self.backlog_actions.retry(scope, BacklogRetry { endpoint_id, until: None }).await?;
        self.replays.create_replay(scope, &selection).await
    }
}
