//! Sending stored events again: one, or all of a period.

use crate::access::guard_internal;
use crate::access::{AppScope, Portal};
use crate::endpoints::EndpointFinder;
use crate::endpoints::limit_event_types;
use crate::error::{Code, Error, Result};
use crate::input::{Input, List, Paging};
use crate::log::Log;
use crate::log::ReadScope;
use hookpost_core::endpoint::{Endpoint, TypePattern};
use hookpost_core::ids::{DeliveryKey, EndpointId, EventId, ReplayId};
use hookpost_core::replay::{ReplayCount, ReplaySelection, ReplayStatus, Skipped};
use hookpost_core::time::Timestamp;
use hookpost_engine::Waker;
use hookpost_engine::blocking::block_if_large;
use hookpost_engine::clock;
use hookpost_engine::new_id;
use hookpost_store::ReplayStore;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventReplay {
    /// By default, every endpoint that wants the event today.
    #[serde(skip_serializing_if = "Option::is_none")]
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

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewReplay {
    /// Events created at this time or later.
    pub since: Timestamp,
    /// Events created before this time. By default, all that there are now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_types: Option<Vec<TypePattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_succeeded: Option<bool>,
    /// Also sends the events that the endpoint wants and has no delivery of. It needs `endpointId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<bool>,
    /// A dry run's `asOf`, so that only what it counted is sent. Now by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// Only counts the deliveries that it would make.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
}

impl NewReplay {
    pub(crate) fn since(since: Timestamp) -> Self {
        let (until, endpoint_id, event_types, include_succeeded, backfill, as_of, dry_run) =
            Default::default();
        Self { since, until, endpoint_id, event_types, include_succeeded, backfill, as_of, dry_run }
    }
}

impl Input for NewReplay {
    const READ_ONLY: &[&str] = &[
        "replayId",
        "status",
        "eventCount",
        "scannedCount",
        "replayedCount",
        "createdAt",
        "pendingCount",
        "succeededCount",
        "failedCount",
        "droppedCount",
    ];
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
    /// Whether it also sends the events that the endpoint has no delivery of.
    pub backfill: bool,
    /// The events of the period.
    pub event_count: u64,
    /// How many of them it has looked at.
    pub scanned_count: u64,
    /// The deliveries that it has made.
    pub replayed_count: u64,
    pub created_at: Timestamp,
}

/// The counts are of the replay's own deliveries, as far as the log still has them.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplayDetail {
    #[serde(flatten)]
    pub replay: Replay,
    /// How many of its deliveries have not ended.
    pub pending_count: u64,
    /// How many of its deliveries have succeeded.
    pub succeeded_count: u64,
    /// How many of its deliveries have failed for good.
    pub failed_count: u64,
    /// How many of its deliveries were cancelled, or dropped for their endpoint's sake.
    pub dropped_count: u64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ReplayCount)]
pub struct DryRun {
    /// How many deliveries it would make.
    pub count: u64,
    /// What it would leave out.
    pub skipped: Skipped,
    /// When it counted. A replay with this `asOf` leaves out what has failed or arrived since.
    pub as_of: Timestamp,
}

pub enum ReplayStart {
    Started(ReplayId),
    Counted(DryRun),
}

impl From<hookpost_store::Replay> for Replay {
    fn from(replay: hookpost_store::Replay) -> Self {
        let ReplaySelection {
            since,
            until,
            endpoint_id,
            event_types,
            include_succeeded,
            backfill,
            ..
        } = replay.selection;
        Self {
            replay_id: replay.id,
            status: replay.status,
            since,
            until,
            endpoint_id,
            event_types,
            include_succeeded,
            backfill,
            event_count: replay.event_count,
            scanned_count: replay.scanned_count,
            replayed_count: replay.replayed_count,
            created_at: replay.created_at,
        }
    }
}

/// Sends stored events again.
#[derive(Clone)]
pub struct Replays {
    pub(crate) replays: ReplayStore,
    pub(crate) waker: Waker,
    pub(crate) finder: EndpointFinder,
    pub(crate) log: Log,
}

