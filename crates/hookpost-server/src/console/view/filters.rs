//! The filters above a list of events or deliveries. They are kept in the URL, so that a filtered
//! view can be shared.

use super::components::{link_button, live_region};
use super::form::{Fields, Form};
use crate::console::context::ViewContext;
use crate::console::values::Values;
use hookpost_service::error::{Error, Result};
use maud::{Markup, html};

const LIVE_SECONDS: u32 = 2;

/// Returns the filter form and the query's results. An error about a filter is shown in the form,
/// and any other error is returned.
pub fn outcome<T>(cx: &ViewContext, found: Result<T>) -> Result<(Form, Option<T>)> {
    match found {
        Ok(found) => Ok((Form::new(cx.url.query.clone()), Some(found))),
        Err(error) if error.field.is_some() => Ok((Form::with_error(&cx.url.query, error), None)),
        Err(error) => Err(error),
    }
}

/// Returns the filters that are in use.
pub fn active(cx: &ViewContext, names: &[&str]) -> Values {
    cx.url
        .query
        .only(names)
        .with("appId", if cx.url.is_in_app() { "" } else { cx.url.query.get("appId") })
}

/// Renders the filter form. `render` adds the fields that are specific to this list.
pub fn bar(
    cx: &ViewContext,
    form: &Form,
    active: &Values,
    render: impl FnOnce(&Fields<'_>) -> Markup,
) -> Markup {
    let fields = form.fields(cx, |f| {
        html! {
            @if !cx.url.is_in_app() { (f.field("appId").text()) }
            @if active.has("eventId") { (f.field("eventId").text()) }
            @if active.has("replayId") { (f.field("replayId").text()) }
            (f.field("eventType").text())
            (f.field("resourceId").text())
            (f.field("messageId").text())
            @if active.has("sourceId") || !cx.session.is_customer() { (f.field("sourceId").text()) }
            (render(f))
            (f.field("since").time())
            (f.field("until").time())
        }
    });
    self::form(cx, active, fields)
}

/// Renders a form of filters around its fields.
pub fn form(cx: &ViewContext, active: &Values, fields: Markup) -> Markup {
    html! {
        // After the Back button, a browser would restore values that the rows were not filtered by.
        form.filters autocomplete="off" action=(cx.url.path) aria-label=(cx.t("filter")) data-folded[active.is_empty()] {
            button type="button" data-unfolds { (cx.t("show-filters")) }
            (fields)
            @if cx.url.query.has("live") { input type="hidden" name="live" value="on"; }
            div.actions {
                button { (cx.t("filter")) }
                @if !active.is_empty() { a href=(cx.url.link(&cx.url.path)) { (cx.t("clear")) } }
            }
        }
    }
}

pub fn live_switch(cx: &ViewContext, active: &Values) -> Markup {
    let is_live = cx.url.query.has("live");
    let other = active.clone().with("live", if is_live { "" } else { "on" });
    html! {
        a.button.live.on[is_live] href=(other.link(&cx.url.path)) {
            @if is_live { (cx.t("stop-live")) } @else { (cx.t("go-live")) }
        }
    }
}

pub fn results(cx: &ViewContext, content: Markup) -> Markup {
    live_region("results", cx.url.query.has("live").then_some(LIVE_SECONDS), content)
}

/// Renders a link to the next setup step, for a log that is still empty.
pub fn first_step(cx: &ViewContext) -> Markup {
    if cx.url.is_in_app() {
        link_button(cx.url.here("/endpoints"), cx.t("go-to-endpoints"))
    } else {
        link_button(cx.url.here("/apps"), cx.t("go-to-apps"))
    }
}

/// Moves an error about `contains` to the field `containsText`. A field can't be named `contains`,
/// because it would hide its form's method of that name, which browser extensions and tools call.
pub fn at_text_field(error: Error) -> Error {
    if error.field.as_deref() == Some("contains") { error.at("containsText") } else { error }
}
