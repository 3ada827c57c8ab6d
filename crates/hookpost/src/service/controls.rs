//! An endpoint's delivery controls, as they are checked when saved, and trying a filter out.

use super::Service;
use super::access::{AppScope, Portal};
use super::endpoints::EndpointFields;
use super::input::Input;
use super::log::Event;
use crate::error::{Error, Result};
use crate::routing::reading;
use hookpost_core::controls::Controls;
use hookpost_core::endpoint::TypePattern;
use hookpost_core::filter::Filter;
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

fn compile(json: Box<RawValue>) -> Result<Filter> {
    Filter::new(json).map_err(|error| Error::invalid(&error.place, error.rule))
}

fn set_number(
    field: &str,
    given: Option<Option<u64>>,
    most: u32,
    to: &mut Option<u32>,
) -> Result<()> {
    let Some(given) = given else { return Ok(()) };
    let check = |number: u64| {
        let fitting = u32::try_from(number).ok().filter(|number| (1..=most).contains(number));
        fitting
            .ok_or_else(|| Error::invalid(field, format_args!("must be from 1 to {most}, or null")))
    };
    *to = given.map(check).transpose()?;
    Ok(())
}

impl EndpointFields {
    pub(super) fn apply_controls(&self, controls: &mut Controls) -> Result<()> {
        let Controls {
            rate_limit_per_second: rate,
            max_concurrency: concurrency,
            disable_after_seconds: patience,
            ..
        } = controls;
        set_number("rateLimitPerSecond", self.rate_limit_per_second, Controls::MAX_RATE, rate)?;
        set_number("maxConcurrency", self.max_concurrency, Controls::MAX_CONCURRENCY, concurrency)?;
        let most = Controls::MAX_DISABLE_AFTER_SECONDS;
        set_number("disableAfterSeconds", self.disable_after_seconds, most, patience)?;
        if let Some(filter) = &self.filter {
            controls.filter = filter.clone().map(compile).transpose()?;
        }
        controls.paused_until = self.paused_until.unwrap_or(controls.paused_until);
        Ok(())
    }
}

impl Service {
    /// Changes nothing.
    pub async fn try_filter(
        &self,
        scope: &AppScope<Portal>,
        trial: FilterTrial,
    ) -> Result<TriedEvents> {
        let filter = compile(trial.filter)?;
        super::endpoint_rules::limit_event_types(trial.event_types.as_deref())?;
        let patterns = trial.event_types.unwrap_or_else(|| vec![TypePattern::All]);
        let log = LogScope::of_app(scope.app().tenant, scope.app().key);
        let page = PageRequest { limit: EVENTS_SEARCHED, cursor: None };
        let mut recent = self.store.events(log, &EventFilter::default(), page).await?.items;
        recent.retain(|event| patterns.iter().any(|pattern| pattern.matches(&event.event_type)));
        let mut items = Vec::new();
        // One body at a time, since each may be large.
        for event in recent.into_iter().take(EVENTS_TRIED) {
            if let Some(payload) = self.store.payloads(&[event.key]).await?.remove(&event.key) {
                let matches = reading(payload.body.len(), || filter.matches(&payload.body));
                items.push(TriedEvent { event: event.into(), matches });
            }
        }
        Ok(TriedEvents { items })
    }
}