impl Replays {
    pub async fn replay_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        replay: EventReplay,
    ) -> Result<Replayed> {
        let event = self.log.find_event(scope, id).await?;
        let body = self.log.event_body(scope, id).await?;
        let admits = |endpoint: &Endpoint| {
            block_if_large(body.len(), || endpoint.settings.controls.passes_filter(&body))
        };
        let wants = |endpoint: &&Endpoint| {
            let is_meant = match event.only_endpoint {
                Some(tested) => endpoint.key == tested,
                None => endpoint.settings.subscribes_to(&event.event_type) && admits(endpoint),
            };
            is_meant && endpoint.settings.is_active() && scope.shows(endpoint)
        };
        let chosen = self.finder.active(scope, replay.endpoint_id.as_ref()).await?;
        let endpoints: Vec<&Endpoint> = match &chosen {
            Some(endpoint) if !wants(&endpoint) => {
                let message = format!(
                    "the endpoint doesn't want {}, its filter refuses this event, or the event was a test of another one",
                    event.event_type
                );
                return Err(Code::EventNotMatched.error(message).at("endpointId"));
            }
            Some(endpoint) => vec![endpoint],
            None => scope.endpoints().iter().filter(wants).collect(),
        };
        if event.only_endpoint.is_some() {
            endpoints.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        }
        let now = clock::now();
        let delivery_ids = self.replays.replay_event(scope.app(), &event, &endpoints, now).await?;
        self.waker.deliveries_changed(endpoints.iter().map(|endpoint| endpoint.lane()));
        Ok(Replayed { event_id: event.id, delivery_count: delivery_ids.len(), delivery_ids })
    }

    pub async fn start(&self, scope: &AppScope<Portal>, new: NewReplay) -> Result<ReplayStart> {
        let is_dry_run = new.dry_run == Some(true);
        let selection = self.select_replay(scope, new).await?;
        if is_dry_run {
            self.count_replay(scope, &selection).await
        } else {
            self.create_replay(scope, &selection).await
        }
    }

    pub(crate) async fn select_replay(
        &self,
        scope: &AppScope<Portal>,
        new: NewReplay,
    ) -> Result<ReplaySelection> {
        if new.until.is_some_and(|until| until < new.since) {
            return Err(Error::invalid("until", "must not be before since"));
        }
        if new.event_types.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid(
                "eventTypes",
                "must not be empty; leave it out to replay all types",
            ));
        }
        limit_event_types(new.event_types.as_deref())?;
        let (backfill, now) = (new.backfill == Some(true), clock::now());
        if backfill && new.endpoint_id.is_none() {
            return Err(Error::invalid(
                "backfill",
                "needs an endpointId; name the endpoint to fill",
            ));
        }
        self.finder.active(scope, new.endpoint_id.as_ref()).await?;
        Ok(ReplaySelection {
            since: new.since,
            until: new.until,
            endpoint_id: new.endpoint_id,
            event_types: new.event_types.unwrap_or_else(|| vec![TypePattern::All]),
            include_succeeded: new.include_succeeded.unwrap_or(false),
            backfill,
            hides_internal: scope.hides_internal(),
            as_of: new.as_of.map_or(now, |as_of| as_of.min(now)),
        })
    }

    pub(crate) async fn count_replay(
        &self,
        scope: &AppScope<Portal>,
        selection: &ReplaySelection,
    ) -> Result<ReplayStart> {
        let ReplayCount { count, skipped } = self.replays.dry_run(scope.app(), selection).await?;
        Ok(ReplayStart::Counted(DryRun { count, skipped, as_of: selection.as_of }))
    }

    pub(crate) async fn create_replay(
        &self,
        scope: &AppScope<Portal>,
        selection: &ReplaySelection,
    ) -> Result<ReplayStart> {
        let id = new_id("rpl");
        self.replays.create(scope.app(), &id, selection, clock::now()).await?;
        self.waker.bulk_work_added().await;
        Ok(ReplayStart::Started(id))
    }

    pub async fn list(&self, scope: &AppScope<Portal>, paging: &Paging) -> Result<List<Replay>> {
        Ok(self.replays.list(ReadScope::App(scope).whole_log(), paging.request()?).await?.into())
    }

    pub async fn get(&self, scope: &AppScope<Portal>, id: &str) -> Result<ReplayDetail> {
        let replay = self.find_replay(scope, id).await?;
        let results = self.replays.results(replay.key).await?;
        Ok(ReplayDetail {
            replay: replay.into(),
            pending_count: results.pending,
            succeeded_count: results.succeeded,
            failed_count: results.failed,
            dropped_count: results.dropped,
        })
    }

    /// The deliveries that it has made so far are still sent.
    pub async fn stop(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        Ok(self.replays.stop(self.find_replay(scope, id).await?.key).await?)
    }

    async fn find_replay(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
    ) -> Result<hookpost_store::Replay> {
        let absent = || Code::NoReplay.error(format!("this app has no replay {id:.128}"));
        self.replays
            .get(ReadScope::App(scope).whole_log(), &id.parse().map_err(|_| absent())?)
            .await?
            .ok_or_else(absent)
    }
}
