//! Shows a service's error as a translated message, followed by the service's own English message.

use super::page::Page;
use crate::console::context::ViewContext;
use crate::web::reply::status_of;
use hookpost_core::advice::without_flags;
use hookpost_service::error::{Code, Error};
use http::StatusCode;
use maud::{Markup, html};

/// Returns the translated message for an error code, or `None` if the code is unknown.
pub fn message_for(cx: &ViewContext, code: u32) -> Option<String> {
    let key = format!("error-{code}");
    cx.optional(&key).map(|_| cx.advice(&key))
}

/// Renders a message from the server or from a receiver, which is not translated. A customer is
/// not shown advice that only the operator can follow.
pub fn server_message(cx: &ViewContext, text: &str) -> Markup {
    let text = if cx.session.is_customer() { without_flags(text) } else { text };
    html! { samp.server-message lang="en" { (text) } }
}

/// Renders an error. `rule` describes the valid values of the field that the error is about, and
/// replaces the general message if the value was invalid.
pub fn explain(cx: &ViewContext, error: &Error, rule: Option<String>) -> Markup {
    let is_about_the_value = matches!(error.code, Code::InvalidValue | Code::MalformedBody);
    let general = || cx.advice(&format!("error-{}", error.code as u32));
    let adds_nothing = matches!(error.code, Code::MissingField | Code::BadLogin | Code::BadToken);
    html! {
        span { (rule.filter(|_| is_about_the_value).unwrap_or_else(general)) }
        @if !adds_nothing { (server_message(cx, &error.message)) }
    }
}

/// Returns the page for an error that no form can show.
pub fn page(cx: &ViewContext, error: &Error) -> Page {
    let status = status_of(error.code);
    let title = match status {
        StatusCode::UNAUTHORIZED => cx.t("portal-expired"),
        StatusCode::FORBIDDEN => cx.t("not-allowed"),
        StatusCode::NOT_FOUND => cx.t("not-found"),
        _ => cx.t("something-went-wrong"),
    };
    let body = html! {
        div.empty {
            @if status == StatusCode::UNAUTHORIZED {
                p { (cx.t("portal-expired.help")) }
            } @else {
                p { (explain(cx, error, None)) }
                @if !cx.url.is_portal { a.button href=(cx.url.link("/")) { (cx.t("go-home")) } }
            }
        }
    };
    Page::new("", title, body).status(status)
}
