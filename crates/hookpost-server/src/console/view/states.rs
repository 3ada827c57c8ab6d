//! Shows the states of deliveries and endpoints, and explains why attempts failed.

use super::components::{Tone, badge, notice, post_button, relative_time, time};
use super::dialogs::Dialog;
use super::error::server_message;
use crate::console::context::ViewContext;
use hookpost_core::audit::HistoryCause;
use hookpost_core::breaker::CircuitState;
use hookpost_core::delivery::{AttemptError, DeliveryStatus, ErrorKind};
use hookpost_core::endpoint::{EndpointStatus, TypePattern};
use hookpost_core::ids::{AppId, EndpointId, Label};
use hookpost_core::time::Timestamp;
use hookpost_service::endpoints::EndpointView;
use hookpost_service::log::Attempt;
use hookpost_service::wait_reasons::{WaitCause, WaitReason};
use maud::{Markup, html};
use std::fmt::Display;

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
    url.map_or_else(|| cx.t_name("pull-endpoint", short_id(id)), String::from)
}

/// An id starts with the time, so it is the end that tells two apart.
pub fn short_id(id: &EndpointId) -> String {
    format!("…{}", &id.as_str()[id.as_str().len().saturating_sub(6)..])
}

/// Renders what tells an endpoint from others with the same URL, for a line below that.
pub fn endpoint_notes(
    cx: &ViewContext,
    app: &AppId,
    description: Option<&Label>,
    id: &EndpointId,
) -> Markup {
    html! {
        span.under {
            @if !cx.url.is_in_app() { (app) " · " }
            @if let Some(description) = description { (description) " · " }
            code title=(id) { (short_id(id)) }
        }
    }
}

pub fn cause_of_disabling(cx: &ViewContext, cause: Option<HistoryCause>) -> String {
    cause.map_or_else(|| cx.t("disabled-by-user"), |cause| cx.label("cause", cause))
}

pub fn endpoint_badges(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    let is_active = endpoint.status == EndpointStatus::Active;
    html! {
        span.badges {
            (badge(if is_active { Tone::Good } else { Tone::Plain }, cx.label("endpoint", endpoint.status)))
            @if is_active && paused_until(cx, endpoint).is_some() { (badge(Tone::Warn, cx.t("wait-PAUSE"))) }
            @if is_active && endpoint.circuit_state != CircuitState::Closed {
                (badge(Tone::Warn, cx.label("circuit", endpoint.circuit_state)))
            }
            @if is_active && endpoint.failure_count > 0 {
                (failure_streak(cx, cx.url.param("app"), endpoint))
            }
        }
    }
}

/// Renders the number of an endpoint's consecutive failures, as a link to those attempts.
pub fn failure_streak(cx: &ViewContext, app: impl Display, endpoint: &EndpointView) -> Markup {
    let path = cx.url.in_app(app, format!("/endpoints/{}/failures", endpoint.endpoint_id));
    let count = cx.t_count("consecutive-failures", endpoint.failure_count.into());
    html! { a href=(path) { (badge(Tone::Bad, count)) } }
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
        @if let Some(until) = reason.until {
            span.muted {
                " · "
                @if reason.cause == WaitCause::EndpointDisabled { (cx.t("will-be-dropped")) " " }
                (relative_time(until))
            }
        }
    }
}

/// Returns whether retrying a delivery can end this wait.
pub fn retry_ends(cause: WaitCause) -> bool {
    matches!(cause, WaitCause::Retry | WaitCause::Schedule | WaitCause::RetryAfter)
}

/// Renders when the next probe is sent. A pause of the `only` endpoint that can get it delays it.
pub fn next_probe(cx: &ViewContext, open_until: Timestamp, only: Option<&EndpointView>) -> Markup {
    let at = only.and_then(|it| paused_until(cx, it)).map_or(open_until, |end| end.max(open_until));
    html! { @if at > cx.now { (cx.t("next-probe")) " " (relative_time(at)) } @else { (cx.t("probe-is-due")) } }
}

pub fn open_circuit(cx: &ViewContext, until: Timestamp, endpoint: &EndpointView) -> Markup {
    notice(
        Tone::Warn,
        html! {
            // `aria-live="off"` stops a screen reader from announcing the countdown every second.
            strong aria-live="off" { (cx.t("circuit-is-open")) " " (next_probe(cx, until, Some(endpoint))) }
            p { (cx.t("circuit-is-open.help")) }
            (reset_button(cx, cx.url.param("app"), &endpoint.endpoint_id))
        },
    )
}

/// Renders the button that closes the endpoint's circuit, and no other.
pub fn reset_button(cx: &ViewContext, app: impl Display, endpoint: &EndpointId) -> Markup {
    let path = cx.url.in_app(app, format!("/endpoints/{endpoint}/reset-circuit"));
    html! { @if cx.session.is_developer() { (post_button(cx, path, cx.t("reset-circuit"))) } }
}

/// Renders what replays have made of a dropped event or an unsent delivery, if that is good news.
pub fn replay_badge(cx: &ViewContext, status: Option<DeliveryStatus>) -> Option<Markup> {
    match status? {
        DeliveryStatus::Succeeded => Some(badge(Tone::Good, cx.t("delivered-since"))),
        DeliveryStatus::Pending => Some(badge(Tone::Warn, cx.t("being-replayed"))),
        DeliveryStatus::Failed | DeliveryStatus::Dropped => None,
    }
}

/// Returns a dialog about an endpoint.
pub fn endpoint_dialog<'a>(
    cx: &ViewContext,
    key: &'a str,
    path: String,
    endpoint: &EndpointView,
) -> Dialog<'a> {
    Dialog::new(key, path, endpoint_name(cx, endpoint))
        .detail(endpoint.description.as_ref())
        .detail(Some(&endpoint.endpoint_id))
}

/// Renders until when each replaced secret still signs.
pub fn overlaps(cx: &ViewContext, endpoint: &EndpointView) -> Markup {
    html! {
        @for old in &endpoint.previous_secrets {
            p.overlap { code { (old.secret) } " " (cx.t("signs-until")) " " (time(old.expires_at)) }
        }
    }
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

/// Renders an attempt's status and how it ended.
pub fn attempt_result(cx: &ViewContext, attempt: &Attempt) -> Markup {
    html! {
        @if let Some(status) = attempt.response_status { (http_status(status)) " " }
        @match &attempt.error {
            Some(error) => span { (failure_name(cx, error.kind, attempt.response_status)) },
            None => span { (cx.t("accepted")) },
        }
    }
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
