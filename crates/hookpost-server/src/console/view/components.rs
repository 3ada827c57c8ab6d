//! Small templates that many pages use.

use crate::console::context::ViewContext;
use crate::console::messages::format_count;
use hookpost_core::ids::{Cursor, Uid};
use hookpost_core::labels::{Metadata, NameSet};
use hookpost_core::time::Timestamp;
use hookpost_service::audit::ActorView;
use maud::{Markup, Render, html};
use std::fmt::Display;

/// The colour of a badge or a notice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Info,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Info => "info",
            Self::Plain => "plain",
        }
    }
}

pub fn badge(tone: Tone, text: impl Render) -> Markup {
    html! { span class={ "badge " (tone.class()) } { (text) } }
}

pub fn notice(tone: Tone, content: Markup) -> Markup {
    let role = if tone == Tone::Bad { "alert" } else { "status" };
    html! { div class={ "notice " (tone.class()) } role=(role) { (content) } }
}

/// Renders a time in UTC, which the console's script converts to local time. `style` is one of the
/// styles in `times.js`.
pub fn time_as(style: &str, time: Timestamp) -> Markup {
    let exact = time.to_string();
    let utc = format!("{} UTC", exact.trim_end_matches('Z').replace('T', " "));
    html! { time datetime=(exact) title=(utc) data-style=(style) { (utc) } }
}

pub fn time(time: Timestamp) -> Markup {
    time_as("second", time)
}

/// Renders a time such as "in 5 minutes", which the console's script keeps up to date.
pub fn relative_time(time: Timestamp) -> Markup {
    time_as("relative", time)
}

pub fn milliseconds(ms: u64) -> String {
    if ms < 10_000 {
        format!("{} ms", format_count(ms))
    } else {
        format!("{:.1} s", ms as f64 / 1e3)
    }
}

/// Formats a duration in the largest unit that divides it exactly.
pub fn duration(cx: &ViewContext, seconds: u64) -> String {
    match seconds {
        _ if seconds.is_multiple_of(86_400) => cx.t_count("days", seconds / 86_400),
        _ if seconds.is_multiple_of(3600) => cx.t_count("hours", seconds / 3600),
        _ if seconds.is_multiple_of(60) => cx.t_count("minutes", seconds / 60),
        _ => cx.t_count("seconds", seconds),
    }
}

pub fn yes_or_no(cx: &ViewContext, value: bool) -> String {
    if value { cx.t("yes") } else { cx.t("no") }
}

fn dash() -> Markup {
    html! { span.muted { "—" } }
}

pub fn or_dash(value: Option<impl Render>) -> Markup {
    value.map_or_else(dash, |value| value.render())
}

/// Renders a URL as text. It is never a link, because the URL is not trusted.
pub fn short_url(url: &str) -> Markup {
    let parts = url.strip_prefix("https://").unwrap_or(url).split_inclusive('/');
    html! { span.url title=(url) { @for part in parts { (part) wbr; } } }
}

pub fn copy_button(cx: &ViewContext) -> Markup {
    html! { button.small type="button" data-copies=(cx.t("copied")) { (cx.t("copy")) } }
}

pub fn copyable(cx: &ViewContext, text: impl Display) -> Markup {
    html! { span.copyable { code { (text) } (copy_button(cx)) } }
}

pub fn code_block(cx: &ViewContext, text: &str) -> Markup {
    html! { div.copyable.block { pre tabindex="0" { code { (text) } } (copy_button(cx)) } }
}

pub fn card(title: String, body: Markup) -> Markup {
    card_with(title, Markup::default(), body)
}

pub fn card_with(title: String, aside: Markup, body: Markup) -> Markup {
    html! { section.card { div.card-head { h2 { (title) } (aside) } (body) } }
}

/// Renders one name and value of a description list.
pub fn property(name: String, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

pub fn names(names: &NameSet) -> Markup {
    html! { @for name in names.iter() { code { (name) } " " } }
}

/// Renders the names and values of HTTP headers.
pub fn header_lines<'a>(headers: impl IntoIterator<Item = (&'a String, &'a String)>) -> Markup {
    html! { pre.reply tabindex="0" { code { @for (name, value) in headers { b { (name) } ": " (value) "\n" } } } }
}

/// Renders who did something.
pub fn actor(cx: &ViewContext, actor: &ActorView) -> Markup {
    html! {
        (cx.label("actor", actor.kind))
        @if let Some(name) = actor.name.as_ref().or(actor.id.as_ref()) { span.under { (name) } }
    }
}

