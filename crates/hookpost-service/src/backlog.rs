//! For each endpoint: how much is pending, since when, and what holds it.

use crate::error::Result;
use crate::input::{List, Paging};
use crate::log::ReadScope;
use crate::wait_reasons::{Held, Hold, Lane};
use hookpost_core::ids::{AppId, Cursor, EndpointId};
use hookpost_core::profile::Profiles;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_store::EndpointStore;
use hookpost_store::PendingGroup;
use serde::Serialize;
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// Any endpoint may have this many in flight. More that are due are taking turns.
const FEWEST_AT_ONCE: u64 = 8;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    pub app_id: AppId,
    pub endpoint_id: EndpointId,
    pub callback_url: String,
    pub pending_count: u64,
    /// When the oldest of them was created.
    pub oldest_at: Timestamp,
    /// Those that none of these holds are in flight, or about to be.
    pub holds: Vec<HeldCount>,
}

#[derive(Serialize, ToSchema)]
pub struct HeldCount {
    /// `until` is that of the first to be let go.
    #[serde(flatten)]
    pub held: Held,
    pub count: u64,
}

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
    pub(crate) backlog: hookpost_store::Backlog,
    pub(crate) profiles: Profiles,
}

impl Backlogs {
    /// Only endpoints that have something pending.
    pub async fn list(&self, reader: ReadScope<'_>, paging: &Paging) -> Result<List<Backlog>> {
        let (page, now) = (paging.request()?, clock::now());
        let mut groups = self.backlog.groups(reader.whole_log(), now).await?;
        groups.retain(|group| page.cursor.is_none_or(|cursor| group.endpoint.0 < cursor.0));
        let lanes = by_endpoint(&groups);
        let (shown, rest) = lanes.split_at(page.limit.min(lanes.len()));
        let last = shown.last().filter(|_| !rest.is_empty());
        Ok(List {
            items: self.describe_backlogs(shown, now).await?,
            next_cursor: last.map(|groups| Cursor(groups[0].endpoint.0)),
        })
    }

    pub(crate) async fn describe_backlogs(
        &self,
        lanes: &[&[PendingGroup]],
        now: Timestamp,
    ) -> Result<Vec<Backlog>> {
        let keys = lanes.iter().map(|groups| groups[0].endpoint).collect();
        let endpoints = self.endpoints.get_live(keys).await?;
        let describe = |groups: &&[PendingGroup]| {
            let live = endpoints.get(&groups[0].endpoint)?;
            let mut holds = BTreeMap::<Hold, HeldCount>::new();
            for group in *groups {
                let crowded = Held { cause: Hold::Concurrency, until: None };
                let crowded = (group.count > FEWEST_AT_ONCE).then_some(crowded);
                let Some(held) =
                    Lane::of(live, &self.profiles).hold(group.position, now).or(crowded)
                else {
                    continue;
                };
                let sum = holds.entry(held.cause).or_insert(HeldCount { held, count: 0 });
                sum.held.until = sum.held.until.min(held.until);
                sum.count += group.count;
            }
            Some(Backlog {
                app_id: live.app_id.clone(),
                endpoint_id: live.endpoint.id.clone(),
                callback_url: live.endpoint.settings.url.masked(),
                pending_count: pending_count(groups),
                oldest_at: groups.iter().map(|group| group.oldest_at).min()?,
                holds: holds.into_values().collect(),
            })
        };
        Ok(lanes.iter().filter_map(describe).collect())
    }
}
