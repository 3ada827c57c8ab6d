//! One search for any id that a person may have been given.

use super::Service;
use super::access::Caller;
use super::apps::App;
use super::log::{Event, EventQuery, Reader};
use crate::error::Result;
use hookpost_core::access::Role;
use hookpost_core::ids::{AppId, DeliveryKey, EndpointId, EventId};
use hookpost_store::{Home, TurnedAway};

const MOST_FOUND: usize = 20;
const MOST_HOMES: usize = 200;

#[derive(Default)]
pub struct Found {
    /// By Hookpost's id, or by the sender's.
    pub events: Vec<Event>,
    pub delivery: Option<(AppId, EventId, DeliveryKey)>,
    pub endpoint: Option<(AppId, EndpointId)>,
    /// Only for a reader of the whole tenant.
    pub apps: Vec<App>,
    /// Only for a developer.
    pub turned_away: Vec<TurnedAway>,
}

impl Service {
    pub async fn search(&self, reader: Reader<'_>, text: &str) -> Result<Found> {
        let (log, mut found) = (reader.whole_log(), Found::default());
        let query = EventQuery { event_id: Some(text.into()), ..EventQuery::default() };
        found.events = self.events(reader, query).await?.items;
        if let Ok(key) = text.parse() {
            let event = self.store.event_of_delivery(log, key).await?;
            found.delivery = event.map(|(app, event)| (app, event, key));
        }
        if let Ok(id) = text.parse() {
            found.endpoint = self.store.app_of_endpoint(log, &id).await?.map(|app| (app, id));
        }
        if let Reader::Tenant(_) = reader {
            let apps = self.store.apps_like(log, text, MOST_FOUND).await?;
            found.apps = apps.into_iter().map(App::from).collect();
        }
        if !matches!(reader, Reader::App(scope) if scope.caller().require(Role::Developer).is_err())
        {
            self.write_source_notes().await;
            found.turned_away = self.store.turned_away(log, text, MOST_FOUND).await?;
        }
        Ok(found)
    }

    /// Where a caller may go.
    pub async fn homes(&self, caller: &Caller) -> Result<Vec<Home>> {
        Ok(self.store.homes(&caller.grant.reach, MOST_HOMES).await?)
    }
}
