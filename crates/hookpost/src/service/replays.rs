//! Sending stored events again: one, or all of a period.

use super::access::{AppScope, Portal};
use super::checks::require_active;
use super::endpoint_rules::guard_internal;
use super::input::{Input, List, Paging};
use super::{Service, new_id};
use crate::clock;
use crate::error::{Code, Error, Result};
use crate::routing::reading;
use hookpost_core::endpoint::{Endpoint, TypePattern};
use hookpost_core::ids::{DeliveryKey, EndpointId, EventId, ReplayId};
use hookpost_core::replay::{ReplaySelection, ReplayStatus};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventReplay {
    /// By default, every endpoint that wants the event today.
    pub endpoint_id: Option<EndpointId>,
}

impl Input for EventReplay {}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub event_id: EventId,
    pub delivery_count: usize,
    pub delivery_ids: Vec<DeliveryKey>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewReplay {
    /// Events created at this time or later.
    pub since: Timestamp,
    /// Events created before this time. By default, all that there are now.
    pub until: Option<Timestamp>,
    pub endpoint_id: Option<EndpointId>,
    pub event_types: Option<Vec<TypePattern>>,
    pub include_succeeded: Option<bool>,
    /// Only counts the deliveries that it would make.
    pub dry_run: Option<bool>,
}

impl Input for NewReplay {
    const READ_ONLY: &[&str] =
        &["replayId", "status", "eventCount", "scannedCount", "replayedCount", "createdAt"];
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub replay_id: ReplayId,
    pub status: ReplayStatus,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub endpoint_id: Option<EndpointId>,
    pub event_types: Vec<TypePattern>,
    pub include_succeeded: bool,
    /// The events of the period.
    pub event_count: u64,
    /// How many of them it has looked at.
    pub scanned_count: u64,
    /// The deliveries that it has made.
    pub replayed_count: u64,
    pub created_at: Timestamp,
}

pub enum ReplayStart {
    Started(ReplayId),
    Counted(u64),
}

impl From<hookpost_store::Replay> for Replay {
    fn from(replay: hookpost_store::Replay) -> Self {
        let ReplaySelection { since, until, endpoint_id, event_types, include_succeeded, asked_at } =
            replay.selection;
        Self {
            replay_id: replay.id,
            status: replay.status,
            since,
            until,
            endpoint_id,
            event_types,
            include_succeeded,
            event_count: replay.event_count,
            scanned_count: replay.scanned_count,
            replayed_count: replay.replayed_count,
            created_at: asked_at,
        }
    }
}

impl Service {
    pub async fn replay_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        replay: EventReplay,
    ) -> Result<Replayed> {
        let event = self.find_event(scope, id).await?;
        let body = self.event_body(scope, id).await?;
        let admits =
            |endpoint: &Endpoint| reading(body.len(), || endpoint.settings.controls.admits(&body));
        let wants = |endpoint: &&Endpoint| match event.only_endpoint {
            Some(tested) => endpoint.key == tested && require_active(endpoint).is_ok(),
            None => endpoint.settings.wants(&event.event_type) && admits(endpoint),
        };
        let chosen = self.chosen_endpoint(scope, replay.endpoint_id.as_ref()).await?;
        let endpoints: Vec<&Endpoint> = match &chosen {
            Some(endpoint) if !wants(&endpoint) => {
                let message = format!(
                    "the endpoint doesn't want {}, its filter refuses this event, or the event was a test of another one",
                    event.event_type
                );
                return Err(Code::TypeNotWanted.because(message).at("endpointId"));
            }
            Some(endpoint) => vec![endpoint],
            None => scope.endpoints().iter().filter(wants).collect(),
        };
        if event.only_endpoint.is_some() {
            endpoints.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        }
        let now = clock::now();
        let delivery_ids = self.store.replay_event(scope.app(), &event, &endpoints, now).await?;
        self.dispatcher.wake_anywhere(endpoints.iter().map(|endpoint| (endpoint.lane(), now)));
        self.scheduled.notify_one();
        Ok(Replayed { event_id: event.id, delivery_count: delivery_ids.len(), delivery_ids })
    }

    pub async fn start_replay(
        &self,
        scope: &AppScope<Portal>,
        new: NewReplay,
    ) -> Result<ReplayStart> {
        if new.until.is_some_and(|until| until < new.since) {
            return Err(Error::invalid("until", "must not be before since"));
        }
        if new.event_types.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid(
                "eventTypes",
                "must not be empty; leave it out to replay all types",
            ));
        }
        self.chosen_endpoint(scope, new.endpoint_id.as_ref()).await?;
        let selection = ReplaySelection {
            since: new.since,
            until: new.until,
            endpoint_id: new.endpoint_id,
            event_types: new.event_types.unwrap_or_else(|| vec![TypePattern::All]),
            include_succeeded: new.include_succeeded.unwrap_or(false),
            asked_at: clock::now(),
        };
        if new.dry_run == Some(true) {
            return Ok(ReplayStart::Counted(
                self.store.count_replay(scope.app(), &selection).await?,
            ));
        }
        let id = new_id("rpl");
        self.store.create_replay(scope.app(), &id, &selection).await?;
        self.start_jobs().await;
        Ok(ReplayStart::Started(id))
    }

    pub async fn replays(&self, scope: &AppScope<Portal>, paging: &Paging) -> Result<List<Replay>> {
        Ok(self.store.replays(scope.app().key, paging.request()?).await?.into())
    }

    pub async fn replay(&self, scope: &AppScope<Portal>, id: &str) -> Result<Replay> {
        self.find_replay(scope, id).await.map(Replay::from)
    }

    /// The deliveries that it has made so far are still sent.
    pub async fn stop_replay(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        Ok(self.store.stop_replay(self.find_replay(scope, id).await?.key).await?)
    }

    async fn find_replay(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<hookpost_store::Replay> {
        let absent = || Code::NoReplay.because(format!("this app has no replay {id:.128}"));
        self.store
            .replay(scope.app().key, &id.parse().map_err(|_| absent())?)
            .await?
            .ok_or_else(absent)
    }

    async fn chosen_endpoint(
        &self,
        scope: &AppScope<Portal>,
        id: Option<&EndpointId>,
    ) -> Result<Option<Endpoint>> {
        let Some(id) = id else { return Ok(None) };
        let found = self.find_endpoint(scope, id.as_str()).await;
        found
            .and_then(|endpoint| require_active(&endpoint).map(|()| Some(endpoint)))
            .map_err(|e| e.at("endpointId"))
    }
}
