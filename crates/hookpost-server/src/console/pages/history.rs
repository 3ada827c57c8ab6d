use super::prelude::*;
use hookpost_service::history::HistoryEntry;

pub fn routes() -> Routes {
    Routes::new().route("/history", show(list))
}

async fn list(v: V) -> Result<Reply> {
    let scope = v.app().await?;
    let history =
        v.service.history.list(&scope, v.query.parse_query(&["endpointId", "cursor"])?).await?;
    let endpoints = v.service.endpoints.list_all(&scope).await?;
    let rows = html! {
        @for entry in &history.items {
            @let endpoint = endpoints.iter().find(|one| Some(&one.endpoint_id) == entry.endpoint_id.as_ref());
            tr {
                td { strong { (v.named("action", entry.action)) } (details(&v, entry)) }
                td {
                    @match (endpoint, &entry.endpoint_id) {
                        (Some(endpoint), Some(id)) => {
                            a href=(v.here(format!("/endpoints/{id}"))) { (short_url(&endpoint.callback_url)) }
                        }
                        (_, Some(id)) => code { (id) },
                        (_, None) => (v.t("all-subscriptions")),
                    }
                }
                td {
                    (v.named("actor", entry.actor.kind))
                    @if let Some(name) = entry.actor.name.as_ref().or(entry.actor.id.as_ref()) { span.under { (name) } }
                }
                td { (time(entry.created_at)) }
            }
        }
    };
    let body = html! {
        @if history.items.is_empty() {
            (empty(&v, "no-history", html! {}))
        } @else {
            (table(&v, &["change", "field-endpointId", "made-by", "when"], rows))
        }
        (pager(&v, history.next_cursor))
    };
    Ok(Page::new("history", v.t("nav-history"), body).lead(v.t("nav-history.help")).into())
}

fn details(v: &Visit, entry: &HistoryEntry) -> Markup {
    let fields: Vec<_> = entry.fields.iter().map(|field| v.named("field", field)).collect();
    html! {
        @if let Some(cause) = entry.cause { span.under { (v.named("because", cause)) } }
        @if !fields.is_empty() { span.under { (fields.join(&v.t("comma"))) } }
    }
}
