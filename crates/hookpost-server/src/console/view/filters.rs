//! The filters over a list of the log. They live in the URL, so a view can be shared.

use super::form::{Fields, Form};
use super::parts::{link_button, live};
use crate::console::values::Values;
use crate::console::visit::Visit;
use hookpost_service::error::Result;
use maud::{Markup, html};

const LIVE_SECONDS: u32 = 2;

/// A filter that is refused is marked in the form. Any other error is the page's.
pub fn outcome<T>(v: &Visit, found: Result<T>) -> Result<(Form, Option<T>)> {
    match found {
        Ok(found) => Ok((Form::of(v.query.clone()), Some(found))),
        Err(error) if error.field.is_some() => Ok((Form::refused(&v.query, error), None)),
        Err(error) => Err(error),
    }
}

/// The filters that are in use.
pub fn chosen(v: &Visit, names: &[&str]) -> Values {
    v.query.only(names).with("appId", if v.is_in_app() { "" } else { v.query.get("appId") })
}

/// `draw` gives the fields that only this list has.
pub fn bar(
    v: &Visit,
    form: &Form,
    chosen: &Values,
    draw: impl FnOnce(&Fields<'_>) -> Markup,
) -> Markup {
    let fields = form.fields(v, |f| {
        html! {
            @if !v.is_in_app() { (f.field("appId").text()) }
            @if chosen.has("eventId") { (f.field("eventId").text()) }
            (f.field("eventType").text())
            (draw(f))
            (f.field("since").time())
            (f.field("until").time())
        }
    });
    html! {
        form.filters action=(v.path) aria-label=(v.t("filter")) {
            (fields)
            @if v.query.has("live") { input type="hidden" name="live" value="on"; }
            div.actions {
                button { (v.t("filter")) }
                @if !chosen.is_empty() { a href=(v.path) { (v.t("clear")) } }
            }
        }
    }
}

pub fn live_switch(v: &Visit, chosen: &Values) -> Markup {
    let is_live = v.query.has("live");
    let other = chosen.clone().with("live", if is_live { "" } else { "on" });
    html! {
        a.button.live.on[is_live] href=(other.link(&v.path)) {
            @if is_live { (v.t("stop-live")) } @else { (v.t("go-live")) }
        }
    }
}

pub fn results(v: &Visit, content: Markup) -> Markup {
    live("results", v.query.has("live").then_some(LIVE_SECONDS), content)
}

/// Where to go from a log that has nothing yet.
pub fn first_step(v: &Visit) -> Markup {
    if v.is_in_app() {
        link_button(v.here("/endpoints"), v.t("go-to-endpoints"))
    } else {
        link_button(v.here("/apps"), v.t("go-to-apps"))
    }
}
