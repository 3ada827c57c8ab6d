//! Tests the filter in an endpoint's form against recent events, without saving the form.

use super::events::event_path;
use crate::console::context::ViewContext;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{Tone, badge, notice, table, time};
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::error::{Error, Result};
use hookpost_service::filter_trials::FilterTrial;
use maud::{Markup, html};

const BUTTON_NAME: &str = "try";

/// Renders the button that submits the form for a preview.
pub fn button(cx: &ViewContext) -> Markup {
    html! { div.actions { button name=(BUTTON_NAME) value="true" formnovalidate { (cx.t("test-filter")) } } }
}

/// Returns whether the form was submitted with that button.
pub fn is_requested(form: &Values) -> bool {
    form.has(BUTTON_NAME)
}

/// Evaluates the submitted filter against the app's recent events, and renders the results.
pub async fn run(req: &PageRequest, scope: &AppScope<Portal>) -> Result<Markup> {
    let cx = &req.cx;
    let filter = req.form.json("filter")?;
    let trial = FilterTrial {
        event_types: req.form.list("eventTypes")?,
        filter: filter.ok_or_else(|| Error::missing("filter"))?,
    };
    let tried = req.services.filter_trials.run(scope, trial).await?.items;
    let matching = tried.iter().filter(|one| one.matches).count();
    Ok(html! {
        div.stack #tried tabindex="-1" autofocus {
            (notice(Tone::Info, html! {
                @if tried.is_empty() { (cx.t("nothing-to-test")) } @else { (cx.t_count("filter-matches", matching as u64)) }
            }))
            @if !tried.is_empty() {
                (table(cx, &["result", "event", "created"], html! {
                    @for one in &tried {
                        tr {
                            td {
                                @if one.matches { (badge(Tone::Good, cx.t("matches"))) }
                                @else { (badge(Tone::Plain, cx.t("reason-FILTERED"))) }
                            }
                            td { a href=(event_path(cx, &one.event)) { (one.event.event_type) } code.under { (one.event.event_id) } }
                            td { (time(one.event.created_at)) }
                        }
                    }
                }))
            }
        }
    })
}
