//! Turns a service's error into one of Svix's.

use crate::web::reply::{error_response, status_of};
use axum::response::{IntoResponse, Response};
use hookpost_service::error::{Code, Error};
use http::StatusCode;
use serde_json::json;

/// The native names of the fields that Svix calls something else.
const RENAMED: [(&str, &str); 7] = [
    ("body", "payload"),
    ("callbackUrl", "url"),
    ("expiresAt", "expiry"),
    ("group", "groupName"),
    ("overlapSeconds", "gracePeriodSeconds"),
    ("rateLimitPerSecond", "throttleRate"),
    ("schema", "schemas"),
];

/// The start of the `field` of an error in the query string.
pub const IN_QUERY: &str = "query.";

pub struct SvixError(Error);

pub type Result<T, E = SvixError> = std::result::Result<T, E>;

impl From<Error> for SvixError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

/// Returns the error for an invalid field. `rule` follows the field's name.
pub fn invalid(field: &str, rule: impl std::fmt::Display) -> SvixError {
    Error::invalid(field, rule).into()
}

/// Returns where a value is in the request, and the message with Svix's name for it.
fn locate(field: &str, message: String) -> (Vec<String>, String) {
    if let Some(name) = field.strip_prefix(IN_QUERY) {
        return (vec!["query".into(), name.into()], message);
    }
    let mut path: Vec<_> = field.split(['.', '[', ']']).filter(|part| !part.is_empty()).collect();
    let renamed = RENAMED.iter().find(|(native, _)| path.first() == Some(native));
    let message = match renamed {
        Some((native, own)) => {
            path[0] = own;
            message
                .strip_prefix(native)
                .map_or_else(|| message.clone(), |rest| format!("{own}{rest}"))
        }
        None => message,
    };
    (["body"].into_iter().chain(path).map(Into::into).collect(), message)
}

impl IntoResponse for SvixError {
    fn into_response(self) -> Response {
        let Error { code, message, field, .. } = self.0.clone();
        let respond = |status, body| error_response(status, &self.0, body);
        let (status, name) = match (code, code.status()) {
            (Code::NoRoute, _) => (StatusCode::NOT_IMPLEMENTED, "not_implemented"),
            (Code::TooManySecrets | Code::TooManyEndpoints, _) => {
                (StatusCode::BAD_REQUEST, "limit_reached")
            }
            (Code::EventErased | Code::MissingTenant | Code::NoExample, _) => {
                (StatusCode::BAD_REQUEST, "generic_error")
            }
            (Code::Exists, _) if field.as_deref() == Some("eventType") => {
                (StatusCode::CONFLICT, "event_type_exists")
            }
            (_, 400 | 422) => {
                let (loc, msg) = locate(&field.unwrap_or_default(), message);
                let body = json!({"detail": [{"loc": loc, "msg": msg, "type": "value_error"}]});
                return respond(StatusCode::UNPROCESSABLE_ENTITY, body);
            }
            (_, 401) => (status_of(code), "authentication_failed"),
            (_, 403) => (status_of(code), "insufficient access"),
            (_, 404) => (status_of(code), "not_found"),
            (_, 409) => (status_of(code), "conflict"),
            (_, 413) => (status_of(code), "payload_too_large"),
            (_, 500..) => (status_of(code), "server_error"),
            _ => (status_of(code), "generic_error"),
        };
        respond(status, json!({"code": name, "detail": message}))
    }
}
