//! Turns results into responses.

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use hookpost_service::error::{Code, Error};
use hookpost_service::input::Saved;
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorBody {
    /// A six-digit code that identifies the cause and never changes. Its first three digits are the
    /// HTTP status.
    code: String,
    /// A human-readable explanation of what went wrong and how to fix it.
    message: String,
    /// The name of the invalid field, if the error is about one field.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

/// A service's error as a JSON response.
#[derive(Debug)]
pub struct ApiError(pub Error);

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

pub fn status_of(code: Code) -> StatusCode {
    StatusCode::from_u16(code.status()).expect("a code begins with a status")
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let (message, field) = (error.message.clone(), error.field.clone());
        let body = ErrorBody { code: (error.code as u32).to_string(), message, field };
        error_response(status_of(error.code), &error, body)
    }
}

/// Builds the response for an error. The error is also an extension, for middleware to read.
pub fn error_response(status: StatusCode, error: &Error, body: impl Serialize) -> Response {
    let mut response = (status, Extension(error.clone()), Json(body)).into_response();
    if let Some(wait) = error.retry_after {
        response.headers_mut().insert(RETRY_AFTER, wait.as_secs().into());
    }
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

pub type WithStatus<T> = (StatusCode, Json<T>);

pub fn created<T>(value: T) -> WithStatus<T> {
    (StatusCode::CREATED, Json(value))
}

pub fn saved<T>(saved: Saved<T>) -> WithStatus<T> {
    match saved {
        Saved::Created(value) => created(value),
        Saved::Updated(value) => (StatusCode::OK, Json(value)),
    }
}

pub fn accepted<T>(value: T) -> WithStatus<T> {
    (StatusCode::ACCEPTED, Json(value))
}
