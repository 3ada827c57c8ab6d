//! Recovering from an outage: closing circuits, and sending an endpoint everything that it missed.

use crate::access::{AppScope, Developer, Portal};
use crate::backlog_actions::BacklogActions;
use crate::backlog_actions::BacklogRetry;
use crate::endpoints::EndpointFinder;
use crate::endpoints::require_active;
use crate::error::Result;
use crate::input::Input;
use crate::replays::Replays;
use crate::replays::{NewReplay, ReplayStart};
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::CircuitControl;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// Replays events created at this time or later. Pending retries are sent whatever their age.
    pub since: Timestamp,
    /// Replays events created before this time. By default, all that there are now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Only counts the deliveries that the replay would make, and changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
}

impl Input for Recovery {}

/// Gets deliveries going again after an outage.
pub struct Recoveries {
    pub(crate) circuit_control: CircuitControl,
    pub(crate) profiles: Profiles,
    pub(crate) finder: EndpointFinder,
    pub(crate) backlog_actions: BacklogActions,
    pub(crate) replay_service: Replays,
}

impl Recoveries {
    /// Closes all of the app's circuits, so that its deliveries are tried again at once.
    pub async fn reset_circuits(&self, scope: &AppScope<Developer>) -> Result<()> {
        Ok(self.circuit_control.close(scope.entry(), None, &scope.caller().actor).await?)
    }

    /// Closes the endpoint's circuit, makes its retries due now, and replays what failed or was
    /// dropped. The replay skips what is pending, so nothing goes twice, and it is safe to ask again.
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
        let selection = self.replay_service.select_replay(scope, replay).await?;
        if dry_run == Some(true) {
            return self.replay_service.count_replay(scope, &selection).await;
        }
        if let Some((circuit, _)) = self.profiles.circuit_of(&endpoint) {
            self.circuit_control
                .close(scope.entry(), Some(&circuit), &scope.caller().actor)
                .await?;
        }
        self.backlog_actions.retry(scope, BacklogRetry { endpoint_id, until: None }).await?;
        self.replay_service.create_replay(scope, &selection).await
    }
}
