//! The filtered list of attempts, which the overview's figures count.

use super::deliveries::endpoint_filter;
use crate::console::context::ViewContext;
use crate::console::handler::{Routes, get};
use crate::console::reply::Reply;
use crate::console::request::PageRequest;
use crate::console::values::Values;
use crate::console::view::components::{empty_state, milliseconds, pager, short_url, table, time};
use crate::console::view::page::Page;
use crate::console::view::{filters, states};
use hookpost_service::error::Result;
use hookpost_service::log::{Attempt, AttemptQuery, Delivery};
use maud::{Markup, html};
use std::sync::Arc;

const FILTERS: &[&str] = &["endpointId", "succeeded", "since", "until"];

pub fn routes() -> Routes {
    Routes::new().route("/attempts", get(list))
}

/// Leads to the attempts that an endpoint's count of consecutive failures stands for.
pub async fn failure_streak(req: Arc<PageRequest>) -> Result<Reply> {
    let url = &req.cx.url;
    let since = req.services.overviews.streak_since(&req.app().await?, url.id()).await?;
    let filters = Values::default().with("endpointId", url.id()).with("succeeded", false);
    Ok(Reply::Redirect(filters.with_optional("since", since).link(&url.here("/attempts"))))
}

async fn list(req: Arc<PageRequest>) -> Result<Reply> {
    let cx = &req.cx;
    let found = async {
        let query =
            AttemptQuery { cursor: cx.url.paging()?.cursor, ..cx.url.query.parse_query(FILTERS)? };
        req.services.log_contents.attempts(req.log_scope().await?.read_scope(), query).await
    };
    let (form, found) = filters::outcome(cx, found.await)?;
    let endpoint = endpoint_filter(&req).await?;
    let outcomes =
        [("", cx.t("all")), ("true", cx.t("status-SUCCEEDED")), ("false", cx.t("status-FAILED"))];
    let fields = form.fields(cx, |f| {
        html! {
            @if !cx.url.is_in_app() { (f.field("appId").text()) }
            (endpoint(f))
            (f.field("succeeded").select(outcomes.map(|(value, label)| (value.into(), label))))
            (f.field("since").time())
            (f.field("until").time())
        }
    });
    let columns = ["result", "event", "sent-to", "attempt", "duration", "ended"];
    let body = html! {
        (filters::form(cx, &filters::active(cx, FILTERS), fields))
        @if let Some(found) = &found {
            @if found.items.is_empty() {
                (empty_state(cx, "no-match", html! {}))
            } @else {
                div.log { (table(cx, &columns, html! {
                    @for one in &found.items {
                        @for attempt in one.attempts.iter().rev() { (row(cx, &one.delivery, attempt)) }
                    }
                })) }
            }
            (pager(cx, found.next_cursor))
        }
    };
    let page = Page::new("deliveries", cx.t("nav-attempts"), body).lead(cx.advice("attempts-lead"));
    Ok(page.back(cx.url.here("/deliveries"), cx.t("nav-deliveries")).status(form.status()).into())
}

fn row(cx: &ViewContext, delivery: &Delivery, attempt: &Attempt) -> Markup {
    let event = format!("/events/{}#{}", delivery.event_id, delivery.delivery_id);
    let name = states::name_of(cx, attempt.callback_url.as_deref(), &delivery.endpoint_id);
    html! {
        tr {
            td { (states::attempt_result(cx, attempt)) }
            td {
                a.main href=(cx.url.in_app(&delivery.app_id, event)) { (delivery.event_type) }
                code.under { (delivery.event_id) }
            }
            td { (short_url(&name)) (states::endpoint_notes(cx, &delivery.app_id, None, &delivery.endpoint_id)) }
            td.number { (attempt.number) }
            td.number { (milliseconds(attempt.duration_ms.into())) }
            td { (time(attempt.time().end)) }
        }
    }
}
