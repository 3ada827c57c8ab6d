//! Lists and finds events and deliveries.

use super::queries::{CurlQuery, DeliveryQuery, EventQuery};
use super::replayed::{mark_deliveries, mark_events};
use super::scope::{Period, ReadScope};
use super::views::{Curl, Delivery, DeliveryDetail, EventDetail, EventList, SearchProgress};
use crate::access::{AppScope, Reader};
use crate::endpoints::is_out_of_reach;
use crate::error::{Code, Error, Result};
use crate::input::{List, Paging};
use crate::wait_reasons::{EndpointState, NextAttempt};
use bytes::Bytes;
use hookpost_core::curl;
use hookpost_core::ids::{EndpointId, SourceId};
use hookpost_core::profile::Profiles;
use hookpost_core::secret::MASK;
use hookpost_core::text_search::TextSearch;
use hookpost_engine::clock;
use hookpost_store::{
    BodySearch, DeliveryFilter, DeliveryHistory, DeliveryLog, EndpointStore, EventFilter, EventLog,
    LabelFilter, PageRequest, References, Search,
};
use std::slice;

const MAX_TEXT_LEN: usize = 1024;

fn is_shown(scope: &AppScope<Reader>, DeliveryHistory { delivery, .. }: &DeliveryHistory) -> bool {
    !(delivery.endpoint_is_internal && scope.hides_internal()) && scope.allows(&delivery.event_type)
}

/// Fails if the event's content has been erased.
pub fn require_content(event: &hookpost_store::Event) -> Result<()> {
    match event.erased_at {
        Some(at) => Err(Code::EventErased.error(format!(
            "the event's body was erased at {at}, so it can't be read or sent again"
        ))),
        None => Ok(()),
    }
}

/// Reads events and deliveries.
#[derive(Clone)]
pub struct Log {
    pub(crate) endpoints: EndpointStore,
    pub(crate) events: EventLog,
    pub(crate) bodies: BodySearch,
    pub(crate) deliveries: DeliveryLog,
    pub(crate) search: Search,
    pub(crate) profiles: Profiles,
}

impl Log {
    /// Lists events, newest first.
    pub async fn events(&self, reader: ReadScope<'_>, query: EventQuery) -> Result<EventList> {
        let EventQuery {
            event_id, event_type, resource_id, message_id, source_id, dropped, ..
        } = query;
        let references = References { resource_id, message_id };
        let labels = reader.restrict(LabelFilter::default());
        let filter = EventFilter { event_id, event_type, source_id, references, dropped, labels };
        let page = Paging { limit: query.limit, cursor: query.cursor }.request()?;
        let log = reader.during(query.since, query.until);
        let (found, progress) = match query.contains {
            None => (self.events.list(log, &filter, page).await?, None),
            Some(text) if text.len() > MAX_TEXT_LEN => {
                return Err(Error::invalid(
                    "contains",
                    format_args!("must be at most {MAX_TEXT_LEN} bytes"),
                ));
            }
            Some(text) => {
                let (found, progress) =
                    self.bodies.next(log, &filter, &TextSearch::new(text.trim()), page).await?;
                let hookpost_store::SearchProgress { scanned_count, reached, percent } = progress;
                (found, Some(SearchProgress { scanned_count, reached, percent }))
            }
        };
        let List { mut items, next_cursor } = found.into();
        if items.is_empty() {
            self.check_names(reader, None, filter.source_id.as_ref()).await?;
        }
        mark_events(&self.deliveries, reader, &mut items).await?;
        Ok(EventList { items, next_cursor, progress })
    }

