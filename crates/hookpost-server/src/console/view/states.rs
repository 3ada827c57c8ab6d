//! Shows the states of deliveries and endpoints, and explains why attempts failed.

use super::components::{Tone, badge, notice, post_button, relative_time};
use super::error::server_message;
use crate::console::context::ViewContext;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind};
use hookpost_core::endpoint::{EndpointStatus, TypePattern};
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::wait_reasons::WaitReason;
use maud::{Markup, html};

pub fn delivery_badge(cx: &ViewContext, status: DeliveryStatus) -> Markup {
    let tone = match status {
        DeliveryStatus::Pending => Tone::Warn,
        DeliveryStatus::Succeeded => Tone::Good,
        DeliveryStatus::Failed => Tone::Bad,
        DeliveryStatus::Dropped => Tone::Plain,
    };
    badge(tone, cx.label("status", status))
}

pub fn erased_badge(cx: &ViewContext, erased_at: Option<Timestamp>) -> Markup {
    html! { @if erased_at.is_some() { (badge(Tone::Plain, cx.t("erased"))) } }
}

/// Returns the time at which the endpoint's pause ends, or `None` if it is not paused.
pub fn paused_until(cx: &ViewContext, endpoint: &EndpointView) -> Option<Timestamp> {
    endpoint.paused_until.filter(|&until| until > cx.now)
}

/// Returns what an endpoint is called: its URL, or else the end of its id.
pub fn endpoint_name(cx: &ViewContext, endpoint: &EndpointView) -> String {
    name_of(cx, endpoint.callback_url.as_deref(), &endpoint.endpoint_id)
}

/// Like [`endpoint_name`], for a caller that has only these two.
pub fn name_of(cx: &ViewContext, url: Option<&str>, id: &EndpointId) -> String {
    // An id starts with the time, so it is the end that tells two apart.
    let end = id.as_str().len().saturating_sub(6);
    url.map_or_else(
        || cx.t_name("pull-endpoint", format!("…{}", &id.as_str()[end..])),
        String::from,
    )
}

pub fn endpoint_badges(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    let is_active = endpoint.status == EndpointStatus::Active;
    html! {
        span.badges {
            (badge(if is_active { Tone::Good } else { Tone::Plain }, cx.label("endpoint", endpoint.status)))
            @if paused_until(cx, endpoint).is_some() { (badge(Tone::Warn, cx.t("wait-PAUSE"))) }
            @if endpoint.circuit_state != CircuitState::Closed {
                (badge(Tone::Warn, cx.label("circuit", endpoint.circuit_state)))
            }
            @if endpoint.failure_count > 0 {
                (badge(Tone::Bad, cx.t_count("consecutive-failures", endpoint.failure_count.into())))
            }
        }
    }
}

pub fn event_types(cx: &ViewContext, patterns: &[TypePattern], max_shown: usize) -> Markup {
    html! {
        span.badges {
            @for pattern in patterns.iter().take(max_shown) {
                @if *pattern == TypePattern::All { (cx.t("all-types")) } @else { code.chip { (pattern) } }
            }
            @if patterns.len() > max_shown { span.muted { "+" (patterns.len() - max_shown) } }
        }
    }
}

pub fn wait_reason(cx: &ViewContext, reason: WaitReason) -> Markup {
    html! {
        span title=(cx.help("wait", reason.cause)) { (cx.label("wait", reason.cause)) }
        @if let Some(until) = reason.until { span.muted { " · " (relative_time(until)) } }
    }
}

pub fn next_probe(cx: &ViewContext, open_until: Timestamp) -> Markup {
    html! {
        @if open_until > cx.now { (cx.t("next-probe")) " " (relative_time(open_until)) } @else { (cx.t("probe-is-due")) }
    }
}

pub fn open_circuit(cx: &ViewContext, until: Timestamp, endpoint: &EndpointId) -> Markup {
    notice(
        Tone::Warn,
        html! {
            // `aria-live="off"` stops a screen reader from announcing the countdown every second.
            strong aria-live="off" { (cx.t("circuit-is-open")) " " (next_probe(cx, until)) }
            p { (cx.t("circuit-is-open.help")) }
            @if cx.session.is_developer() {
                @let reset = cx.url.here(format!("/circuit/reset?endpointId={endpoint}"));
                (post_button(cx, reset, cx.t("reset-circuit")))
            }
        },
    )
}

/// Returns the id of the most specific message for a failure: the one for its HTTP status, or else
/// for the status's class, or else for the kind of error.
fn failure_key(cx: &ViewContext, kind: ErrorKind, status: Option<u16>) -> String {
    let status = status.filter(|_| kind == ErrorKind::Status);
    let keys =
        status.into_iter().flat_map(|s| [format!("http-{s}"), format!("http-{}xx", s / 100)]);
    keys.into_iter().find(|key| cx.optional(key).is_some()).unwrap_or(format!("failure-{kind}"))
}

pub fn failure_name(cx: &ViewContext, kind: ErrorKind, status: Option<u16>) -> String {
    cx.t(&failure_key(cx, kind, status))
}

/// Renders what a failure means and how to fix it.
pub fn failure(cx: &ViewContext, error: &AttemptError, status: Option<u16>) -> Markup {
    let key = failure_key(cx, error.kind, status);
    html! {
        div.cause {
            p { (cx.advice(&format!("{key}.help"))) }
            (server_message(cx, &error.message))
        }
    }
}

pub fn http_status(status: u16) -> Markup {
    let tone = if (200..300).contains(&status) { Tone::Good } else { Tone::Bad };
    html! { code class={ "http " (tone.class()) } { (status) } }
}
