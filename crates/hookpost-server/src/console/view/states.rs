//! The states of deliveries and endpoints, and the causes of failures, in plain words.

use super::parts::{Tone, action, badge, notice, relative};
use super::refusal::exact_words;
use crate::console::visit::Visit;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind};
use hookpost_core::endpoint::{EndpointStatus, TypePattern};
use hookpost_core::ids::EndpointId;
use hookpost_core::time::Timestamp;
use hookpost_engine::clock;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::wait_reasons::Held;
use maud::{Markup, html};

pub fn delivery_badge(v: &Visit, status: DeliveryStatus) -> Markup {
    let tone = match status {
        DeliveryStatus::Pending => Tone::Warn,
        DeliveryStatus::Succeeded => Tone::Good,
        DeliveryStatus::Failed => Tone::Bad,
        DeliveryStatus::Dropped => Tone::Plain,
    };
    badge(tone, v.named("status", status))
}

/// The end of its pause, while that lasts.
pub fn pause_of(endpoint: &EndpointView) -> Option<Timestamp> {
    endpoint.paused_until.filter(|&until| until > clock::now())
}

pub fn endpoint_badges(v: &Visit, endpoint: &EndpointView) -> Markup {
    let is_active = endpoint.status == EndpointStatus::Active;
    html! {
        span.badges {
            (badge(if is_active { Tone::Good } else { Tone::Plain }, v.named("endpoint", endpoint.status)))
            @if pause_of(endpoint).is_some() { (badge(Tone::Warn, v.t("hold-PAUSE"))) }
            @if endpoint.circuit_state != CircuitState::Closed {
                (badge(Tone::Warn, v.named("circuit", endpoint.circuit_state)))
            }
            @if endpoint.failure_count > 0 {
                (badge(Tone::Bad, v.count("failures-in-a-row", endpoint.failure_count.into())))
            }
        }
    }
}

pub fn event_types(v: &Visit, patterns: &[TypePattern], most: usize) -> Markup {
    html! {
        span.badges {
            @for pattern in patterns.iter().take(most) {
                @if *pattern == TypePattern::All { (v.t("all-types")) } @else { code.chip { (pattern) } }
            }
            @if patterns.len() > most { span.muted { "+" (patterns.len() - most) } }
        }
    }
}

pub fn held(v: &Visit, held: Held) -> Markup {
    html! {
        span title=(v.explained("hold", held.cause)) { (v.named("hold", held.cause)) }
        @if let Some(until) = held.until { span.muted { " · " (relative(until)) } }
    }
}

pub fn next_probe(v: &Visit, open_until: Timestamp) -> Markup {
    html! {
        @if open_until > clock::now() { (v.t("next-probe")) " " (relative(open_until)) } @else { (v.t("probe-is-due")) }
    }
}

pub fn open_circuit(v: &Visit, until: Timestamp, endpoint: &EndpointId) -> Markup {
    notice(
        Tone::Warn,
        html! {
            // A countdown that is read aloud every second would drown all else.
            strong aria-live="off" { (v.t("circuit-is-open")) " " (next_probe(v, until)) }
            p { (v.t("circuit-is-open.help")) }
            @if v.is_developer() { (action(v.here(format!("/circuit/reset?endpointId={endpoint}")), v.t("reset-circuit"))) }
        },
    )
}

/// The message for a failure: that of its status, or else of the status's class, or of its kind.
fn failure_key(v: &Visit, kind: ErrorKind, status: Option<u16>) -> String {
    let status = status.filter(|_| kind == ErrorKind::Status);
    let keys =
        status.into_iter().flat_map(|s| [format!("http-{s}"), format!("http-{}xx", s / 100)]);
    keys.into_iter().find(|key| v.optional(key).is_some()).unwrap_or(format!("failure-{kind}"))
}

pub fn failure_name(v: &Visit, kind: ErrorKind, status: Option<u16>) -> String {
    v.t(&failure_key(v, kind, status))
}

/// What a failure means, and what to do about it.
pub fn failure(v: &Visit, error: &AttemptError, status: Option<u16>) -> Markup {
    let key = failure_key(v, error.kind, status);
    html! {
        div.cause {
            p { (v.t(&format!("{key}.help"))) }
            (exact_words(&error.message))
        }
    }
}

pub fn http_status(status: u16) -> Markup {
    let tone = if (200..300).contains(&status) { Tone::Good } else { Tone::Bad };
    html! { code class={ "http " (tone.class()) } { (status) } }
}
