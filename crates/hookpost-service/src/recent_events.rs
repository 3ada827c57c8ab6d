//! Finds an app's latest events, on which filters and transformations are tried.

use crate::access::{AppScope, Portal};
use crate::endpoints::limit_event_types;
use crate::error::Result;
use crate::log::ReadScope;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::event::Payload;
use hookpost_store::{Event, EventFilter, EventLog, PageRequest};
use std::sync::Arc;

const EVENTS_SEARCHED: usize = 500;

#[derive(Clone)]
pub struct RecentEvents {
    pub events: EventLog,
}

impl RecentEvents {
    /// Returns up to `count` of the app's last 500 events that have one of the types, newest first.
    pub async fn list(
        &self,
        scope: &AppScope<Portal>,
        types: Option<Vec<TypePattern>>,
        count: usize,
    ) -> Result<Vec<Event>> {
        limit_event_types(types.as_deref())?;
        let patterns = types.unwrap_or_else(|| vec![TypePattern::All]);
        let log = ReadScope::App(&scope.reader()).whole_log();
        let page = PageRequest::newest(EVENTS_SEARCHED);
        let recent = self.events.list(log, &EventFilter::default(), page).await?.items;
        let is_wanted = |event: &Event| {
            let name = &event.event_type;
            event.erased_at.is_none()
                && scope.allows(name)
                && patterns.iter().any(|it| it.matches(name))
        };
        Ok(recent.into_iter().filter(is_wanted).take(count).collect())
    }

    /// Loads one event's body. Each may be large, so a caller should hold one at a time.
    pub async fn payload(&self, event: &Event) -> Result<Option<Arc<Payload>>> {
        Ok(self.events.payload(event.key).await?)
    }
}
