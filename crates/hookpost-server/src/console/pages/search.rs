use super::prelude::*;
use super::{apps, events, source};

pub fn routes() -> Routes {
    Routes::new().route("/search", show(search))
}

async fn search(v: V) -> Result<Reply> {
    // Ids are often copied out of JSON, with their quotes.
    let text = v.query.get("q").trim_matches(['"', '\'', ',']);
    let mut found = v.service.search.find(v.owner().await?.reader(), text).await?;
    // The portal has no page of a source to lead to.
    found.unforwarded_requests.retain(|_| !v.is_portal);
    let delivery = found.delivery.as_ref();
    let delivery =
        delivery.map(|(app, event, key)| v.in_app(app, format!("/events/{event}#{key}")));
    let endpoint =
        found.endpoint.as_ref().map(|(app, id)| v.in_app(app, format!("/endpoints/{id}")));
    let app = found.apps.first().filter(|app| app.app_id.as_str() == text || found.apps.len() == 1);
    let hits: Vec<_> = (found.events.iter().map(|event| events::event_path(&v, event)))
        .chain(delivery.clone())
        .chain(endpoint.clone())
        .chain(app.map(|app| v.in_app(&app.app_id, "")))
        .collect();
    if let ([only], []) = (&hits[..], &found.unforwarded_requests[..]) {
        return Ok(Reply::Redirect(only.clone()));
    }

    let body = html! {
        @for path in delivery.iter().chain(&endpoint) { p { a href=(path) { code { (text) } } } }
        @if !found.events.is_empty() { (card(v.t("nav-events"), events::rows(&v, &found.events))) }
        @if !found.unforwarded_requests.is_empty() {
            (card(v.t("not-forwarded"), source::request_table(&v, html! {
                @for one in &found.unforwarded_requests {
                    @let path = v.in_app(&one.app_id, format!("/sources/{}", one.source_id));
                    (source::request_row(&v, &one.request.clone().into(), Some(path)))
                }
            })))
        }
        @if !found.apps.is_empty() { (card(v.t("nav-apps"), apps::rows(&v, &found.apps))) }
        @if hits.is_empty() && found.apps.is_empty() && found.unforwarded_requests.is_empty() {
            (empty(&v, "nothing-found", link_button(v.here("/events"), v.t("go-to-events"))))
        }
    };
    Ok(Page::new("", v.t("search"), body).lead(html! { code { (text) } }).into())
}
