use crate::error::Error;
use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorBody {
    /// Six digits that begin with the HTTP status, and are stable for each cause.
    code: String,
    /// The cause and the remedy.
    message: String,
    /// The field that is to blame, if one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let body = ErrorBody {
            code: (self.code as u32).to_string(),
            message: self.message,
            field: self.field,
        };
        let mut response = (status, Json(body)).into_response();
        if let Some(wait) = self.retry_after {
            response.headers_mut().insert(RETRY_AFTER, wait.as_secs().into());
        }
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

pub type WithStatus<T> = (StatusCode, Json<T>);

pub fn created<T>(value: T) -> WithStatus<T> {
    (StatusCode::CREATED, Json(value))
}

pub fn accepted<T>(value: T) -> WithStatus<T> {
    (StatusCode::ACCEPTED, Json(value))
}

pub fn no_content(_: ()) -> StatusCode {
    StatusCode::NO_CONTENT
}
