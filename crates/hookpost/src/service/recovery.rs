//! One action that gets an endpoint everything that it missed in an outage, once.

use super::Service;
use super::access::{AppScope, Portal};
use super::backlog_actions::BacklogRetry;
use super::checks::require_active;
use super::input::Input;
use super::replays::{NewReplay, ReplayStart};
use crate::error::Result;
use hookpost_core::time::Timestamp;
use serde::Deserialize;
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recovery {
    /// Replays events created at this time or later. Pending retries are sent whatever their age.
    pub since: Timestamp,
    /// Replays events created before this time. By default, all that there are now.
    pub until: Option<Timestamp>,
    /// Only counts the deliveries that the replay would make, and changes nothing.
    pub dry_run: Option<bool>,
}

impl Input for Recovery {}

impl Service {
    /// Closes the endpoint's circuit, makes its retries due now, and replays what failed or was
    /// dropped. The replay skips what is pending, so nothing goes twice, and it is safe to ask again.
    pub async fn recover_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        Recovery { since, until, dry_run }: Recovery,
    ) -> Result<ReplayStart> {
        let endpoint = self.find_endpoint(scope, id).await?;
        require_active(&endpoint)?;
        let endpoint_id = Some(endpoint.id.clone());
        let replay =
            NewReplay { until, endpoint_id: endpoint_id.clone(), ..NewReplay::since(since) };
        let selection = self.select_replay(scope, replay).await?;
        if dry_run == Some(true) {
            return self.count_replay(scope, &selection).await;
        }
        if let Some((circuit, _)) = self.profiles.circuit_of(&endpoint) {
            self.close_circuits(scope, Some(&circuit)).await?;
        }
        self.retry_deliveries(scope, BacklogRetry { endpoint_id, until: None }).await?;
        self.create_replay(scope, &selection).await
    }
}