/// Renders an app's or an endpoint's uid and metadata, as properties.
pub fn own_labels(cx: &ViewContext, uid: Option<&Uid>, metadata: Option<&Metadata>) -> Markup {
    html! {
        @if let Some(uid) = uid { (property(cx.t("field-uid"), copyable(cx, uid))) }
        @if let Some(metadata) = metadata.filter(|it| !it.is_empty()) {
            (property(cx.t("field-metadata"), html! {
                @for (key, value) in metadata.iter() { p { code { (key) ": " (value) } } }
            }))
        }
    }
}

/// Renders a table. `columns` are the message ids of its headings. An empty id marks a column of
/// buttons.
pub fn table(cx: &ViewContext, columns: &[&str], rows: Markup) -> Markup {
    html! {
        div.table {
            table {
                thead { tr {
                    @for name in columns {
                        th scope="col" {
                            @if name.is_empty() { span.visually-hidden { (cx.t("actions")) } } @else { (cx.t(name)) }
                        }
                    }
                } }
                tbody { (rows) }
            }
        }
    }
}

/// Renders the placeholder for an empty list. The message `key` has a `.help` that says what to do
/// next.
pub fn empty_state(cx: &ViewContext, key: &str, next: Markup) -> Markup {
    html! { div.empty { strong { (cx.t(key)) } p { (cx.t(&format!("{key}.help"))) } (next) } }
}

pub fn pager(cx: &ViewContext, next: Option<Cursor>) -> Markup {
    let query = cx.url.persistent_query().with("live", "");
    html! {
        @if next.is_some() || query.has("cursor") {
            nav.pager aria-label=(cx.t("pages")) {
                @if query.has("cursor") {
                    a.button href=(query.clone().with("cursor", "").link(&cx.url.path)) { (cx.t("newest")) }
                }
                @if let Some(next) = next {
                    a.button rel="next" href=(query.with("cursor", next).link(&cx.url.path)) { (cx.t("older")) }
                }
            }
        }
    }
}

pub fn link_button(path: String, label: String) -> Markup {
    html! { a.button href=(path) { (label) } }
}

/// Like [`link_button`], for a form that changes something.
pub fn form_link(cx: &ViewContext, path: String, label: String) -> Markup {
    if_may_change(cx, link_button(path, label))
}

/// Like [`form_link`], for the main action of a page.
pub fn primary_link(cx: &ViewContext, path: String, label: String) -> Markup {
    if_may_change(cx, html! { a.button.primary href=(path) { (label) } })
}

/// Renders a button that sends a `POST` request with no fields to `path`.
pub fn post_button(cx: &ViewContext, path: String, label: String) -> Markup {
    if_may_change(cx, html! { form method="post" action=(path) { button { (label) } } })
}

/// Every control that changes something goes through here, so that a reader is offered none.
pub(super) fn if_may_change(cx: &ViewContext, control: Markup) -> Markup {
    if cx.session.may_change() { control } else { Markup::default() }
}

/// Renders a link that saves a file. The console's script first checks that the session is valid.
pub fn download_link(path: String, label: String, while_working: String) -> Markup {
    html! { a.button data-download=(while_working) href=(path) { (label) } }
}

/// Renders a box that narrows the `.choices` after it to those that contain its text.
pub fn choice_search(cx: &ViewContext) -> Markup {
    let label = cx.t("narrow-choices");
    html! { input type="search" data-narrows aria-label=(label) placeholder=(label) autocomplete="off"; }
}

/// Renders tabs from labels and their panels. They are radio buttons styled with CSS, so that the
/// arrow keys work without a script.
pub fn tab_panels(name: &str, panels: impl IntoIterator<Item = (String, Markup)>) -> Markup {
    html! {
        div.switcher {
            @for (index, (label, panel)) in panels.into_iter().enumerate() {
                @let id = format!("{name}-{index}");
                input.visually-hidden type="radio" name=(name) id=(id) checked[index == 0];
                label for=(id) { (label) }
                div.panel { (panel) }
            }
        }
    }
}

/// Renders a region that is updated live. The console's script fetches the page every `seconds`,
/// and replaces this region and the page's heading if they have changed.
pub fn live_region(id: &str, seconds: Option<u32>, content: Markup) -> Markup {
    html! { div.stack id=(id) tabindex="-1" data-live=(seconds.unwrap_or(0)) { (content) } }
}
