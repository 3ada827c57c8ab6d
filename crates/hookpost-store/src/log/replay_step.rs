//! Walks the period of a bulk replay, and decides what becomes of each event for each endpoint.
//! A dry run and a replay take the same steps, so they agree.

use super::scan::Scan;
use crate::sql::Session;
use crate::{App, Event, LogScope, Result};
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{EndpointKey, EventKey};
use hookpost_core::replay::{Decision, LatestDelivery, ReplaySelection};
use std::collections::HashMap;

/// Bounds a step's events times its endpoints.
const PAIRS_A_STEP: usize = 128;
/// Bounds the bodies that a step reads for filters.
const FILTERED_BYTES_A_STEP: usize = 4 << 20;

/// It has dealt with the events up to `done`, and stops at `last`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub done: EventKey,
    pub last: EventKey,
}

pub struct Step<'a> {
    pub events: Vec<Event>,
    /// Each with the place of its event in `events`.
    pub decisions: Vec<(usize, &'a Endpoint, Decision)>,
    pub is_last: bool,
}

fn period(app: &App, selection: &ReplaySelection, limit: usize) -> Scan {
    let (since, until) = (Some(selection.since), selection.until);
    Scan::new("events", LogScope { since, until, ..LogScope::of_app(app.tenant, app.key) }, limit)
}

fn has_filter(endpoint: &Endpoint) -> bool {
    endpoint.settings.controls.filter.is_some()
}

impl crate::Shared {
    /// How many events the period has now, and the progress of a walk that has not begun.
    pub(super) async fn measure_period(
        &self,
        app: &App,
        selection: &ReplaySelection,
    ) -> Result<(u64, Progress)> {
        let keys = self.scanned_keys(&period(app, selection, i64::MAX as usize), None);
        let select = sql!("SELECT count(*), coalesce(max(key), 0) FROM")
            .subquery(keys)
            .then(sql!("AS found"));
        let mut session = self.backend.read().await?;
        let found = session.first(select, |row| Ok((row.take()?, row.take()?))).await?;
        let (count, last) = found.unwrap_or((0, EventKey(0)));
        Ok((count, Progress { done: EventKey(0), last }))
    }

    /// `endpoints` are all of the app's.
    pub(super) async fn next_step<'a>(
        &self,
        session: &mut Session,
        app: &App,
        endpoints: &'a [Endpoint],
        selection: &ReplaySelection,
        progress: Progress,
    ) -> Result<Step<'a>> {
        let endpoints: Vec<_> = endpoints.iter().filter(|one| selection.covers(one)).collect();
        let limit = PAIRS_A_STEP.div_ceil(endpoints.len().max(1));
        let (above, below) = (Some(progress.done.0), Some(progress.last.0 + 1));
        let keys = self.scanned_keys(&Scan { above, below, ..period(app, selection, limit) }, None);
        let select =
            Event::select().then(sql!("e.key IN")).subquery(keys).then(sql!("ORDER BY e.key"));
        let mut events = session.all(select, Event::read).await?;
        let mut is_last = events.len() < limit;
        if endpoints.iter().copied().any(has_filter) {
            let (found, mut bytes) = (events.len(), 0);
            events.retain(|event| {
                bytes += event.body_len;
                bytes - event.body_len < FILTERED_BYTES_A_STEP
            });
            is_last &= events.len() == found;
        }

        let latest = latest_deliveries(session, &events, &endpoints).await?;
        let mut decisions = Vec::new();
        for (place, event) in events.iter().enumerate() {
            for &endpoint in &endpoints {
                let latest = latest.get(&(event.key, endpoint.key)).copied();
                let mut decision = selection.decide(event.candidate(), endpoint, latest);
                if (decision, latest, event.drop_reason)
                    == (Some(Decision::Send), None, Some(Reason::Stale))
                    && gets_the_newer_one(session, selection, event, endpoint).await?
                {
                    decision = Some(Decision::Filtered);
                }
                decisions.extend(decision.map(|decision| (place, endpoint, decision)));
            }
        }
        let mut step = Step { events, decisions, is_last };
        step.apply_filters(session).await?;
        Ok(step)
    }
}

impl Step<'_> {
    /// Today's filter counts, whatever the filter was when the event was published.
    async fn apply_filters(&mut self, session: &mut Session) -> Result<()> {
        let mut undecided: Vec<_> = (self.decisions.iter_mut())
            .filter(|(_, endpoint, decision)| {
                has_filter(endpoint)
                    && matches!(decision, Decision::Send | Decision::EndpointDisabled)
            })
            .collect();
        if undecided.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = undecided.iter().map(|(place, ..)| self.events[*place].key).collect();
        let payloads = crate::Shared::payloads_in(session, &keys).await?;
        for ((_, endpoint, decision), key) in undecided.iter_mut().zip(&keys) {
            let controls = &endpoint.settings.controls;
            if !payloads.get(key).is_some_and(|payload| controls.passes_filter(&payload.body)) {
                *decision = Decision::Filtered;
            }
        }
        Ok(())
    }
}

/// An event that was stale for other endpoints is stale for this one only if this one has had, or
/// gets from this replay, the last event of its resource that was routed before it.
async fn gets_the_newer_one(
    session: &mut Session,
    selection: &ReplaySelection,
    stale: &Event,
    endpoint: &Endpoint,
) -> Result<bool> {
    let last_routed = sql!(
        "e.key = (SELECT key FROM events
             WHERE always_ordered = 1 AND source_key = (SELECT source_key FROM events WHERE key = ?)
                 AND resource_id = ? AND key < ? AND coalesce(drop_reason, '') <> 'STALE'
             ORDER BY key DESC LIMIT 1)",
        stale.key,
        stale.resource_id,
        stale.key
    );
    let found = session.all(Event::select().then(last_routed), Event::read).await?;
    let Some(newer) = found.first() else { return Ok(false) };
    if let Some(had) = latest_deliveries(session, &found, &[endpoint]).await?.values().next()
        && had.reason != Some(Reason::Filtered)
    {
        return Ok(true);
    }
    if newer.created_at < selection.since
        || selection.decide(newer.candidate(), endpoint, None).is_none()
    {
        return Ok(false);
    }
    let payload = crate::Shared::payloads_in(session, &[newer.key]).await?.remove(&newer.key);
    Ok(payload.is_some_and(|payload| endpoint.settings.controls.passes_filter(&payload.body)))
}

async fn latest_deliveries(
    session: &mut Session,
    events: &[Event],
    endpoints: &[&Endpoint],
) -> Result<HashMap<(EventKey, EndpointKey), LatestDelivery>> {
    let only = if let [only] = endpoints { Some(only.key) } else { None };
    let select = sql!("SELECT event_key, endpoint_key, status, reason, ended_at FROM deliveries")
        .then(sql!("WHERE event_key IN"))
        .list(events.iter().map(|event| event.key))
        .and("endpoint_key = ?", only)
        // The last of each pair is kept: one that is pending, or else the newest.
        .then(sql!("ORDER BY status = 'PENDING', key"));
    let deliveries = session.all(select, |row| {
        let pair = (row.take()?, row.take()?);
        Ok((
            pair,
            LatestDelivery { status: row.take()?, reason: row.take()?, ended_at: row.take()? },
        ))
    });
    Ok(deliveries.await?.into_iter().collect())
}
