//! The console's search, which finds a record by any of its ids.

use crate::apps::App;
use crate::error::{Code, Result, Unless};
use crate::input::List;
use crate::log::{Event, EventList, EventQuery, Log, ReadScope};
use hookpost_core::access::Role;
use hookpost_core::ids::{AppId, DeliveryKey, EndpointId, EventId};
use hookpost_engine::SourceLog;
use hookpost_store::UnforwardedRequest;

const MAX_RESULTS: usize = 20;

/// Everything that matches a search.
#[derive(Default)]
pub struct SearchResults {
    /// The events with this id, whether it is Hookpost's or the sender's.
    pub events: Vec<Event>,
    /// The newest events of the resource with this id.
    pub of_resource: List<Event>,
    /// The delivery with this id, with its app and event.
    pub delivery: Option<(AppId, EventId, DeliveryKey)>,
    /// The endpoint with this id, with its app.
    pub endpoint: Option<(AppId, EndpointId)>,
    /// The apps that match the text. It is empty unless the whole tenant was searched.
    pub apps: Vec<App>,
    /// Requests to sources that had this event id and were not forwarded. It is empty unless the
    /// caller is a developer or an admin.
    pub unforwarded_requests: Vec<UnforwardedRequest>,
}

/// Finds records by any of their ids.
pub struct Search {
    pub(crate) search: hookpost_store::Search,
    pub(crate) source_log: SourceLog,
    pub(crate) log: Log,
}

impl Search {
    /// Searches everything that the caller may read.
    pub async fn find(&self, reader: ReadScope<'_>, text: &str) -> Result<SearchResults> {
        let (log, mut found) = (reader.whole_log(), SearchResults::default());
        let query = EventQuery { event_id: Some(text.into()), ..EventQuery::default() };
        found.events = self.log.events(reader, query).await?.items;
        let limit = Some(MAX_RESULTS.to_string());
        let query = EventQuery { resource_id: Some(text.into()), limit, ..EventQuery::default() };
        let EventList { items, next_cursor, .. } = self.log.events(reader, query).await?;
        found.of_resource = List { items, next_cursor };
        if let Ok(key) = text.parse()
            && self.may_read(reader, text).await?
        {
            let event = self.search.event_of_delivery(log, key).await?;
            found.delivery = event.map(|(app, event)| (app, event, key));
        }
        if let Ok(id) = text.parse() {
            found.endpoint = self.search.app_of_endpoint(log, &id).await?.map(|app| (app, id));
        }
        if let ReadScope::Tenant(_) = reader {
            let apps = self.search.apps_like(log, text, MAX_RESULTS).await?;
            found.apps = apps.into_iter().map(App::from).collect();
        }
        if reader.caller().grant.role.includes(Role::Developer) {
            self.source_log.flush().await;
            found.unforwarded_requests =
                self.search.unforwarded_requests(log, text, MAX_RESULTS).await?;
        }
        Ok(found)
    }

    /// A delivery in the app may still be of a type that the caller is not allowed.
    async fn may_read(&self, reader: ReadScope<'_>, delivery: &str) -> Result<bool> {
        let ReadScope::App(scope) = reader else { return Ok(true) };
        Ok(self.log.find_delivery(scope, delivery).await.unless(Code::NoDelivery)?.is_some())
    }
}
