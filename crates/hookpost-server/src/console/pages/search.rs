//! Search by id. If there is exactly one whole match, it redirects to that.

use super::{apps, events, source_requests};
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{card, card_with, empty_state, link_button};
use crate::console::view::page::Page;
use hookpost_service::apps::App;
use hookpost_service::error::Result;
use maud::html;
use std::sync::Arc;

pub fn routes() -> Routes {
    Routes::new().route("/search", get(search))
}

async fn search(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    // Ids are often copied out of JSON, with their quotes.
    let text = cx.url.query.get("q").trim_matches(['"', '\'', ',']);
    let mut found = req.services.search.find(req.log_scope().await?.read_scope(), text).await?;
    // The portal has no pages for sources that these results could link to.
    found.unforwarded_requests.retain(|_| !cx.url.is_portal);
    let delivery = found.delivery.as_ref();
    let delivery =
        delivery.map(|(app, event, key)| cx.url.in_app(app, format!("/events/{event}#{key}")));
    let endpoint =
        found.endpoint.as_ref().map(|(app, id)| cx.url.in_app(app, format!("/endpoints/{id}")));
    let is_named = |app: &&App| {
        app.app_id.as_str() == text || app.uid.as_ref().is_some_and(|uid| uid.as_str() == text)
    };
    let app = found.apps.iter().find(is_named);
    let of_resource = Values::default().with("resourceId", text).link(&cx.url.here("/events"));
    let hits: Vec<_> = (found.events.iter().map(|event| events::event_path(cx, event)))
        .chain(found.of_resource.items.iter().map(|_| of_resource.clone()).take(1))
        .chain(delivery.clone())
        .chain(endpoint.clone())
        .chain(app.map(|app| cx.url.in_app(&app.app_id, "")))
        .collect();
    if let ([only], []) = (&hits[..], &found.unforwarded_requests[..]) {
        return Ok(Reply::Redirect(only.clone()));
    }

    let body = html! {
        @for path in delivery.iter().chain(&endpoint) { p { a href=(path) { code { (text) } } } }
        @if !found.events.is_empty() { (card(cx.t("nav-events"), events::rows(cx, &found.events))) }
        @if !found.of_resource.items.is_empty() {
            @let all = html! { a href=(of_resource) { (cx.t("see-all")) } };
            (card_with(cx.t("events-of-resource"), all, events::rows(cx, &found.of_resource.items)))
        }
        @if !found.unforwarded_requests.is_empty() {
            (card(cx.t("not-forwarded"), source_requests::table_of(cx, html! {
                @for one in &found.unforwarded_requests {
                    @let path = cx.url.in_app(&one.app_id, format!("/sources/{}", one.source_id));
                    (source_requests::row(cx, &one.request.clone().into(), Some(path)))
                }
            })))
        }
        @if !found.apps.is_empty() { (card(cx.t("nav-apps"), apps::rows(cx, &found.apps))) }
        @if hits.is_empty() && found.apps.is_empty() && found.unforwarded_requests.is_empty() {
            @let in_bodies = Values::default().with("containsText", text).link(&cx.url.here("/events"));
            (empty_state(cx, "nothing-found", link_button(in_bodies, cx.t("search-bodies"))))
        }
    };
    Ok(Page::new("", cx.t("search"), body).lead(html! { code { (text) } }).into())
}
