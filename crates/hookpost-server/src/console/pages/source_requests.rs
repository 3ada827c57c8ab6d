//! The tables that show what became of a source's requests.

use crate::console::context::ViewContext;
use crate::console::view::components::{Tone, badge, or_dash, table, time};
use crate::console::view::error::server_message;
use crate::console::view::states;
use hookpost_core::delivery::DeliveryStatus;
use hookpost_core::inbound::InboundOutcome;
use hookpost_service::sources::{ReceivedEvent, RequestView};
use maud::{Markup, html};

/// Renders the events that a source accepted.
pub fn accepted(cx: &ViewContext, events: &[ReceivedEvent]) -> Markup {
    let rows = html! {
        @for event in events {
            tr {
                td { a.main href=(event_path(cx, event)) { (event.event_type) } }
                td { (progress(cx, event)) }
                td { (sender_id(event.source_event_id.as_deref())) }
                td { (time(event.received_at)) }
            }
        }
    };
    table(cx, &["field-eventType", "forwarding", "sender-event-id", "received"], rows)
}

/// Renders a table around the [`row`]s of requests that were not forwarded.
pub fn table_of(cx: &ViewContext, rows: Markup) -> Markup {
    table(cx, &["result", "cause", "sender-event-id", "received"], rows)
}

pub fn row(cx: &ViewContext, request: &RequestView, source_path: Option<String>) -> Markup {
    let tone = match request.outcome {
        InboundOutcome::Handshake => Tone::Good,
        InboundOutcome::Duplicate | InboundOutcome::Stale => Tone::Plain,
        _ => Tone::Bad,
    };
    html! {
        tr {
            td { (badge(tone, cx.label("outcome", request.outcome))) }
            td.prose {
                (states::http_status(request.response_status)) " " (cx.help("outcome", request.outcome))
                @if request.outcome != InboundOutcome::Handshake { (server_message(cx, &request.message)) }
                @if let Some(original) = &request.original {
                    p { a href=(event_path(cx, original)) { (cx.t("original-event")) } " " (progress(cx, original)) }
                }
                @if let Some(path) = source_path { a href=(path) { (cx.t("go-to-source")) } }
            }
            td { (sender_id(request.source_event_id.as_deref())) }
            td { (time(request.received_at)) }
        }
    }
}

fn event_path(cx: &ViewContext, event: &ReceivedEvent) -> String {
    cx.url.here(format!("/events/{}", event.event_id))
}

fn sender_id(id: Option<&str>) -> Markup {
    or_dash(id.map(|id| html! { code.url title=(id) { (id) } }))
}

/// Shows why an event was dropped, unless a replay has sent it since, or else the status of its
/// deliveries.
fn progress(cx: &ViewContext, event: &ReceivedEvent) -> Markup {
    let is_unsent = event.statuses.iter().all(|(status, _)| *status == DeliveryStatus::Dropped);
    html! {
        @if let Some(reason) = event.drop_reason.filter(|_| is_unsent) {
            (badge(Tone::Warn, cx.label("reason", reason)))
        } @else {
            @for (status, count) in &event.statuses {
                (states::delivery_badge(cx, *status))
                @if *count > 1 { " × " (count) }
                " "
            }
        }
    }
}
