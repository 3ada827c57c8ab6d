//! Sends stored events again: a single event, or all those in a time range.

use crate::access::not_allowed;
use crate::access::{AppScope, Portal, Reader, guard_internal};
use crate::endpoints::{EndpointFinder, limit_event_types};
use crate::error::{Code, Error, Result};
use crate::input::{Input, List, Paging};
use crate::log::{Log, ReadScope, require_content};
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::endpoint::{Endpoint, TypePattern};
use hookpost_core::ids::{DeliveryKey, EndpointId, EventId, ReplayId};
use hookpost_core::replay::{ReplayCount, ReplaySelection, ReplayStatus, Skipped};
use hookpost_core::time::Timestamp;
use hookpost_engine::blocking::block_if_large;
use hookpost_engine::{Waker, clock, new_id};
use hookpost_store::ReplayStore;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use utoipa::ToSchema;

/// Where to send an event again.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct EventReplay {
    /// Only to this endpoint. The default is every active endpoint that currently matches the
    /// event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Leaves out each endpoint that has a delivery of the event with one of these statuses. With
    /// `PENDING` and `SUCCEEDED`, only the endpoints that missed the event get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip: Option<Vec<DeliveryStatus>>,
}

impl Input for EventReplay {}

/// The deliveries that were created by replaying an event.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    /// The event's id. Receivers use it to de-duplicate events.
    pub event_id: EventId,
    /// The number of deliveries that were created.
    pub delivery_count: usize,
    /// The ids of the new deliveries.
    pub delivery_ids: Vec<DeliveryKey>,
    /// The number of endpoints that match the event, and were left out because of `skip`.
    pub skipped_count: usize,
}

/// Selects the events for a bulk replay.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewReplay {
    /// Only events created at or after this time.
    pub since: Timestamp,
    /// Only events created before this time. The default is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// Only deliveries to this endpoint. The default is all of the app's endpoints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub endpoint_id: Option<EndpointId>,
    /// Only events of these types: names, and patterns such as `order.*`. The default is all types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event_types: Option<Vec<TypePattern>>,
    /// Whether events that were delivered successfully are also sent again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include_succeeded: Option<bool>,
    /// If `true`, also sends matching events that were never routed to the endpoint, for example
    /// because it is new. It requires `endpointId`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backfill: Option<bool>,
    /// The `asOf` value of a dry run, so that only what it counted is sent. The default is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Timestamp>,
    /// If `true`, only counts the deliveries that would be created, and changes nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<bool>,
}

impl NewReplay {
    pub(crate) fn since(since: Timestamp) -> Self {
        Self {
            since,
            until: None,
            endpoint_id: None,
            event_types: None,
            include_succeeded: None,
            backfill: None,
            as_of: None,
            dry_run: None,
        }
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

/// A bulk replay and its progress.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    /// The bulk replay's id.
    pub replay_id: ReplayId,
    /// Whether the replay is still running, or how it ended.
    pub status: ReplayStatus,
    /// The start of the time range.
    pub since: Timestamp,
    /// The end of the time range, exclusive. `null` if none was given.
    pub until: Option<Timestamp>,
    /// The endpoint that the replay is limited to, if any.
    pub endpoint_id: Option<EndpointId>,
    /// Event type names, and wildcard patterns such as `order.*`.
    pub event_types: Vec<TypePattern>,
    /// Whether events that were delivered successfully are also sent again.
    pub include_succeeded: bool,
    /// Whether it also sends matching events that were never routed to the endpoint.
    pub backfill: bool,
    /// The number of events in the time range.
    pub event_count: u64,
    /// The number of those events that have been examined so far.
    pub scanned_count: u64,
    /// The number of deliveries that have been created so far.
    pub replayed_count: u64,
    /// When it was created.
    pub created_at: Timestamp,
}

/// A bulk replay with the results of its deliveries. Only deliveries that are still in the log are
/// counted.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplayDetail {
    /// The replay.
    #[serde(flatten)]
    pub replay: Replay,
    /// The number of its deliveries that are still pending.
    pub pending_count: u64,
    /// The number of its deliveries that succeeded.
    pub succeeded_count: u64,
    /// The number of its deliveries that failed, and will not be retried.
    pub failed_count: u64,
    /// The number of its deliveries that were dropped, for example because they were cancelled or
    /// their endpoint was disabled.
    pub dropped_count: u64,
}

