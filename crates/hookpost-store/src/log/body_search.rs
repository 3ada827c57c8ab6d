//! Searches the bodies of events for a text. No index can do that cheaply enough for publishing, so
//! it reads them, in short steps.

use super::events::{Event, EventFilter, EventLog};
use crate::backend::Session;
use crate::error::{Result, StoreError};
use crate::page::{Page, PageRequest};
use crate::scan::LogScope;
use crate::throttle::BulkThrottle;
use bytes::Bytes;
use hookpost_core::ids::{Cursor, EventKey};
use hookpost_core::text_search::TextSearch;
use hookpost_core::time::Timestamp;
use std::time::{Duration, Instant};

pub const EVENTS_PER_STEP: usize = 512;
const BYTES_PER_STEP: usize = 2 << 20;
/// A call starts no step after this much time.
const TIME_PER_CALL: Duration = Duration::from_millis(500);

/// How far a search has come.
#[derive(Debug, Clone, Copy, Default)]
pub struct SearchProgress {
    /// The number of events that this call has read.
    pub scanned_count: usize,
    /// When the last of them was created.
    pub reached: Option<Timestamp>,
    /// An estimate of how much of the period all calls so far have covered.
    pub percent: u8,
}

row! {
    struct StoredBody {
        event: EventKey = "event_key",
        body: Bytes,
        headers: Option<Bytes>,
    }
}

/// Drops the events that one step can't read. It keeps at least one, and returns whether it kept all.
pub fn limit_bytes(events: &mut Vec<Event>) -> bool {
    let (found, mut bytes) = (events.len(), 0);
    events.retain(|event| {
        bytes += event.body_len;
        bytes - event.body_len < BYTES_PER_STEP
    });
    events.len() == found
}

/// Returns those of the events whose body has the text, or whose sender's headers do if asked for.
pub async fn containing(
    session: &mut Session,
    events: &[Event],
    text: &TextSearch,
    in_headers: bool,
) -> Result<Vec<EventKey>> {
    let select =
        select!(StoredBody, "FROM bodies WHERE event_key IN").list(events.iter().map(|it| it.key));
    let (bodies, text): (Vec<StoredBody>, _) = (session.all(select).await?, text.clone());
    let has_text = move |it: &StoredBody| {
        text.is_in(&it.body)
            || in_headers && it.headers.as_ref().is_some_and(|lines| text.is_in(lines))
    };
    let search = move || bodies.into_iter().filter(has_text).map(|found| found.event).collect();
    tokio::task::spawn_blocking(search).await.map_err(StoreError::unavailable)
}

/// Searches the bodies of events.
#[derive(Clone)]
pub struct BodySearch {
    pub(crate) events: EventLog,
    pub(crate) throttle: BulkThrottle,
}

impl BodySearch {
    /// Returns the next events that match the filter and contain the text, newest first. It works
    /// for about half a second, so a page can be empty and still have a cursor.
    pub async fn next(
        &self,
        scope: LogScope,
        filter: &EventFilter,
        text: &TextSearch,
        page: PageRequest,
    ) -> Result<(Page<Event>, SearchProgress)> {
        let (began, mut progress) = (Instant::now(), SearchProgress::default());
        let mut found = Page { items: Vec::<Event>::new(), next_cursor: page.cursor };
        loop {
            let step = self.step(scope, filter, text, found.next_cursor);
            let (read, matches) = self.throttle.search_step(scope.tenant, step).await?;
            found.next_cursor = read.next_cursor;
            for event in read.items {
                if found.items.len() == page.limit {
                    found.next_cursor = found.items.last().map(|last| Cursor(last.key.0));
                    break;
                }
                (progress.scanned_count, progress.reached) =
                    (progress.scanned_count + 1, Some(event.created_at));
                found.items.extend(Some(event).filter(|it| matches.contains(&it.key)));
            }
            if found.next_cursor.is_none()
                || found.items.len() == page.limit
                || began.elapsed() >= TIME_PER_CALL
            {
                progress.percent = self.percent(scope, found.next_cursor).await?;
                return Ok((found, progress));
            }
        }
    }

    /// Returns the events that it has read, and the keys of those that have the text.
    async fn step(
        &self,
        scope: LogScope,
        filter: &EventFilter,
        text: &TextSearch,
        cursor: Option<Cursor>,
    ) -> Result<(Page<Event>, Vec<EventKey>)> {
        let page = PageRequest { cursor, ..PageRequest::newest(EVENTS_PER_STEP) };
        let mut read = self.events.list(scope, filter, page).await?;
        if !limit_bytes(&mut read.items) {
            read.next_cursor = read.items.last().map(|last| Cursor(last.key.0));
        }
        let matches =
            containing(&mut self.events.db.read_by_index().await?, &read.items, text, false)
                .await?;
        Ok((read, matches))
    }

    /// Keys grow with the log, so the cursor's place among them shows how much has been read.
    async fn percent(&self, scope: LogScope, cursor: Option<Cursor>) -> Result<u8> {
        let Some(Cursor(reached)) = cursor else { return Ok(100) };
        let end = async |is_ascending| {
            let page = PageRequest { is_ascending, ..PageRequest::newest(1) };
            let found = self.events.list(scope, &EventFilter::default(), page).await?;
            Ok::<_, StoreError>(found.items.first().map_or(reached, |event| event.key.0))
        };
        let (oldest, newest) = (end(true).await?, end(false).await?);
        Ok((newest.saturating_sub(reached).saturating_mul(100) / (newest - oldest).max(1))
            .clamp(0, 99) as u8)
    }
}