    /// Returns one event, with the deliveries that the caller may see.
    pub async fn event(&self, scope: &AppScope<Reader>, id: &str) -> Result<EventDetail> {
        let event = self.find_event(scope, id).await?;
        let (mut histories, has_more_deliveries) = self.deliveries.of_event(event.key).await?;
        histories.retain(|history| is_shown(scope, history));
        let deliveries: Vec<_> = histories.iter().map(|history| &history.delivery).collect();
        let next_attempts = self.next_attempts(deliveries).await?;
        let reader = ReadScope::App(scope);
        let show =
            |(history, next_attempt)| DeliveryDetail::shown_to(reader, history, next_attempt);
        let mut deliveries: Vec<_> = histories.into_iter().zip(next_attempts).map(show).collect();
        let summaries = deliveries.iter_mut().map(|it| &mut it.delivery).collect();
        mark_deliveries(&self.deliveries, reader, summaries).await?;
        let headers = match event.source_id {
            Some(_) => Some(self.events.sender_headers(event.key).await?.as_text()),
            None => None,
        };
        let mut event = event.into();
        mark_events(&self.deliveries, reader, slice::from_mut(&mut event)).await?;
        Ok(EventDetail { event, headers, deliveries, has_more_deliveries })
    }

    /// Returns an event's body, exactly as it is delivered without a transformation.
    pub async fn event_body(&self, scope: &AppScope<Reader>, id: &str) -> Result<Bytes> {
        let event = self.find_event(scope, id).await?;
        let payload = self.events.payload(event.key).await?;
        // It may have been erased between the two reads.
        let is_empty = payload.as_ref().is_some_and(|payload| payload.body.is_empty());
        require_content(&if is_empty { self.find_event(scope, id).await? } else { event })?;
        payload
            .map(|payload| payload.body.clone())
            .ok_or_else(|| Code::NoEvent.error("the event has just been removed"))
    }

    /// Lists deliveries, newest first.
    pub async fn deliveries(
        &self,
        reader: ReadScope<'_>,
        query: DeliveryQuery,
    ) -> Result<List<Delivery>> {
        self.deliveries_in_order(reader, query, false).await
    }

    /// Like [`Self::deliveries`], but starts with the oldest if `is_ascending`.
    pub async fn deliveries_in_order(
        &self,
        reader: ReadScope<'_>,
        query: DeliveryQuery,
        is_ascending: bool,
    ) -> Result<List<Delivery>> {
        let DeliveryQuery { event_id, event_type, source_id, endpoint_id, status, .. } = query;
        let references =
            References { resource_id: query.resource_id, message_id: query.message_id };
        let filter = DeliveryFilter {
            event_id,
            event_type,
            source_id,
            references,
            endpoint_id,
            status,
            delivery: query.delivery_id,
            replay_id: query.replay_id,
            ..DeliveryFilter::default()
        };
        let page = Paging { limit: query.limit, cursor: query.cursor }.request()?;
        let (period, page) = ((query.since, query.until), PageRequest { is_ascending, ..page });
        let mut found = self.matching_deliveries(reader, period, &filter, page).await?;
        if found.items.is_empty() {
            self.check_names(reader, filter.endpoint_id.as_ref(), filter.source_id.as_ref())
                .await?;
        }
        mark_deliveries(&self.deliveries, reader, found.items.iter_mut().collect()).await?;
        Ok(found)
    }

    /// Fails if a filter names something that the scope never had, so that a typing mistake is not
    /// taken for an empty log.
    pub(crate) async fn check_names(
        &self,
        reader: ReadScope<'_>,
        endpoint: Option<&EndpointId>,
        source: Option<&SourceId>,
    ) -> Result<()> {
        let log = reader.whole_log();
        let owner = if log.app.is_some() { "app" } else { "tenant" };
        if let Some(id) = endpoint
            && (is_out_of_reach(reader.caller(), id)
                || !self.search.knows_endpoint(log, id).await?)
        {
            let message = format!("this {owner} has no endpoint {id}");
            return Err(Code::NoEndpoint.error(message).at("endpointId"));
        }
        if let Some(id) = source
            && !self.search.knows_source(log, id).await?
        {
            let message = format!("this {owner} has no source {id}");
            return Err(Code::NoSource.error(message).at("sourceId"));
        }
        Ok(())
    }

