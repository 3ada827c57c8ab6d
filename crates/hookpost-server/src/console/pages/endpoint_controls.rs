//! The part of an endpoint's form that holds its delivery controls.

use super::events::event_path;
use super::prelude::*;
use crate::console::values::input_with_json;
use crate::console::view::form::Fields;
use hookpost_core::endpoint::Ordering;
use hookpost_service::endpoints::EndpointView;

/// The button that tries the filter, and saves nothing.
pub const TRY: &str = "try";
const ORDERINGS: [Ordering; 3] = [Ordering::None, Ordering::Endpoint, Ordering::Resource];
const OFF_WHEN_EMPTY: [&str; 5] =
    ["rateLimitPerSecond", "maxConcurrency", "pausedUntil", "disableAfterSeconds", "filter"];

pub fn values_of(endpoint: &EndpointView) -> Values {
    Values::default()
        .with("ordering", endpoint.ordering)
        .with_any("rateLimitPerSecond", endpoint.rate_limit_per_second)
        .with_any("maxConcurrency", endpoint.max_concurrency)
        .with_any("pausedUntil", endpoint.paused_until)
        .with_any("disableAfterSeconds", endpoint.disable_after_seconds)
        .with_any("filter", endpoint.filter.as_ref())
}

pub fn are_used(values: &Values) -> bool {
    let is_ordered =
        values.get("ordering").parse().is_ok_and(|one: Ordering| one != Ordering::None);
    is_ordered || OFF_WHEN_EMPTY.iter().any(|name| values.has(name))
}

pub fn fields(v: &Visit, f: &Fields<'_>) -> Markup {
    html! {
        (f.field("ordering").choice(ORDERINGS.map(|one| (one.to_string(), v.named("ordering", one)))))
        div.pair {
            (f.field("rateLimitPerSecond").text())
            (f.field("maxConcurrency").text())
            (f.field("pausedUntil").time())
            (f.field("disableAfterSeconds").text())
        }
        (f.field("filter").lines(4))
        div.actions { button name=(TRY) value="true" formnovalidate { (v.t("try-filter")) } }
    }
}

pub async fn try_filter(v: &Visit, scope: &AppScope<Portal>) -> Result<Markup> {
    let fields = json!({ "eventTypes": v.form.words("eventTypes") });
    let trial = input_with_json(fields, [("filter", v.form.json("filter")?)])?;
    let tried = v.service.filter_trials.run(scope, trial).await?.items;
    let matching = tried.iter().filter(|one| one.matches).count();
    Ok(html! {
        div.stack #tried tabindex="-1" autofocus {
            (notice(Tone::Info, html! {
                @if tried.is_empty() { (v.t("nothing-to-try")) } @else { (v.count("filter-passes", matching as u64)) }
            }))
            @if !tried.is_empty() {
                (table(v, &["result", "event", "created"], html! {
                    @for one in &tried {
                        tr {
                            td {
                                @if one.matches { (badge(Tone::Good, v.t("passes"))) }
                                @else { (badge(Tone::Plain, v.t("reason-FILTERED"))) }
                            }
                            td { a href=(event_path(v, &one.event)) { (one.event.event_type) } code.under { (one.event.event_id) } }
                            td { (time(one.event.created_at)) }
                        }
                    }
                }))
            }
        }
    })
}
