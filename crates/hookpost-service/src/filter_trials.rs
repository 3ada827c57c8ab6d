//! Tries a filter on an app's recent events, before it is saved.

use crate::access::{AppScope, Portal};
use crate::endpoints::limit_event_types;
use crate::error::Result;
use crate::input::Input;
use crate::log::Event;
use hookpost_core::controls::validate;
use hookpost_core::endpoint::TypePattern;
use hookpost_engine::blocking::block_if_large;
use hookpost_store::EventLog;
use hookpost_store::{EventFilter, LogScope, PageRequest};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

const EVENTS_SEARCHED: usize = 500;
const EVENTS_TRIED: usize = 20;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilterTrial {
    /// As an endpoint's `filter`.
    #[schema(value_type = Object)]
    pub filter: Box<RawValue>,
    /// Only events of these types are tried. All types by default.
    pub event_types: Option<Vec<TypePattern>>,
}

impl Input for FilterTrial {}

#[derive(Serialize, ToSchema)]
pub struct TriedEvents {
    /// Up to 20 of the app's last 500 events, newest first.
    pub items: Vec<TriedEvent>,
}

#[derive(Serialize, ToSchema)]
pub struct TriedEvent {
    #[serde(flatten)]
    pub event: Event,
    /// Whether the filter lets it through.
    pub matches: bool,
}

/// Tries filters on recent events.
pub struct FilterTrials {
    pub(crate) events: EventLog,
}

impl FilterTrials {
    /// Changes nothing.
    pub async fn run(&self, scope: &AppScope<Portal>, trial: FilterTrial) -> Result<TriedEvents> {
        let filter = validate::filter(trial.filter)?;
        limit_event_types(trial.event_types.as_deref())?;
        let patterns = trial.event_types.unwrap_or_else(|| vec![TypePattern::All]);
        let log = LogScope::of_app(scope.app().tenant, scope.app().key);
        let page = PageRequest { limit: EVENTS_SEARCHED, cursor: None };
        let mut recent = self.events.list(log, &EventFilter::default(), page).await?.items;
        recent.retain(|event| patterns.iter().any(|pattern| pattern.matches(&event.event_type)));
        let mut items = Vec::new();
        // One body at a time, since each may be large.
        for event in recent.into_iter().take(EVENTS_TRIED) {
            if let Some(payload) = self.events.payload(event.key).await? {
                let matches = block_if_large(payload.body.len(), || filter.matches(&payload.body));
                items.push(TriedEvent { event: event.into(), matches });
            }
        }
        Ok(TriedEvents { items })
    }
}