/// The result of a dry run.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ReplayCount)]
pub struct DryRun {
    /// The number of deliveries that would be created.
    pub count: u64,
    /// The number of deliveries that would be skipped, for each reason.
    pub skipped: Skipped,
    /// When the count was made. Pass it as a replay's `asOf` to leave out whatever has failed or
    /// arrived since.
    pub as_of: Timestamp,
}

/// The result of asking for a bulk replay.
pub enum ReplayStart {
    /// The replay is running in the background.
    Started(ReplayId),
    /// It was a dry run, and nothing was changed.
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

/// A customer neither sees nor stops a replay that includes types which they are not allowed.
fn is_shown(scope: &AppScope<Reader>, replay: &hookpost_store::Replay) -> bool {
    let types = &replay.selection.event_types;
    scope.allowed_types().is_none_or(|allowed| types.iter().all(|it| allowed.covers(it)))
}

/// Sends stored events again.
#[derive(Clone)]
pub struct Replays {
    pub(crate) replays: ReplayStore,
    pub(crate) max_running: usize,
    pub(crate) waker: Waker,
    pub(crate) finder: EndpointFinder,
    pub(crate) log: Log,
}

impl Replays {
    /// Creates a new delivery of one event for each endpoint that matches it. A test event matches
    /// only the endpoint that it was sent to.
    pub async fn replay_event(
        &self,
        scope: &AppScope<Portal>,
        id: &str,
        replay: EventReplay,
    ) -> Result<Replayed> {
        let event = self.log.find_event(&scope.reader(), id).await?;
        require_content(&event)?;
        let body = self.log.event_body(&scope.reader(), id).await?;
        let allowed = scope.app().settings.allowed_event_types.as_ref();
        let is_open_to = |endpoint: &&Endpoint| {
            endpoint.settings.is_active()
                && scope.shows(endpoint)
                && AllowedTypes::reaches(allowed, &endpoint.settings, &event.event_type)
        };
        let matches = |endpoint: &&Endpoint| {
            let settings = &endpoint.settings;
            let is_match = match event.only_endpoint {
                Some(tested) => endpoint.key == tested,
                None => {
                    settings.subscribes_to(event.topic())
                        && block_if_large(body.len(), || settings.controls.passes_filter(&body))
                }
            };
            is_match && is_open_to(endpoint)
        };
        let chosen = self.finder.active(scope, replay.endpoint_id.as_ref()).await?;
        let mut endpoints: Vec<&Endpoint> = match &chosen {
            Some(endpoint) if !matches(&endpoint) => {
                let message = format!(
                    "the endpoint doesn't subscribe to {}, its sources, channels or filter don't match this event, or the event was a test for another endpoint",
                    event.event_type
                );
                return Err(Code::EventNotMatched.error(message).at("endpointId"));
            }
            Some(endpoint) => vec![endpoint],
            None if event.only_endpoint.is_some() => {
                scope.endpoints().iter().filter(matches).collect()
            }
            None => {
                let matching = scope.endpoints().matching(event.topic(), &body);
                matching.into_iter().filter(is_open_to).collect()
            }
        };
        if event.only_endpoint.is_some() {
            endpoints.iter().try_for_each(|endpoint| guard_internal(scope, endpoint))?;
        }
        let matching_count = endpoints.len();
        if let Some(skip) = replay.skip {
            let outcomes = self.log.deliveries.outcomes(event.key).await?.into_iter();
            let skipped = outcomes.filter(|it| skip.contains(&it.status)).map(|it| it.endpoint);
            let skipped = HashSet::<_>::from_iter(skipped);
            endpoints.retain(|endpoint| !skipped.contains(&endpoint.key));
        }
        let (by, skipped_count) = (scope.caller().author(), matching_count - endpoints.len());
        let delivery_ids = self.replays.replay_event(scope.app(), &event, &endpoints, &by).await?;
        self.waker.deliveries_changed(endpoints.iter().map(|endpoint| endpoint.lane()));
        Ok(Replayed {
            event_id: event.id,
            delivery_count: delivery_ids.len(),
            delivery_ids,
            skipped_count,
        })
    }

