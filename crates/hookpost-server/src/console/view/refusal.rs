//! Says why the service refused: in the reader's language, and under that in its own exact words.

use super::layout::Page;
use crate::console::visit::Visit;
use crate::web::reply::status_of;
use hookpost_service::error::{Code, Error};
use http::StatusCode;
use maud::{Markup, html};

pub fn of_code(v: &Visit, code: u32) -> Option<String> {
    v.optional(&format!("refusal-{code}"))
}

/// What the server or a receiver said, which is not translated.
pub fn exact_words(text: &str) -> Markup {
    html! { samp.exact lang="en" { (text) } }
}

/// `rule` says what the field that is to blame takes.
pub fn explain(v: &Visit, error: &Error, rule: Option<String>) -> Markup {
    let is_about_the_value = matches!(error.code, Code::InvalidValue | Code::MalformedBody);
    let general = || v.t(&format!("refusal-{}", error.code as u32));
    let adds_nothing = matches!(error.code, Code::MissingField | Code::BadLogin | Code::BadToken);
    html! {
        span { (rule.filter(|_| is_about_the_value).unwrap_or_else(general)) }
        @if !adds_nothing { (exact_words(&error.message)) }
    }
}

pub fn page(v: &Visit, error: &Error) -> Page {
    let status = status_of(error.code);
    let title = match status {
        StatusCode::UNAUTHORIZED => v.t("portal-expired"),
        StatusCode::FORBIDDEN => v.t("not-allowed"),
        StatusCode::NOT_FOUND => v.t("not-found"),
        _ => v.t("not-done"),
    };
    let body = html! {
        div.empty {
            @if status == StatusCode::UNAUTHORIZED {
                p { (v.t("portal-expired.help")) }
            } @else {
                p { (explain(v, error, None)) }
                @if !v.is_portal { a.button href=(v.link("/")) { (v.t("go-home")) } }
            }
        }
    };
    Page::new("", title, body).status(status)
}
