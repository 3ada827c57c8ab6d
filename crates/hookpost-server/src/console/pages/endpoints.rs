//! The list of an app's endpoints.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::view::components::{
    empty_state, form_link, live_region, pager, primary_link, short_url, table,
};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::error::Result;
use maud::html;
use std::sync::Arc;

const MAX_TYPES_SHOWN: usize = 3;
const REFRESH_SECONDS: u32 = 5;

pub fn routes() -> Routes {
    Routes::new().route("/endpoints", get(list))
}

/// Returns the options of a select that chooses one endpoint or all of them.
pub fn endpoint_options(cx: &ViewContext, endpoints: &[EndpointView]) -> Vec<(String, String)> {
    let option = |endpoint: &EndpointView| {
        let name = states::endpoint_name(cx, endpoint);
        let url = name.trim_start_matches("https://");
        let label = match (endpoint.subscribed_type(), &endpoint.description) {
            (Some(event_type), _) => format!("{event_type} → {url}"),
            (None, Some(description)) => {
                format!("{url} ({description}, {})", states::short_id(&endpoint.endpoint_id))
            }
            (None, None) if endpoint.callback_url.is_none() => url.into(),
            (None, None) => format!("{url} ({})", states::short_id(&endpoint.endpoint_id)),
        };
        (endpoint.endpoint_id.to_string(), label)
    };
    [(String::new(), cx.t("all"))].into_iter().chain(endpoints.iter().map(option)).collect()
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let endpoints = req.services.endpoints.list(&req.app().await?, &cx.url.paging()?).await?;
    let rows = html! {
        @for endpoint in &endpoints.items {
            tr {
                td {
                    a.main href=(cx.url.here(format!("/endpoints/{}", endpoint.endpoint_id))) {
                        (short_url(&states::endpoint_name(cx, endpoint)))
                    }
                    @if let Some(description) = &endpoint.description { span.under { (description) } }
                }
                td { (states::event_types(cx, &endpoint.event_types, MAX_TYPES_SHOWN)) }
                td { code { (endpoint.profile) } }
                td { (states::endpoint_badges(cx, endpoint)) }
            }
        }
    };
    let body = html! {
        @if endpoints.items.is_empty() {
            (empty_state(cx, "no-endpoints", html! {}))
        } @else {
            (table(cx, &["field-endpointId", "field-eventTypes", "field-profile", "field-status"], rows))
        }
        (pager(cx, endpoints.next_cursor))
    };
    let body = live_region("endpoints", Some(REFRESH_SECONDS), body);
    let page = Page::new("endpoints", cx.t("nav-endpoints"), body).lead(cx.t("nav-endpoints.help"));
    let actions = html! {
        (form_link(cx, cx.url.here("/endpoints/new?kind=PULL"), cx.t("new-pull-endpoint")))
        (primary_link(cx, cx.url.here("/endpoints/new"), cx.t("new-endpoint")))
    };
    Ok(page.actions(actions).into())
}