    /// Starts a bulk replay, or only counts its deliveries if it is a dry run.
    pub async fn start(&self, scope: &AppScope<Portal>, new: NewReplay) -> Result<ReplayStart> {
        let is_dry_run = new.dry_run == Some(true);
        let selection = self.select_replay(scope, new).await?;
        if is_dry_run {
            self.count_replay(scope, &selection).await
        } else {
            self.check_limit(scope).await?;
            self.create_replay(scope, &selection).await
        }
    }

    /// Validates a request, and fills in its defaults.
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
                "needs an endpointId; name the endpoint to backfill",
            ));
        }
        let mut event_types = new.event_types.unwrap_or_else(|| vec![TypePattern::All]);
        if let Some(allowed) = scope.allowed_types() {
            if let Some(other) = event_types.iter().find(|it| !allowed.overlaps(it)) {
                return Err(not_allowed("eventTypes", other));
            }
            event_types = allowed.narrow(&event_types);
        }
        let endpoint = self.finder.active(scope, new.endpoint_id.as_ref()).await?;
        Ok(ReplaySelection {
            since: new.since,
            until: new.until,
            endpoint_id: endpoint.map(|endpoint| endpoint.id),
            event_types,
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
        if !self
            .replays
            .create(scope.app(), &id, selection, self.max_running, &scope.caller().author())
            .await?
        {
            return Err(self.too_many_replays());
        }
        self.waker.bulk_work_added().await;
        Ok(ReplayStart::Started(id))
    }

    /// Rejects a replay that the limit would not allow, before any work is done for it.
    pub(crate) async fn check_limit(&self, scope: &AppScope<Portal>) -> Result<()> {
        let has_room = self.replays.count_running(scope.app()).await? < self.max_running;
        if has_room { Ok(()) } else { Err(self.too_many_replays()) }
    }

    fn too_many_replays(&self) -> Error {
        Code::TooManyReplays.error(format!(
            "an app may have at most {} running replays; wait for one to finish, stop one, or raise --max-running-replays",
            self.max_running
        ))
    }

    /// Lists the app's bulk replays, newest first.
    pub async fn list(&self, scope: &AppScope<Reader>, paging: &Paging) -> Result<List<Replay>> {
        let mut page =
            self.replays.list(ReadScope::App(scope).whole_log(), paging.request()?).await?;
        page.items.retain(|replay| is_shown(scope, replay));
        Ok(page.into())
    }

    /// Returns a bulk replay with the results of its deliveries.
    pub async fn get(&self, scope: &AppScope<Reader>, id: &str) -> Result<ReplayDetail> {
        let replay = self.find_replay(scope, id).await?;
        let results = self.replays.results(&replay).await?;
        Ok(ReplayDetail {
            replay: replay.into(),
            pending_count: results.pending,
            succeeded_count: results.succeeded,
            failed_count: results.failed,
            dropped_count: results.dropped,
        })
    }

    /// Stops a bulk replay. The deliveries that it has already created are still sent.
    pub async fn stop(&self, scope: &AppScope<Portal>, id: &str) -> Result<()> {
        Ok(self
            .replays
            .stop(&self.find_replay(&scope.reader(), id).await?, &scope.caller().author())
            .await?)
    }

    async fn find_replay(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
    ) -> Result<hookpost_store::Replay> {
        let not_found = || Code::NoReplay.error(format!("this app has no replay {id:.128}"));
        self.replays
            .get(ReadScope::App(scope).whole_log(), &id.parse().map_err(|_| not_found())?)
            .await?
            .filter(|replay| is_shown(scope, replay))
            .ok_or_else(not_found)
    }
}
