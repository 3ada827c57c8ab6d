//! Tests the filter in an endpoint's form against recent events, without saving the form.

use super::events::event_path;
use super::prelude::*;
use hookpost_service::error::Error;
use hookpost_service::filter_trials::FilterTrial;

const BUTTON_NAME: &str = "try";

/// Renders the button that submits the form for a preview.
pub fn button(v: &Visit) -> Markup {
    html! { div.actions { button name=(BUTTON_NAME) value="true" formnovalidate { (v.t("try-filter")) } } }
}

/// Returns whether the form was submitted with that button.
pub fn is_requested(form: &Values) -> bool {
    form.has(BUTTON_NAME)
}

/// Evaluates the submitted filter against the app's recent events, and renders the results.
pub async fn run(v: &Visit, scope: &AppScope<Portal>) -> Result<Markup> {
    let filter = v.form.json("filter")?;
    let trial = FilterTrial {
        event_types: v.form.list("eventTypes")?,
        filter: filter.ok_or_else(|| Error::missing("filter"))?,
    };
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
