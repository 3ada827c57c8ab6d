//! The filtered list of a tenant's or an app's events.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{Tone, badge, empty_state, or_dash, pager, table, time};
use crate::console::view::page::Page;
use crate::console::view::{filters, states};
use hookpost_service::error::Result;
use hookpost_service::input::DEFAULT_PAGE_LEN;
use hookpost_service::log::{Event, EventList, EventQuery, SearchProgress};
use maud::{Markup, html};
use std::sync::Arc;

const FILTERS: &[&str] = &[
    "eventId",
    "eventType",
    "resourceId",
    "messageId",
    "containsText",
    "sourceId",
    "dropped",
    "since",
    "until",
];

pub fn routes() -> Routes {
    Routes::new().route("/events", get(list))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let found = async {
        let owner = req.log_scope().await?;
        let query = EventQuery {
            cursor: cx.url.paging()?.cursor,
            contains: cx.url.query.optional("containsText")?,
            ..cx.url.query.clone().with("containsText", "").parse_query(FILTERS)?
        };
        req.services.log.events(owner.read_scope(), query).await.map_err(filters::at_text_field)
    };
    let (form, found) = filters::outcome(cx, found.await)?;
    let active = filters::active(cx, FILTERS);
    let outcomes =
        [("", cx.t("all")), ("false", cx.t("forwarded")), ("true", cx.t("status-DROPPED"))];
    let bar = filters::bar(cx, &form, &active, |f| {
        html! {
            (f.field("containsText").text())
            (f.field("dropped").select(outcomes.map(|(value, label)| (value.into(), label))))
        }
    });
    if let Some((found, progress)) = found.as_ref().and_then(|it| Some((it, it.progress.as_ref()?)))
    {
        let body = html! { (bar) (matches(cx, found, progress)) };
        return Ok(Page::new("events", cx.t("nav-events"), body).into());
    }
    let results = html! {
        @if let Some(found) = &found {
            @if !found.items.is_empty() {
                (rows(cx, &found.items))
            } @else if active.is_empty() {
                (empty_state(cx, "no-events", filters::first_step(cx)))
            } @else {
                (empty_state(cx, "no-match", html! {}))
            }
            (pager(cx, found.next_cursor))
        }
    };
    let page =
        Page::new("events", cx.t("nav-events"), html! { (bar) (filters::results(cx, results)) });
    Ok(page.actions(filters::live_switch(cx, &active)).status(form.status()).into())
}

/// Renders one step of a search of bodies. The console's script fetches the following steps.
fn matches(cx: &ViewContext, found: &EventList, progress: &SearchProgress) -> Markup {
    let next = found
        .next_cursor
        .map(|cursor| cx.url.persistent_query().with("cursor", cursor).link(&cx.url.path));
    let continues = next.as_ref().filter(|_| found.items.len() < DEFAULT_PAGE_LEN);
    html! {
        div.stack #matches {
            (rows(cx, &found.items))
            div.stack #search-progress data-continues=[continues] {
                @if let Some(next) = &next {
                    progress value=(progress.percent) max="100" aria-label=(cx.t("search")) {}
                    div.actions {
                        span.muted {
                            (cx.t_count("searched-percent", progress.percent.into()))
                            @if let Some(reached) = progress.reached { " " (cx.t("searched-back-to")) " " (time(reached)) }
                        }
                        button type="button" data-stops { (cx.t("stop-search")) }
                        a.button rel="next" href=(next) { (cx.t("search-further")) }
                    }
                } @else {
                    @if found.items.is_empty() { (empty_state(cx, "no-match", html! {})) }
                    p.muted role="status" { (cx.t("searched-all")) }
                }
            }
        }
    }
}

pub fn event_path(cx: &ViewContext, event: &Event) -> String {
    cx.url.in_app(&event.app_id, format!("/events/{}", event.event_id))
}

pub fn rows(cx: &ViewContext, events: &[Event]) -> Markup {
    table(
        cx,
        &[
            "field-eventType",
            "field-eventId",
            "field-resourceId",
            "app",
            "field-dropped",
            "created",
        ],
        html! {
            @for event in events {
                tr {
                    td {
                        a.main href=(event_path(cx, event)) { (event.event_type) } " "
                        (states::erased_badge(cx, event.erased_at))
                    }
                    td {
                        code { (event.event_id) }
                        @if let Some(id) = &event.source_event_id { code.under { (id) } }
                    }
                    td { (or_dash(event.resource_id.as_ref())) }
                    td { (event.app_id) }
                    td {
                        @match (states::replay_badge(cx, event.replay_status), event.drop_reason) {
                            (Some(badge), _) => (badge),
                            (None, Some(reason)) => (badge(Tone::Plain, cx.label("reason", reason))),
                            (None, None) => span.muted { (cx.t("forwarded")) },
                        }
                    }
                    td { (time(event.created_at)) }
                }
            }
        },
    )
}
