//! Reads lists from the log together with their contents: events with their bodies, and deliveries
//! with their attempts. Svix's API answers in this form.

use crate::access::{AppScope, Publisher, Reader};
use crate::endpoints::EndpointFinder;
use crate::error::Result;
use crate::input::List;
use crate::input::Paging;
use crate::log::AttemptQuery;
use crate::log::{Delivery, DeliveryDetail, Event, Log, Period, ReadScope};
use crate::wait_reasons::NextAttempt;
use bytes::Bytes;
use hookpost_core::ids::EventId;
use hookpost_core::time::Timestamp;
use hookpost_store::{AttemptFilter, DeliveryFilter};
use hookpost_store::{
    DeliveryCount, DeliveryCounts, EventFilter, LabelFilter, LogScope, PageRequest,
};
use std::collections::HashMap;

/// A page ends early once its bodies add up to this.
const MAX_PAGE_BYTES: usize = 4 << 20;

/// An event, and its body if that was asked for.
pub struct EventContent {
    /// The event.
    pub event: Event,
    /// The bytes that are sent.
    pub body: Option<Bytes>,
}

/// Reads events with their bodies, and deliveries with their attempts.
pub struct LogContents {
    pub(crate) log: Log,
    pub(crate) counts: DeliveryCounts,
    pub(crate) finder: EndpointFinder,
}

impl LogContents {
    /// Returns one of the app's events.
    pub async fn event(
        &self,
        scope: &AppScope<Reader>,
        id: &str,
        with_body: bool,
    ) -> Result<EventContent> {
        self.content(self.log.find_event(scope, id).await?, with_body).await
    }

    /// Returns the event with this id, to answer a publisher who has repeated it. A publisher may
    /// not read the log, so the id must not be one that they can choose.
    pub async fn earlier_event(
        &self,
        scope: &AppScope<Publisher>,
        id: &EventId,
        with_body: bool,
    ) -> Result<Option<EventContent>> {
        match self.log.events.get(LogScope::of_app(scope.app().tenant, scope.app().key), id).await?
        {
            Some(event) => self.content(event, with_body).await.map(Some),
            None => Ok(None),
        }
    }

    /// Visits the ids of all tenants' events since a time, newest first. It is for the server's own
    /// use, and no caller may be shown them.
    pub async fn visit_ids(&self, since: Timestamp, visit: impl FnMut(&EventId)) -> Result<()> {
        Ok(self.log.events.visit_ids(since, visit).await?)
    }

    /// Lists the app's events.
    pub async fn events(
        &self,
        scope: &AppScope<Reader>,
        (since, until): Period,
        labels: LabelFilter,
        page: PageRequest,
        with_bodies: bool,
    ) -> Result<List<EventContent>> {
        let filter = EventFilter {
            labels: ReadScope::App(scope).restrict(labels),
            ..EventFilter::default()
        };
        let page =
            self.log.events.list(ReadScope::App(scope).during(since, until), &filter, page).await?;
        let found = page.items.len();
        let items = self.contents(page.items, with_bodies).await?;
        let cut_at = items.last().filter(|_| items.len() < found).map(|last| last.event.cursor);
        Ok(List { next_cursor: cut_at.or(page.next_cursor), items })
    }

    /// Returns the event of each delivery. The result is shorter than the list if the bodies are
    /// large, and has `None` for an event that has just been removed.
    pub async fn events_of(
        &self,
        deliveries: &[&Delivery],
        with_bodies: bool,
    ) -> Result<Vec<Option<EventContent>>> {
        let keys: Vec<_> = deliveries.iter().map(|delivery| delivery.event).collect();
        let events = self.log.events.by_key(&keys).await?;
        let events: HashMap<_, _> = events.into_iter().map(|event| (event.key, event)).collect();
        let listed = keys.iter().filter_map(|key| events.get(key).cloned()).collect();
        let mut contents = self.contents(listed, with_bodies).await?.into_iter();
        let of_key =
            |key| if events.contains_key(key) { contents.next().map(Some) } else { Some(None) };
        Ok(keys.iter().map_while(of_key).collect())
    }

    /// Adds their attempts to some of the scope's deliveries, and keeps their order.
    pub async fn with_attempts(
        &self,
        scope: ReadScope<'_>,
        deliveries: &[Delivery],
    ) -> Result<Vec<DeliveryDetail>> {
        let keys: Vec<_> = deliveries.iter().map(|delivery| delivery.delivery_id).collect();
        let found = self.log.deliveries.by_key(&keys).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|it| (it.delivery.key, it)).collect();
        let show = |history| DeliveryDetail::shown_to(scope, history, NextAttempt::default());
        Ok(keys.iter().filter_map(|key| found.remove(key)).map(show).collect())
    }

    /// Lists the attempts that ended in a period. A page has those of up to 50 deliveries, newest
    /// delivery first.
    pub async fn attempts(
        &self,
        reader: ReadScope<'_>,
        query: AttemptQuery,
    ) -> Result<List<DeliveryDetail>> {
        let AttemptQuery { endpoint_id, succeeded, since, until, cursor } = query;
        let ended = since.unwrap_or(Timestamp(0))..until.unwrap_or(Timestamp(i64::MAX));
        let wanted = AttemptFilter { succeeded, ended: Some(ended), ..AttemptFilter::default() };
        let filter = DeliveryFilter {
            endpoint_id,
            attempt: Some(wanted.clone()),
            ..DeliveryFilter::default()
        };
        let page = Paging { limit: None, cursor }.request()?;
        let found = self.log.matching_deliveries(reader, (None, until), &filter, page).await?;
        if found.items.is_empty() {
            self.log.check_names(reader, filter.endpoint_id.as_ref(), None).await?;
        }
        let mut items = self.with_attempts(reader, &found.items).await?;
        for DeliveryDetail { attempts, .. } in &mut items {
            attempts.retain(|it| wanted.matches(it.time(), it.response_status, it.error.is_none()));
        }
        Ok(List { items, next_cursor: found.next_cursor })
    }

    /// Counts the latest delivery of each event to an endpoint. A state may be listed several times.
    pub async fn count_deliveries(
        &self,
        scope: &AppScope<Reader>,
        endpoint_id: &str,
        (since, until): Period,
    ) -> Result<Vec<DeliveryCount>> {
        let endpoint = self.finder.find(scope, endpoint_id).await?;
        Ok(self
            .counts
            .of_endpoint(ReadScope::App(scope).during(since, until), endpoint.key)
            .await?)
    }

    async fn content(&self, event: hookpost_store::Event, with_body: bool) -> Result<EventContent> {
        Ok(self.contents(vec![event], with_body).await?.remove(0))
    }

    /// Returns at least the first event, and as many more as fit on a page.
    async fn contents(
        &self,
        mut events: Vec<hookpost_store::Event>,
        with_bodies: bool,
    ) -> Result<Vec<EventContent>> {
        let mut payloads = HashMap::new();
        if with_bodies {
            let mut bytes = 0;
            events.retain(|event| {
                bytes += event.body_len;
                bytes - event.body_len < MAX_PAGE_BYTES
            });
            payloads =
                self.log.events.payloads(&Vec::from_iter(events.iter().map(|it| it.key))).await?;
        }
        let content = |event: hookpost_store::Event| {
            let body = payloads.get(&event.key).map(|payload| payload.body.clone());
            EventContent { event: event.into(), body }
        };
        Ok(events.into_iter().map(content).collect())
    }
}
