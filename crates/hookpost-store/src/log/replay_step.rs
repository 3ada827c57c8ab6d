//! Walks the period of a bulk replay in steps, and decides what happens to each event for each
//! endpoint. A dry run and a replay take the same steps, so their counts agree.

use super::events::Event;
use super::{filters, payloads};
use crate::backend::{LogIndex, Session};
use crate::catalog::App;
use crate::catalog::endpoint_rows::EndpointReader;
use crate::error::Result;
use crate::scan::{LogScope, Scan};
use crate::sql::Sql;
use hookpost_core::allowed_types::AllowedTypes;
use hookpost_core::delivery::{DeliveryStatus, Reason};
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::{EndpointKey, EventKey};
use hookpost_core::replay::{Decision, LatestDelivery, ReplaySelection};
use hookpost_core::time::Timestamp;
use std::collections::HashMap;

/// Limits a step's number of events multiplied by its number of endpoints.
const PAIRS_PER_STEP: usize = 256;
const COUNTED_EVENTS_PER_STEP: usize = 16_384;
/// Limits the bodies that a step reads in order to evaluate filters.
const FILTERED_BYTES_PER_STEP: usize = 4 << 20;

writable_row! {
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Progress {
        /// The events up to and including this one have been handled.
        pub done: EventKey = "done_key",
        /// The last event of the period when the replay began. Later ones are ignored.
        pub last: EventKey = "last_key",
        /// The next event has been handled for the endpoints up to and including this one.
        pub done_endpoint: EndpointKey = "done_endpoint_key",
    }
}

row! {
    /// The events of a period that have been counted so far.
    #[derive(Clone, Copy, Default)]
    pub struct PeriodSize {
        pub event_count: u64 = "count(*)",
        first: Option<EventKey> = "min(key)",
        last: Option<EventKey> = "max(key)",
    }
}

impl PeriodSize {
    /// Returns the progress of a walk that has not begun.
    pub fn start(&self) -> Progress {
        Progress {
            done: EventKey(self.first.map_or(0, |first| first.0 - 1)),
            last: self.last.unwrap_or(EventKey(0)),
            done_endpoint: EndpointKey(0),
        }
    }
}

/// Some events with all endpoints, or one event with some of many endpoints.
pub struct Step {
    pub events: Vec<Event>,
    pub endpoints: Vec<Endpoint>,
    /// Each has the indexes of its event and of its endpoint.
    pub decisions: Vec<(usize, usize, Decision)>,
    /// How many deliveries of these events to these endpoints the decisions have seen.
    pub seen_deliveries: usize,
    /// The progress after this step.
    pub next: Progress,
    /// How many events it completes.
    pub scanned: usize,
    pub is_last: bool,
}

/// The events that a replay selects from one app's log.
pub struct Period<'a> {
    pub log_index: &'a dyn LogIndex,
    pub endpoints: &'a EndpointReader,
    pub app: &'a App,
    pub selection: &'a ReplaySelection,
}

impl Period<'_> {
    /// Adds the next events to `size`, and returns whether there may be more.
    pub async fn measure(&self, session: &mut Session, size: &mut PeriodSize) -> Result<bool> {
        let scan = Scan { above: size.last.map(|key| key.0), ..self.scan(COUNTED_EVENTS_PER_STEP) };
        let keys = self.log_index.select_keys(&scan);
        let more: PeriodSize =
            session.one(select!(PeriodSize, "FROM").subquery(keys).then(sql!("AS found"))).await?;
        *size = PeriodSize {
            event_count: size.event_count + more.event_count,
            first: size.first.or(more.first),
            last: more.last.or(size.last),
        };
        Ok(more.event_count == COUNTED_EVENTS_PER_STEP as u64)
    }

    /// Decides for the events and endpoints that follow `progress`. It writes nothing.
    pub async fn next_step(&self, session: &mut Session, progress: Progress) -> Result<Step> {
        let selection = self.selection;
        let covered = sql!("AND app_key = ? AND key > ?", self.app.key, progress.done_endpoint)
            .and("id = ?", selection.endpoint_id.as_ref())
            .then(sql!("ORDER BY key LIMIT ?", PAIRS_PER_STEP));
        let mut endpoints = self.endpoints.find(session, covered).await?;
        let continues_after = endpoints.get(PAIRS_PER_STEP - 1).map(|endpoint| endpoint.key);
        let is_split = continues_after.is_some() || progress.done_endpoint != EndpointKey(0);
        endpoints.retain(|endpoint| selection.covers(endpoint));

        let limit = if is_split { 1 } else { PAIRS_PER_STEP / endpoints.len().max(1) };
        let (above, below) = (Some(progress.done.0), Some(progress.last.0 + 1));
        let keys = self.log_index.select_keys(&Scan { above, below, ..self.scan(limit) });
        let select =
            Event::select_where(sql!("e.key IN").subquery(keys)).then(sql!("ORDER BY e.key"));
        let mut events: Vec<Event> = session.all(select).await?;
        let mut is_last = events.len() < limit;
        // Retention may have removed an event that was handled for only some of the endpoints.
        if progress.done_endpoint != EndpointKey(0)
            && events.first().is_some_and(|event| event.key.0 != progress.done.0 + 1)
        {
            let from_first_endpoint = Progress { done_endpoint: EndpointKey(0), ..progress };
            return Box::pin(self.next_step(session, from_first_endpoint)).await;
        }
        if endpoints.iter().any(|endpoint| endpoint.settings.controls.has_filter()) {
            let (found, mut bytes) = (events.len(), 0);
            events.retain(|event| {
                bytes += event.body_len;
                bytes - event.body_len < FILTERED_BYTES_PER_STEP
            });
            is_last &= events.len() == found;
        }

        let (latest, seen_deliveries) = latest_deliveries(session, &events, &endpoints).await?;
        let mut decisions = Vec::new();
        for (index, event) in events.iter().enumerate() {
            for (endpoint_index, endpoint) in endpoints.iter().enumerate() {
                let latest = latest.get(&(event.key, endpoint.key)).copied();
                let allowed = self.app.settings.allowed_event_types.as_ref();
                let mut decision = (selection.decide(event.replay_candidate(), endpoint, latest))
                    .filter(|_| {
                        AllowedTypes::reaches(allowed, &endpoint.settings, &event.event_type)
                    });
                if (decision, latest, event.drop_reason)
                    == (Some(Decision::Send), None, Some(Reason::Stale))
                    && is_stale_for(session, selection, event, endpoint).await?
                {
                    decision = Some(Decision::Filtered);
                }
                decisions.extend(decision.map(|decision| (index, endpoint_index, decision)));
            }
        }
        let (done, done_endpoint, scanned) = match (events.last(), continues_after) {
            (None, _) => (progress.done, EndpointKey(0), 0),
            (Some(event), None) => (event.key, EndpointKey(0), events.len()),
            (Some(event), Some(endpoint)) => (EventKey(event.key.0 - 1), endpoint, 0),
        };
        let next = Progress { done, done_endpoint, ..progress };
        let mut step =
            Step { events, endpoints, decisions, seen_deliveries, next, scanned, is_last };
        step.apply_filters(session).await?;
        Ok(step)
    }

    fn scan(&self, limit: usize) -> Scan {
        let (since, until) = (Some(self.selection.since), self.selection.until);
        let scope = LogScope { since, until, ..LogScope::of_app(self.app.tenant, self.app.key) };
        Scan::new("events", scope, limit)
    }
}

