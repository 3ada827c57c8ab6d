use super::prelude::*;
use crate::console::view::filters;
use hookpost_service::log::{Event, EventQuery};

const FILTERS: &[&str] = &["eventId", "eventType", "dropped", "since", "until"];

pub fn routes() -> Routes {
    Routes::new().route("/events", show(list))
}

async fn list(v: V) -> Result<Reply> {
    let found = async {
        let owner = v.owner().await?;
        let query = EventQuery { cursor: v.paging()?.cursor, ..v.query.parse_query(FILTERS)? };
        v.service.log.events(owner.reader(), query).await
    };
    let (form, found) = filters::outcome(&v, found.await)?;
    let chosen = filters::chosen(&v, FILTERS);
    let fates = [("", v.t("all")), ("false", v.t("forwarded")), ("true", v.t("status-DROPPED"))];
    let bar = filters::bar(&v, &form, &chosen, |f| {
        f.field("dropped").choice(fates.map(|(value, label)| (value.into(), label)))
    });
    let results = html! {
        @if let Some(found) = &found {
            @if !found.items.is_empty() {
                (rows(&v, &found.items))
            } @else if chosen.is_empty() {
                (empty(&v, "no-events", filters::first_step(&v)))
            } @else {
                (empty(&v, "no-match", html! {}))
            }
            (pager(&v, found.next_cursor))
        }
    };
    let page =
        Page::new("events", v.t("nav-events"), html! { (bar) (filters::results(&v, results)) });
    Ok(page.actions(filters::live_switch(&v, &chosen)).status(form.status()).into())
}

pub fn event_path(v: &Visit, event: &Event) -> String {
    v.in_app(&event.app_id, format!("/events/{}", event.event_id))
}

pub fn rows(v: &Visit, events: &[Event]) -> Markup {
    table(
        v,
        &["field-eventType", "field-eventId", "app", "field-dropped", "created"],
        html! {
            @for event in events {
                tr {
                    td { a.main href=(event_path(v, event)) { (event.event_type) } }
                    td {
                        code { (event.event_id) }
                        @if let Some(id) = &event.source_event_id { code.under { (id) } }
                    }
                    td { (event.app_id) }
                    td {
                        @match event.drop_reason {
                            Some(reason) => (badge(Tone::Plain, v.named("reason", reason))),
                            None => span.muted { (v.t("forwarded")) },
                        }
                    }
                    td { (time(event.created_at)) }
                }
            }
        },
    )
}
