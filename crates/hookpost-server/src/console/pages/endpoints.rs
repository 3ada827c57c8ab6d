use super::prelude::*;
use hookpost_service::endpoints::EndpointView;

const TYPES_NAMED: usize = 3;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints", show(list))
}

/// For choosing one of them, or all.
pub fn endpoint_options(v: &Visit, endpoints: &[EndpointView]) -> Vec<(String, String)> {
    let option = |endpoint: &EndpointView| {
        let url = endpoint.callback_url.trim_start_matches("https://");
        let label = match endpoint.subscribed_type() {
            Some(event_type) => format!("{event_type} → {url}"),
            None => url.into(),
        };
        (endpoint.endpoint_id.to_string(), label)
    };
    [(String::new(), v.t("all"))].into_iter().chain(endpoints.iter().map(option)).collect()
}

async fn list(v: V) -> Result<Reply> {
    let endpoints = v.service.endpoints.list(&v.app().await?, &v.paging()?).await?;
    let rows = html! {
        @for endpoint in &endpoints.items {
            tr {
                td {
                    a.main href=(v.here(format!("/endpoints/{}", endpoint.endpoint_id))) {
                        (short_url(&endpoint.callback_url))
                    }
                    @if let Some(description) = &endpoint.description { span.under { (description) } }
                }
                td { (states::event_types(&v, &endpoint.event_types, TYPES_NAMED)) }
                td { code { (endpoint.profile) } }
                td { (states::endpoint_badges(&v, endpoint)) }
            }
        }
    };
    let body = html! {
        @if endpoints.items.is_empty() {
            (empty(&v, "no-endpoints", html! {}))
        } @else {
            (table(&v, &["field-callbackUrl", "field-eventTypes", "field-profile", "field-status"], rows))
        }
        (pager(&v, endpoints.next_cursor))
    };
    let page = Page::new("endpoints", v.t("nav-endpoints"), body).lead(v.t("nav-endpoints.help"));
    Ok(page.actions(main_link(v.here("/endpoints/new"), v.t("new-endpoint"))).into())
}