impl Step {
    /// Selects the number of deliveries of these events to these endpoints.
    pub fn count_deliveries(&self) -> Sql {
        sql!("SELECT count(*)").then(deliveries_of(&self.events, &self.endpoints))
    }

    /// Applies each endpoint's current filter, whatever it was when the event was published.
    async fn apply_filters(&mut self, session: &mut Session) -> Result<()> {
        let mut undecided: Vec<_> = (self.decisions.iter_mut())
            .filter(|(_, endpoint, decision)| {
                self.endpoints[*endpoint].settings.controls.has_filter()
                    && matches!(decision, Decision::Send | Decision::EndpointDisabled)
            })
            .collect();
        if undecided.is_empty() {
            return Ok(());
        }
        let checks: Vec<_> = (undecided.iter())
            .map(|(index, endpoint, _)| {
                (self.events[*index].key, self.endpoints[*endpoint].settings.controls.clone())
            })
            .collect();
        for ((.., decision), passes) in
            undecided.iter_mut().zip(filters::pass(session, checks).await?)
        {
            if !passes {
                *decision = Decision::Filtered;
            }
        }
        Ok(())
    }
}

/// Returns whether an event that was stale for other endpoints is stale for this one too. It is if
/// this endpoint has received the event that made it stale, or receives that from this replay. That
/// event is the last one of the same resource that was routed before it.
async fn is_stale_for(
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
    let found: Vec<Event> = session.all(Event::select_where(last_routed)).await?;
    let Some(newer) = found.first() else { return Ok(false) };
    let (latest, _) = latest_deliveries(session, &found, std::slice::from_ref(endpoint)).await?;
    if let Some(delivery) = latest.values().next()
        && delivery.reason != Some(Reason::Filtered)
    {
        return Ok(true);
    }
    if newer.created_at < selection.since
        || selection.decide(newer.replay_candidate(), endpoint, None).is_none()
    {
        return Ok(false);
    }
    let payload = payloads::read(session, &[newer.key]).await?.remove(&newer.key);
    Ok(payload.is_some_and(|payload| endpoint.settings.controls.passes_filter(&payload.body)))
}

row! {
    impl LatestDelivery {
        status: DeliveryStatus,
        reason: Option<Reason>,
        ended_at: Option<Timestamp>,
    }
}

row! {
    struct EarlierDelivery {
        event: EventKey = "event_key",
        endpoint: EndpointKey = "endpoint_key",
        state: LatestDelivery,
    }
}

/// Returns the `FROM` and `WHERE` clauses for the events' deliveries to the endpoints, which must be
/// in the order of their keys.
fn deliveries_of(events: &[Event], endpoints: &[Endpoint]) -> Sql {
    let [first, last] = [endpoints.first(), endpoints.last()].map(|end| end.map(|it| it.key));
    sql!("FROM deliveries WHERE endpoint_key BETWEEN ? AND ? AND event_key IN", first, last)
        .list(events.iter().map(|event| event.key))
}

/// Returns, for each event and endpoint, a delivery that is pending, or else the newest delivery.
/// It also returns the number of all their deliveries.
async fn latest_deliveries(
    session: &mut Session,
    events: &[Event],
    endpoints: &[Endpoint],
) -> Result<(HashMap<(EventKey, EndpointKey), LatestDelivery>, usize)> {
    let select = select!(EarlierDelivery, "")
        .then(deliveries_of(events, endpoints))
        // A later row replaces an earlier one in the map.
        .then(sql!("ORDER BY status = 'PENDING', key"));
    let rows: Vec<EarlierDelivery> = session.all(select).await?;
    let count = rows.len();
    Ok((rows.into_iter().map(|row| ((row.event, row.endpoint), row.state)).collect(), count))
}
