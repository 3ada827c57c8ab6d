//! Describes each endpoint's backlog: how many deliveries are pending, since when, and why.

use crate::backlog_summaries::{BacklogSummaries, ScopeSummary};
use crate::error::Result;
use crate::input::{List, Paging};
use crate::log::ReadScope;
use crate::wait_reasons::{EndpointState, WaitCause, WaitReason};
use hookpost_core::ids::{AppId, Cursor, EndpointId, Label};
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_store::{EndpointStore, PendingGroup, PendingScope};
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// Any endpoint may have this many attempts in progress. If more deliveries than this are due, they
/// are reported as waiting for the receiver.
const MIN_CONCURRENCY: u64 = 8;

/// The pending deliveries of one endpoint.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    /// The app's id.
    pub app_id: AppId,
    /// The endpoint's id.
    pub endpoint_id: EndpointId,
    /// The URL that deliveries are sent to. In responses, a password in the URL is masked. `null`
    /// for a pull endpoint.
    #[schema(required)]
    pub callback_url: Option<String>,
    /// The number of pending deliveries.
    pub pending_count: u64,
    /// When the oldest pending delivery was created.
    pub oldest_at: Timestamp,
    /// Why the deliveries are waiting, with a count for each reason. Deliveries that are not
    /// counted here are being sent, or are about to be.
    pub holds: Vec<WaitingCount>,
    /// When the deliveries were counted. That is during the request, unless the tenant or app has
    /// over 10,000 pending deliveries. In that case it may be up to 30 seconds earlier.
    pub counted_at: Timestamp,
    /// The endpoint's description. It is not part of the JSON.
    #[serde(skip)]
    pub description: Option<Label>,
}

/// The number of deliveries that are waiting for one reason.
#[derive(Serialize, ToSchema)]
#[schema(as = HeldCount)]
pub struct WaitingCount {
    /// The reason. Its `until` is the earliest one among these deliveries.
    #[serde(flatten)]
    pub reason: WaitReason,
    /// The number of deliveries.
    pub count: u64,
}

/// Splits groups that are sorted by endpoint into one slice for each endpoint.
pub(crate) fn by_endpoint(groups: &[PendingGroup]) -> Vec<&[PendingGroup]> {
    groups.chunk_by(|a, b| a.endpoint == b.endpoint).collect()
}

pub(crate) fn pending_count(groups: &[PendingGroup]) -> u64 {
    groups.iter().map(|group| group.count).sum()
}

/// Describes the pending deliveries of each endpoint.
#[derive(Clone)]
pub struct Backlogs {
    pub(crate) endpoints: EndpointStore,
    pub(crate) summaries: BacklogSummaries,
    pub(crate) profiles: Profiles,
}

impl Backlogs {
    /// Counts very large backlogs in the background, so that they are quick to show. It never
    /// returns.
    pub async fn keep_counts_ready(self) {
        self.summaries.keep_ready().await;
    }

    /// Lists the backlogs of the endpoints that have pending deliveries.
    pub async fn list(&self, reader: ReadScope<'_>, paging: &Paging) -> Result<List<Backlog>> {
        let page = paging.request()?;
        let scope = PendingScope { log: reader.whole_log(), endpoint: None };
        let ScopeSummary { mut groups, counted_at } = self.summaries.get(scope).await?;
        groups.retain(|group| page.cursor.is_none_or(|cursor| group.endpoint.0 < cursor.0));
        let per_endpoint = by_endpoint(&groups);
        let (shown, rest) = per_endpoint.split_at(page.limit.min(per_endpoint.len()));
        let last = shown.last().filter(|_| !rest.is_empty());
        Ok(List {
            items: self.describe_backlogs(reader, shown, counted_at).await?,
            next_cursor: last.map(|groups| Cursor(groups[0].endpoint.0)),
        })
    }

    /// Describes each slice from [`by_endpoint`]. Deleted endpoints are left out.
    pub(crate) async fn describe_backlogs(
        &self,
        reader: ReadScope<'_>,
        per_endpoint: &[&[PendingGroup]],
        counted_at: Timestamp,
    ) -> Result<Vec<Backlog>> {
        let keys = per_endpoint.iter().map(|groups| groups[0].endpoint).collect();
        let endpoints = self.endpoints.get_live(keys).await?;
        let describe = |groups: &&[PendingGroup]| {
            let live = endpoints.get(&groups[0].endpoint)?;
            let mut holds = BTreeMap::<WaitCause, WaitingCount>::new();
            for group in *groups {
                let at_limit = WaitReason { cause: WaitCause::Receiver, until: None };
                let at_limit = (group.count > MIN_CONCURRENCY).then_some(at_limit);
                let Some(reason) = EndpointState::of(live, &self.profiles)
                    .wait_reason(group.position, counted_at)
                    .or(at_limit)
                else {
                    continue;
                };
                let sum = holds.entry(reason.cause).or_insert(WaitingCount { reason, count: 0 });
                sum.reason.until = sum.reason.until.min(reason.until);
                sum.count += group.count;
            }
            Some(Backlog {
                app_id: live.app_id.clone(),
                endpoint_id: live.endpoint.id.clone(),
                callback_url: reader.caller().shown_url(live.endpoint.settings.masked_url()),
                pending_count: pending_count(groups),
                oldest_at: groups.iter().map(|group| group.oldest_at).min()?,
                holds: holds.into_values().collect(),
                counted_at,
                description: live.endpoint.settings.description.clone(),
            })
        };
        Ok(per_endpoint.iter().filter_map(describe).collect())
    }
}
