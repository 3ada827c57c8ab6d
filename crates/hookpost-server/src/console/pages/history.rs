//! The history of changes to an app's endpoints and circuit breakers.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{actor, empty_state, pager, short_url, table, time};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_service::error::Result;
use hookpost_service::history::HistoryEntry;
use maud::{Markup, html};
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new().route("/history", get(list))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let scope = req.app().await?;
    let history = req
        .services
        .history
        .list(&scope, cx.url.query.parse_query(&["endpointId", "cursor"])?)
        .await?;
    let endpoints = req.services.endpoints.list_all(&scope).await?;
    let rows = html! {
        @for entry in &history.items {
            @let endpoint = endpoints.iter().find(|one| Some(&one.endpoint_id) == entry.endpoint_id.as_ref());
            tr {
                td { strong { (cx.label("action", entry.action)) } (details(cx, entry)) }
                td {
                    @match (endpoint, &entry.endpoint_id) {
                        (Some(endpoint), Some(id)) => {
                            a href=(cx.url.here(format!("/endpoints/{id}"))) { (short_url(&states::endpoint_name(cx, endpoint))) }
                            code.under title=(id) { (states::short_id(id)) }
                        }
                        (_, Some(id)) => code { (id) },
                        (_, None) => (cx.t("all-subscriptions")),
                    }
                }
                td { (actor(cx, &entry.actor)) }
                td { (time(entry.created_at)) }
            }
        }
    };
    let body = html! {
        @if history.items.is_empty() {
            (empty_state(cx, "no-history", html! {}))
        } @else {
            (table(cx, &["change", "field-endpointId", "changed-by", "when"], rows))
        }
        (pager(cx, history.next_cursor))
    };
    Ok(Page::new("history", cx.t("nav-history"), body).lead(cx.t("nav-history.help")).into())
}

fn details(cx: &ViewContext, entry: &HistoryEntry) -> Markup {
    let fields: Vec<_> = entry.fields.iter().map(|field| cx.label("field", field)).collect();
    html! {
        @if let Some(cause) = entry.cause { span.under { (cx.label("cause", cause)) } }
        @if !fields.is_empty() { span.under { (fields.join(&cx.t("comma"))) } }
    }
}
