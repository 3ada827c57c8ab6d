//! Shows a service's error by its cause, in the console's own words where it has them.

use super::causes;
use super::page::Page;
use crate::console::context::ViewContext;
use crate::console::messages::Language;
use crate::web::reply::status_of;
use hookpost_core::advice::without_flags;
use hookpost_service::access::EXPIRED_TOKEN;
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

/// The field that an error is shown at.
pub struct Place<'a> {
    /// Its name in the API.
    pub name: &'a str,
    pub label: String,
    /// The item of a list that the error is about.
    pub item: Option<&'a str>,
}

/// Renders an error's cause. One that has no translation is given in the service's own words.
pub fn explain(cx: &ViewContext, error: &Error, place: Option<Place<'_>>) -> Markup {
    let item = place.as_ref().and_then(|place| place.item);
    let is_about_the_value = matches!(error.code, Code::InvalidValue | Code::MalformedBody);
    html! {
        @if let Some(item) = item { code { (item) } (cx.t("colon")) }
        @if let Some(cause) = causes::translate(cx.language, &error.message) {
            (cause)
        } @else {
            @if !is_about_the_value || cx.language != Language::English {
                (cx.advice(&format!("error-{}", error.code as u32))) " "
            }
            @if is_about_the_value || has_details(error.code) {
                span lang="en" { (with_labels(cx, &error.message, place)) }
            }
        }
    }
}

/// Returns whether a service's message says more than the one for its code.
fn has_details(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        UrlNotHttps
            | UrlNotResolved
            | UrlNotPublic
            | SsoFailed
            | CrossSite
            | TypeNotAllowed
            | EventTooLarge
            | RequestTooLarge
            | SchemaMismatch
            | TooManyLogins
            | TooManySecrets
            | Unavailable
            | SsoUnavailable
    )
}

/// Makes a sentence of a service's message, with the console's labels for the API's field names.
fn with_labels(cx: &ViewContext, message: &str, place: Option<Place<'_>>) -> String {
    let message = if cx.session.is_customer() { without_flags(message) } else { message };
    let (first, rest) = message.split_once(' ').unwrap_or((message, ""));
    let subject = place.and_then(|place| {
        let path = first.strip_prefix(place.name)?;
        Some(match path.strip_prefix('.') {
            Some(inner) => format!("{}: {inner}", place.label),
            None => place.item.map_or(place.label, |_| "it".into()),
        })
    });
    let label = |word: &str| {
        let name = word.trim_end_matches([',', ';']);
        let is_api_name = name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase);
        let label = cx.optional(&format!("field-{name}")).filter(|_| is_api_name);
        label.map_or(word.into(), |label| format!("\"{label}\"{}", &word[name.len()..]))
    };
    let mut text = subject.unwrap_or_else(|| label(first));
    text.extend(rest.split(' ').map(|word| format!(" {}", label(word))));
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    format!("{}.", text.trim_end().trim_end_matches('.'))
}

/// Returns the page for an error that no form can show.
pub fn page(cx: &ViewContext, error: &Error) -> Page {
    let status = status_of(error.code);
    let title = match status {
        StatusCode::UNAUTHORIZED if error.message == EXPIRED_TOKEN => cx.t("portal-expired"),
        StatusCode::UNAUTHORIZED => cx.t("portal-revoked"),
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
