//! Shows one delivery: its current state, and then its attempts from the latest to the first.

use super::components::{form_link, header_lines, milliseconds, post_button, short_url, time};
use super::{body, states};
use crate::console::context::ViewContext;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::transformation::LoggedRequest;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::log::{Attempt, Delivery, DeliveryDetail};
use hookpost_service::wait_reasons::WaitCause;
use maud::{Markup, html};

/// What a replay to a delivery's endpoint would do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    /// It is not offered, because there is a pending or a later delivery.
    Superseded,
    /// It would send an event that the endpoint has missed.
    Missed,
    /// It would send the event a second time.
    Duplicate,
}

/// Renders a delivery. `endpoint` is `None` if the endpoint has been deleted.
pub fn delivery(
    cx: &ViewContext,
    event_path: &str,
    DeliveryDetail { delivery, attempts }: &DeliveryDetail,
    endpoint: Option<&EndpointView>,
    replay: Replay,
) -> Markup {
    let (id, endpoint_id) = (delivery.delivery_id, &delivery.endpoint_id);
    let endpoint_path = cx.url.here(format!("/endpoints/{endpoint_id}"));
    let url = endpoint.and_then(|endpoint| endpoint.callback_url.as_deref());
    html! {
        section.card.delivery id=(id) {
            div.card-head {
                (states::delivery_badge(cx, delivery.status))
                (states::replay_badge(cx, delivery.replay_status).unwrap_or_default())
                h2 {
                    @match endpoint {
                        Some(endpoint) => a href=(endpoint_path) { (short_url(&states::endpoint_name(cx, endpoint))) },
                        None => (cx.t("deleted-endpoint")),
                    }
                }
                code.muted title=(endpoint_id) { (states::short_id(endpoint_id)) }
            }
            ol.timeline {
                (current_state(cx, delivery))
                @for (age, one) in attempts.iter().rev().enumerate() {
                    (attempt(cx, one, age == 0, url, &format!("{event_path}/{id}")))
                }
            }
            div.card-foot {
                span.muted { code { (id) } " · " (time(delivery.created_at)) }
                div.actions {
                    @if let Some(endpoint) = endpoint { (actions(cx, event_path, delivery, endpoint, replay)) }
                }
            }
        }
    }
}

fn actions(
    cx: &ViewContext,
    event_path: &str,
    delivery: &Delivery,
    endpoint: &EndpointView,
    replay: Replay,
) -> Markup {
    let (id, endpoint_id) = (delivery.delivery_id, &delivery.endpoint_id);
    let endpoint_path = cx.url.here(format!("/endpoints/{endpoint_id}"));
    let edit_path = format!("{endpoint_path}/edit?event={}", delivery.event_id);
    let edit = form_link(cx, edit_path, cx.t("edit-endpoint"));
    let replay_path = format!("{event_path}/replay?endpointId={endpoint_id}");
    let can_retry = |cause| cause == WaitCause::Circuit || states::retry_ends(cause);
    // An open circuit would hold the delivery back, whatever it is waiting for now.
    let retry = delivery.held_by.is_some_and(|reason| can_retry(reason.cause)).then_some(
        match endpoint.circuit_state {
            CircuitState::Closed => ("retry-now", ""),
            _ => ("retry-past-circuit", "?closeCircuit=true"),
        },
    );
    html! {
        @match replay {
            _ if delivery.status == DeliveryStatus::Pending => {
                (edit)
                (states::endpoint_dialog(cx, "cancel-delivery", format!("{event_path}/{id}/cancel"), endpoint).button(cx))
                @if let Some((label, query)) = retry { (post_button(cx, format!("{event_path}/{id}/retry{query}"), cx.t(label))) }
            }
            _ if delivery.erased_at.is_some() || endpoint.status != EndpointStatus::Active => {}
            Replay::Superseded => {}
            Replay::Missed => { (edit) (post_button(cx, replay_path, cx.t("replay-here"))) }
            Replay::Duplicate => {
                (states::endpoint_dialog(cx, "replay-again", format!("{replay_path}&again=true"), endpoint).button(cx))
            }
        }
    }
}

fn current_state(cx: &ViewContext, delivery: &Delivery) -> Markup {
    html! {
        @if let Some(reason) = delivery.held_by {
            li.warn {
                strong { (states::wait_reason(cx, reason)) }
                p.muted { (cx.help("wait", reason.cause)) }
            }
        } @else if let Some(reason) = delivery.reason {
            li {
                strong { (cx.label("reason", reason)) }
                p.muted {
                    @match delivery.replay_status {
                        Some(DeliveryStatus::Succeeded) => (cx.t("delivered-since.help")),
                        Some(_) => (cx.t("replayed-since")),
                        None => (cx.help("reason", reason)),
                    }
                }
            }
        } @else if delivery.status == DeliveryStatus::Pending {
            li.warn { strong { (cx.t("sending")) } p.muted { (cx.t("sending.help")) } }
        }
    }
}

fn attempt(
    cx: &ViewContext,
    attempt: &Attempt,
    is_latest: bool,
    current_url: Option<&str>,
    delivery_path: &str,
) -> Markup {
    let status = attempt.response_status;
    html! {
        li class=(if attempt.error.is_some() { "bad" } else { "good" }) {
            details open[is_latest] {
                summary {
                    strong { (cx.t_count("attempt-number", attempt.number.into())) }
                    (states::attempt_result(cx, attempt))
                    span.muted.when { (milliseconds(attempt.duration_ms.into())) " · " (time(attempt.started_at)) }
                }
                @if let Some(error) = &attempt.error { (states::failure(cx, error, status)) }
                @if let Some(url) = attempt.callback_url.as_deref().filter(|url| Some(*url) != current_url) {
                    p.muted { (cx.t("sent-to")) " " code { (url) } }
                }
                @if let Some(request) = &attempt.request {
                    p.muted { (cx.t("transformed-request")) }
                    (transformed_request(cx, request))
                }
                @if let Some(headers) = &attempt.request_headers {
                    details.collapsible {
                        summary { (cx.t("request-headers")) }
                        (header_lines(headers))
                    }
                }
                @if let Some(headers) = &attempt.response_headers {
                    details.collapsible {
                        summary { (cx.t("response-headers")) }
                        (header_lines(headers))
                    }
                }
                @match attempt.response_body.as_deref() {
                    Some("") => p.muted { (cx.t("empty-response-body")) },
                    Some(reply) => { p.muted { (cx.t("response-body")) } pre.reply tabindex="0" { code { (reply) } } },
                    None => {},
                }
                @let is_whole = attempt.request.as_ref().is_none_or(|it| it.body.len() == it.body_length);
                @if attempt.request_headers.is_some() && is_whole {
                    p { a href={ (delivery_path) "/curl?attempt=" (attempt.number) } { (cx.t("as-curl")) } }
                }
            }
        }
    }
}

/// Renders what a transformation made of an event.
pub fn transformed_request(cx: &ViewContext, request: &LoggedRequest) -> Markup {
    html! {
        (body::readable(&request.body))
        @if request.body_length > request.body.len() { p.muted { (cx.t_count("start-of-body", request.body_length as u64)) } }
        @for (name, value) in &request.headers { p { code { (name) ": " (value) } } }
        @if !request.ignored.is_empty() { p.muted { (cx.t_name("script-cannot-set", request.ignored.join(", "))) } }
    }
}
