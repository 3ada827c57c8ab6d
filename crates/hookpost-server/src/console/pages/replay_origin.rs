//! Carries the filters of the list of deliveries over to a bulk replay, and says where the two differ.

use super::deliveries;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{Tone, notice};
use hookpost_service::error::Result;
use hookpost_service::input::MAX_PAGE_LEN;
use hookpost_service::log::{DeliveryQuery, ReadScope};
use maud::{Markup, html};

/// The list's filters that a replay has too.
const CARRIED: &[&str] = &["endpointId", "eventType", "since", "until"];

fn is_from_list(req: &PageRequest) -> bool {
    req.cx.url.query.get("from") == "deliveries"
}

/// Adds the list's filters to the form's first values. The list selects by the time of a delivery
/// and a replay by that of its event, so the period is made to start with the oldest listed event.
pub async fn add_values(req: &PageRequest, values: Values) -> Result<Values> {
    if !is_from_list(req) {
        return Ok(values);
    }
    let (scope, log) = (req.app().await?, &req.services.log);
    let mut oldest = deliveries::query(&req.cx)?.since;
    // Both ends of the list count, because a replay gives an old event a new delivery.
    for is_ascending in [true, false] {
        let limit = Some(MAX_PAGE_LEN.to_string());
        let query = DeliveryQuery { limit, cursor: None, ..deliveries::query(&req.cx)? };
        let listed = log.deliveries_in_order(ReadScope::App(&scope), query, is_ascending).await?;
        oldest = listed.items.iter().map(|delivery| delivery.event_created_at).chain(oldest).min();
    }
    Ok(values.with("eventTypes", req.cx.url.query.get("eventType")).with_optional("since", oldest))
}

/// Renders how the replay differs from the list that the user came from.
pub fn differences(req: &PageRequest, form: &Values) -> Markup {
    let (cx, query) = (&req.cx, &req.cx.url.query);
    let is_lost = |name: &&&str| {
        let is_implied = **name == "status" && ["FAILED", "DROPPED"].contains(&query.get(name));
        query.has(name) && !CARRIED.contains(name) && !is_implied
    };
    let lost = Vec::from_iter(deliveries::FILTERS.iter().filter(is_lost));
    let since = |values: &Values| values.timestamp("since").ok().flatten();
    let starts_earlier = since(form).zip(since(query)).is_some_and(|(form, list)| form < list);
    html! {
        @if is_from_list(req) && !lost.is_empty() {
            (notice(Tone::Warn, html! {
                strong { (cx.t("filters-not-carried")) }
                @for name in lost { p { (cx.label("field", name)) (cx.t("colon")) code { (query.get(name)) } } }
                p { (cx.t("filters-not-carried.help")) }
                @if let Some(id) = query.non_empty("eventId") {
                    a href=(Values::default().with("q", id).link(&cx.url.here("/search"))) { (cx.t("replay-only-event")) }
                }
            }))
        }
        @if is_from_list(req) && starts_earlier { (notice(Tone::Info, html! { (cx.t("period-starts-earlier")) })) }
    }
}
