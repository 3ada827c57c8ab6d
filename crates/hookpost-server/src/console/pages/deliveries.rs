//! The filtered list of a tenant's or an app's deliveries.

use super::endpoints::endpoint_options;
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::{LogScope, PageRequest};
use crate::console::view::components::{
    download_link, empty_state, form_link, milliseconds, pager, short_url, table, time,
};
use crate::console::view::form::Fields;
use crate::console::view::page::Page;
use crate::console::view::{filters, states};
use hookpost_core::delivery::DeliveryStatus::{self, *};
use hookpost_service::error::Result;
use hookpost_service::log::{Delivery, DeliveryQuery};
use maud::{Markup, html};
use std::sync::Arc;

/// The filters that are passed to the service. The `appId` filter selects the scope instead.
pub const FILTERS: &[&str] = &[
    "eventId",
    "replayId",
    "eventType",
    "resourceId",
    "messageId",
    "sourceId",
    "endpointId",
    "status",
    "since",
    "until",
];
const STATUSES: [DeliveryStatus; 4] = [Pending, Succeeded, Failed, Dropped];

pub fn routes() -> Routes {
    Routes::new().route("/deliveries", get(list))
}

pub fn query(cx: &ViewContext) -> Result<DeliveryQuery> {
    Ok(DeliveryQuery { cursor: cx.url.paging()?.cursor, ..cx.url.query.parse_query(FILTERS)? })
}

/// Returns a function that renders the filter by endpoint. In one app, that is a select.
pub async fn endpoint_filter(req: &PageRequest) -> Result<impl FnOnce(&Fields<'_>) -> Markup> {
    let options = match req.log_scope().await {
        Ok(LogScope::App(scope)) => {
            Some(endpoint_options(&req.cx, &req.services.endpoints.list_all(&scope).await?))
        }
        _ => None,
    };
    Ok(|f: &Fields<'_>| match options {
        Some(options) => f.field("endpointId").select(options),
        None => f.field("endpointId").text(),
    })
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let (owner, endpoint) = (req.log_scope().await, endpoint_filter(&req).await?);
    let found = async { req.services.log.deliveries(owner?.read_scope(), query(cx)?).await }.await;
    let (form, found) = filters::outcome(cx, found)?;
    let active = filters::active(cx, FILTERS);
    let statuses = STATUSES.map(|status| (status.to_string(), cx.label("status", status)));
    let bar = filters::bar(cx, &form, &active, |f| {
        html! {
            (endpoint(f))
            (f.field("status").select([(String::new(), cx.t("all"))].into_iter().chain(statuses)))
        }
    });
    let results = html! {
        @if let Some(found) = &found {
            @if !found.items.is_empty() {
                (rows(cx, &found.items))
            } @else if active.is_empty() {
                (empty_state(cx, "no-deliveries", filters::first_step(cx)))
            } @else {
                (empty_state(cx, "no-match", html! {}))
            }
            (pager(cx, found.next_cursor))
        }
    };
    let actions = html! {
        (filters::live_switch(cx, &active))
        (download_link(active.link(&cx.url.here("/deliveries.csv")), cx.t("export-csv"), cx.t("exporting")))
        @if cx.url.is_in_app() {
            (form_link(cx, active.clone().with("from", "deliveries").link(&cx.url.here("/replays/new")), cx.t("new-replay")))
        }
    };
    let body = html! { (bar) (filters::results(cx, results)) };
    Ok(Page::new("deliveries", cx.t("nav-deliveries"), body)
        .actions(actions)
        .status(form.status())
        .into())
}

pub fn rows(cx: &ViewContext, deliveries: &[Delivery]) -> Markup {
    let columns = ["field-status", "event", "sent-to", "result", "attempts", "created"];
    html! {
        div.log {
            (table(cx, &columns, html! {
                @for delivery in deliveries {
                    @let event = format!("/events/{}#{}", delivery.event_id, delivery.delivery_id);
                    tr {
                        td {
                            (states::delivery_badge(cx, delivery.status)) " "
                            (states::replay_badge(cx, delivery.replay_status).unwrap_or_default()) " "
                            (states::erased_badge(cx, delivery.erased_at))
                        }
                        td {
                            a.main href=(cx.url.in_app(&delivery.app_id, event)) { (delivery.event_type) }
                            code.under { (delivery.event_id) }
                            @if let Some(id) = &delivery.resource_id { span.under { (id) } }
                        }
                        td {
                            @match &delivery.callback_url {
                                Some(url) => (short_url(url)),
                                None => code.url { (delivery.endpoint_id) },
                            }
                            (states::endpoint_notes(cx, &delivery.app_id, None, &delivery.endpoint_id))
                        }
                        td { (result(cx, delivery)) }
                        td.number { (delivery.attempt_count) }
                        td { (time(delivery.created_at)) }
                    }
                }
            }))
        }
    }
}

fn result(cx: &ViewContext, delivery: &Delivery) -> Markup {
    html! {
        @if let Some(attempt) = &delivery.last_attempt {
            @if let Some(status) = attempt.response_status { (states::http_status(status)) " " }
            @match attempt.error_kind {
                Some(kind) => (states::failure_name(cx, kind, attempt.response_status)),
                None => span.muted { (milliseconds(attempt.duration_ms.into())) },
            }
        }
        span.under[delivery.last_attempt.is_some()] {
            @match (delivery.held_by, delivery.reason) {
                (Some(reason), _) => (states::wait_reason(cx, reason)),
                (None, Some(reason)) => (cx.label("reason", reason)),
                (None, None) => @if delivery.status == Pending { (cx.t("sending")) },
            }
        }
    }
}
