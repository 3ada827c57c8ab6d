use super::endpoints::endpoint_options;
use super::prelude::*;
use crate::console::view::filters;
use crate::console::visit::Owner;
use hookpost_core::delivery::DeliveryStatus::{self, *};
use hookpost_service::log::{Delivery, DeliveryQuery};

/// Those that the service takes. `appId` chooses whose log it is.
const FILTERS: &[&str] = &["eventId", "eventType", "endpointId", "status", "since", "until"];
const STATUSES: [DeliveryStatus; 4] = [Pending, Succeeded, Failed, Dropped];

pub fn routes() -> Routes {
    Routes::new().route("/deliveries", show(list))
}

pub fn query(v: &Visit) -> Result<DeliveryQuery> {
    Ok(DeliveryQuery { cursor: v.paging()?.cursor, ..v.query.parse_query(FILTERS)? })
}

async fn list(v: V) -> Result<Reply> {
    let owner = v.owner().await;
    let endpoints = match &owner {
        Ok(Owner::App(scope)) => Some(v.service.endpoints.list_all(scope).await?),
        _ => None,
    };
    let found = async { v.service.log.deliveries(owner?.reader(), query(&v)?).await }.await;
    let (form, found) = filters::outcome(&v, found)?;
    let chosen = filters::chosen(&v, FILTERS);
    let statuses = STATUSES.map(|status| (status.to_string(), v.named("status", status)));
    let bar = filters::bar(&v, &form, &chosen, |f| {
        html! {
            @match &endpoints {
                Some(endpoints) => (f.field("endpointId").choice(endpoint_options(&v, endpoints))),
                None => (f.field("endpointId").text()),
            }
            (f.field("status").choice([(String::new(), v.t("all"))].into_iter().chain(statuses)))
        }
    });
    let results = html! {
        @if let Some(found) = &found {
            @if !found.items.is_empty() {
                (rows(&v, &found.items))
            } @else if chosen.is_empty() {
                (empty(&v, "no-deliveries", filters::first_step(&v)))
            } @else {
                (empty(&v, "no-match", html! {}))
            }
            (pager(&v, found.next_cursor))
        }
    };
    let actions = html! {
        (filters::live_switch(&v, &chosen))
        a.button download data-working=(v.t("exporting")) href=(chosen.link(&v.here("/deliveries.csv"))) {
            (v.t("export-csv"))
        }
        @if v.is_in_app() {
            @let selection = chosen.only(&["endpointId", "since", "until"]).with("eventTypes", chosen.get("eventType"));
            (link_button(selection.link(&v.here("/replays/new")), v.t("new-replay")))
        }
    };
    let body = html! { (bar) (filters::results(&v, results)) };
    Ok(Page::new("deliveries", v.t("nav-deliveries"), body)
        .actions(actions)
        .status(form.status())
        .into())
}

pub fn rows(v: &Visit, deliveries: &[Delivery]) -> Markup {
    let columns = ["field-status", "event", "sent-to", "result", "attempts", "created"];
    html! {
        div.log {
            (table(v, &columns, html! {
                @for delivery in deliveries {
                    @let event = format!("/events/{}#{}", delivery.event_id, delivery.delivery_id);
                    tr {
                        td { (states::delivery_badge(v, delivery.status)) }
                        td {
                            a.main href=(v.in_app(&delivery.app_id, event)) { (delivery.event_type) }
                            code.under { (delivery.event_id) }
                        }
                        td {
                            @match &delivery.callback_url {
                                Some(url) => (short_url(url)),
                                None => code.url { (delivery.endpoint_id) },
                            }
                            @if !v.is_in_app() { span.under { (delivery.app_id) } }
                        }
                        td { (result(v, delivery)) }
                        td.number { (delivery.attempt_count) }
                        td { (time(delivery.created_at)) }
                    }
                }
            }))
        }
    }
}

fn result(v: &Visit, delivery: &Delivery) -> Markup {
    html! {
        @if let Some(attempt) = &delivery.last_attempt {
            @if let Some(status) = attempt.response_status { (states::http_status(status)) " " }
            @match attempt.error_kind {
                Some(kind) => (states::failure_name(v, kind, attempt.response_status)),
                None => span.muted { (milliseconds(attempt.duration_ms.into())) },
            }
        }
        span.under[delivery.last_attempt.is_some()] {
            @match (delivery.held_by, delivery.reason) {
                (Some(held), _) => (states::held(v, held)),
                (None, Some(reason)) => (v.named("reason", reason)),
                (None, None) => @if delivery.status == Pending { (v.t("sending")) },
            }
        }
    }
}
