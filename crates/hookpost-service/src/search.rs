//! One search for any id that a person may have been given.

use crate::access::Caller;
use crate::apps::App;
use crate::error::Result;
use crate::log::Log;
use crate::log::{Event, EventQuery, ReadScope};
use hookpost_core::access::Role;
use hookpost_core::ids::{AppId, DeliveryKey, EndpointId, EventId};
use hookpost_engine::SourceLog;
use hookpost_store::{AccessibleTenant, UnforwardedRequest};

const MOST_FOUND: usize = 20;
const MOST_HOMES: usize = 200;

#[derive(Default)]
pub struct SearchResults {
    /// By Hookpost's id, or by the sender's.
    pub events: Vec<Event>,
    pub delivery: Option<(AppId, EventId, DeliveryKey)>,
    pub endpoint: Option<(AppId, EndpointId)>,
    /// Only for a reader of the whole tenant.
    pub apps: Vec<App>,
    /// Only for a developer.
    pub unforwarded_requests: Vec<UnforwardedRequest>,
}

/// Finds records by any of their ids.
pub struct Search {
    pub(crate) search: hookpost_store::Search,
    pub(crate) source_log: SourceLog,
    pub(crate) log: Log,
}

impl Search {
    pub async fn find(&self, reader: ReadScope<'_>, text: &str) -> Result<SearchResults> {
        let (log, mut found) = (reader.whole_log(), SearchResults::default());
        let query = EventQuery { event_id: Some(text.into()), ..EventQuery::default() };
        found.events = self.log.events(reader, query).await?.items;
        if let Ok(key) = text.parse() {
            let event = self.search.event_of_delivery(log, key).await?;
            found.delivery = event.map(|(app, event)| (app, event, key));
        }
        if let Ok(id) = text.parse() {
            found.endpoint = self.search.app_of_endpoint(log, &id).await?.map(|app| (app, id));
        }
        if let ReadScope::Tenant(_) = reader {
            let apps = self.search.apps_like(log, text, MOST_FOUND).await?;
            found.apps = apps.into_iter().map(App::from).collect();
        }
        if !matches!(reader, ReadScope::App(scope) if scope.caller().require(Role::Developer).is_err())
        {
            self.source_log.flush().await;
            found.unforwarded_requests =
                self.search.unforwarded_requests(log, text, MOST_FOUND).await?;
        }
        Ok(found)
    }

    /// Where a caller may go.
    pub async fn accessible_tenants(&self, caller: &Caller) -> Result<Vec<AccessibleTenant>> {
        Ok(self.search.accessible_tenants(&caller.grant.scope, MOST_HOMES).await?)
    }
}