    /// Lists the deliveries that were created in a period and match the filter.
    pub async fn matching_deliveries(
        &self,
        reader: ReadScope<'_>,
        (since, until): Period,
        filter: &DeliveryFilter,
        page: PageRequest,
    ) -> Result<List<Delivery>> {
        if filter.endpoint_id.as_ref().is_some_and(|name| is_out_of_reach(reader.caller(), name)) {
            return Ok(List { items: Vec::new(), next_cursor: None });
        }
        let log = reader.during(since, until);
        let filter =
            DeliveryFilter { labels: reader.restrict(filter.labels.clone()), ..filter.clone() };
        let page = self.deliveries.list(log, &filter, page).await?;
        let mut next_attempts = self.next_attempts(&page.items).await?.into_iter();
        let show = |one| Delivery::of(one, next_attempts.next().unwrap_or_default(), reader);
        Ok(page.map(show).into())
    }

    /// Returns one delivery with its attempts.
    pub async fn delivery(&self, scope: &AppScope<Reader>, id: &str) -> Result<DeliveryDetail> {
        let history = self.find_delivery(scope, id).await?;
        let next_attempt = self.next_attempts([&history.delivery]).await?.pop().unwrap_or_default();
        let reader = ReadScope::App(scope);
        let mut detail = DeliveryDetail::shown_to(reader, history, next_attempt);
        mark_deliveries(&self.deliveries, reader, vec![&mut detail.delivery]).await?;
        Ok(detail)
    }

    /// Returns a `curl` command that repeats the request of an attempt. The default is the latest.
    pub async fn curl(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
        CurlQuery { attempt }: CurlQuery,
    ) -> Result<Curl> {
        let DeliveryDetail { delivery, attempts } = self.delivery(scope, id).await?;
        let body = self.event_body(scope, delivery.event_id.as_str()).await?;
        let found =
            attempts.into_iter().rfind(|it| attempt.is_none_or(|number| it.number == number));
        let found =
            found.ok_or_else(|| Code::NoRequest.error("the delivery has no such attempt"))?;
        let (url, headers) = found
            .callback_url
            .zip(found.request_headers)
            .ok_or_else(|| Code::NoRequest.error("the log has no HTTP request for this attempt"))?;
        let body = match &found.request {
            None => &body[..],
            Some(sent) if sent.body.len() == sent.body_length => sent.body.as_bytes(),
            Some(_) => {
                return Err(
                    Code::NoRequest.error("the log has only the start of the transformed body")
                );
            }
        };
        let has_masks = url.contains(MASK) || headers.values().any(|value| value.contains(MASK));
        Ok(Curl { command: curl::repeating(&url, &Vec::from_iter(headers), body), has_masks })
    }

    /// Returns what is known about the next attempt of each delivery, in the same order.
    async fn next_attempts<'a>(
        &self,
        deliveries: impl IntoIterator<Item = &'a hookpost_store::Delivery> + Clone,
    ) -> Result<Vec<NextAttempt>> {
        let needs_endpoint = |one: &&hookpost_store::Delivery| {
            one.position().is_some() || one.last_attempt.is_none()
        };
        let keys =
            deliveries.clone().into_iter().filter(needs_endpoint).map(|one| one.endpoint).collect();
        let (endpoints, now) = (self.endpoints.get_live(keys).await?, clock::now());
        let next_attempt = |delivery: &hookpost_store::Delivery| {
            let live = endpoints.get(&delivery.endpoint)?;
            let held_by = delivery.position().and_then(|position| {
                EndpointState::of(live, &self.profiles).wait_reason(position, now)
            });
            Some(NextAttempt { held_by, callback_url: live.endpoint.settings.masked_url() })
        };
        Ok(deliveries.into_iter().map(|one| next_attempt(one).unwrap_or_default()).collect())
    }

    pub(crate) async fn find_delivery(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
    ) -> Result<DeliveryHistory> {
        let not_found = || Code::NoDelivery.error(format!("this app has no delivery {id:.128}"));
        let history =
            self.deliveries.get(scope.app().key, id.parse().map_err(|_| not_found())?).await?;
        history.filter(|history| is_shown(scope, history)).ok_or_else(not_found)
    }

    pub(crate) async fn find_event(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
    ) -> Result<hookpost_store::Event> {
        let not_found = || Code::NoEvent.error(format!("this app has no event {id:.128}"));
        let log = ReadScope::App(scope).whole_log();
        let event = self.events.get(log, &id.parse().map_err(|_| not_found())?).await?;
        event.filter(|event| scope.allows(&event.event_type)).ok_or_else(not_found)
    }
}
