//! The pending deliveries of each endpoint, and the buttons that retry or cancel them.

use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get, post};
use crate::console::messages::format_count;
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::parse_field;
use crate::console::view::components::{
    empty_state, live_region, pager, post_button, relative_time, short_url, table,
};
use crate::console::view::dialogs::{Dialog, pending_lost};
use crate::console::view::page::Page;
use crate::console::view::states;
use hookpost_core::ids::EndpointId;
use hookpost_service::access::{AppScope, Portal};
use hookpost_service::backlog::Backlog;
use hookpost_service::backlog_actions::{BacklogRetry, Cancellation};
use hookpost_service::error::Result;
use hookpost_service::wait_reasons::WaitCause;
use maud::{Markup, html};
use std::sync::Arc;
use std::time::Duration;

/// The checkbox of a form that can narrow which events are sent.
pub const CANCEL_UNMATCHED: &str = "cancelUnmatched";
const REFRESH_SECONDS: u32 = 5;
/// The age of a count is shown once it is this old.
const NOTABLE_AGE: Duration = Duration::from_secs(1);

pub fn routes() -> Routes {
    Routes::new().route("/backlog", get(list))
}

pub fn action_routes() -> Routes {
    Routes::new()
        .route("/backlog/{id}/cancel", post(cancel))
        .route("/backlog/{id}/retry", post(retry))
}

async fn retry(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let retry =
        BacklogRetry { endpoint_id: Some(parse_field("endpointId", cx.url.id())?), until: None };
    let retried = req.services.backlog_actions.retry(&req.app().await?, retry).await;
    let found_none = retried.as_ref().is_ok_and(|retried| retried.count == 0);
    let done = if found_none { "backlog-not-retried" } else { "backlog-retried" };
    Ok(Reply::from_result(retried, &cx.url.here("/backlog"), done))
}

async fn cancel(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let endpoint_id = Some(parse_field("endpointId", cx.url.id())?);
    let cancellation = Cancellation { endpoint_id, until: None, unmatched: None };
    let cancelled = req.services.backlog_actions.cancel(&req.app().await?, cancellation).await;
    Ok(Reply::from_result(cancelled, &cx.url.here("/backlog"), "backlog-cancelled"))
}

/// Cancels the pending deliveries that no longer match, and returns their number.
pub async fn cancel_unmatched(
    req: &PageRequest,
    scope: &AppScope<Portal>,
    endpoint_id: Option<EndpointId>,
) -> Result<usize> {
    let cancellation = Cancellation { endpoint_id, until: None, unmatched: Some(true) };
    Ok(req.services.backlog_actions.cancel(scope, cancellation).await?.count)
}

/// Returns the name of the flash message for a form that may have cancelled deliveries.
pub fn saved_message(cancelled: Option<usize>) -> &'static str {
    match cancelled {
        None => "saved",
        Some(0) => "saved-all-match",
        Some(_) => "saved-and-cancelled",
    }
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let found =
        req.services.backlogs.list(req.log_scope().await?.read_scope(), &cx.url.paging()?).await?;
    let content = html! {
        @if found.items.is_empty() { (empty_state(cx, "no-backlog", html! {})) } @else { (rows(cx, &found.items)) }
        (pager(cx, found.next_cursor))
    };
    let page = Page::new(
        "backlog",
        cx.t("nav-backlog"),
        live_region("backlog", Some(REFRESH_SECONDS), content),
    );
    Ok(page.lead(cx.t("nav-backlog.help")).into())
}

pub fn pending_path(cx: &ViewContext, backlog: &Backlog) -> String {
    cx.url.in_app(
        &backlog.app_id,
        format!("/deliveries?endpointId={}&status=PENDING", backlog.endpoint_id),
    )
}

/// Renders how many of an endpoint's deliveries are waiting for each reason.
pub fn wait_reasons(cx: &ViewContext, backlog: &Backlog) -> Markup {
    let waiting: u64 = backlog.holds.iter().map(|group| group.count).sum();
    html! {
        ul.waits {
            @for group in &backlog.holds { li { b { (format_count(group.count)) } " " (states::wait_reason(cx, group.reason)) } }
            @if backlog.pending_count > waiting {
                li { b { (format_count(backlog.pending_count - waiting)) } " " (cx.t("sending")) }
            }
            @if cx.now.since(backlog.counted_at) >= NOTABLE_AGE {
                li.muted { (cx.t("counted-at")) " " (relative_time(backlog.counted_at)) }
            }
        }
    }
}

pub fn rows(cx: &ViewContext, backlogs: &[Backlog]) -> Markup {
    table(
        cx,
        &["field-endpointId", "status-PENDING", "oldest", "wait-reason", ""],
        html! {
            @for backlog in backlogs {
                tr {
                    @let name = states::name_of(cx, backlog.callback_url.as_deref(), &backlog.endpoint_id);
                    td {
                        a.main href=(pending_path(cx, backlog)) { (short_url(&name)) }
                        (states::endpoint_notes(cx, &backlog.app_id, backlog.description.as_ref(), &backlog.endpoint_id))
                    }
                    td.number { a href=(pending_path(cx, backlog)) { (format_count(backlog.pending_count)) } }
                    td { (relative_time(backlog.oldest_at)) }
                    td { (wait_reasons(cx, backlog)) }
                    @let item_path = cx.url.in_app(&backlog.app_id, format!("/backlog/{}", backlog.endpoint_id));
                    td {
                        div.actions {
                            @let causes = || backlog.holds.iter().map(|group| group.reason.cause);
                            @if causes().any(|cause| cause == WaitCause::Circuit) {
                                (states::reset_button(cx, &backlog.app_id, &backlog.endpoint_id))
                            } @else if causes().any(states::retry_ends) {
                                (post_button(cx, format!("{item_path}/retry"), cx.t("retry-backlog")))
                            }
                            (Dialog::new("cancel-backlog", format!("{item_path}/cancel"), &name)
                                .detail(backlog.description.as_ref())
                                .detail(Some(format!("{} · {}", backlog.app_id, backlog.endpoint_id)))
                                .consequence(pending_lost(cx, backlog.pending_count))
                                .button(cx))
                        }
                    }
                }
            }
        },
    )
}
