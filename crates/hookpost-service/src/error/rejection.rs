//! The error that every action returns.

use super::codes::Code;
use hookpost_core::Invalid;
use hookpost_core::controls::InvalidControl;
use hookpost_engine::{Causes, NotReady};
use hookpost_store::StoreError;
use std::fmt::Display;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), field: None, retry_after: None }
    }

    /// The HTTP status that goes with it.
    pub fn status(self) -> u16 {
        (self as u32 / 1000) as u16
    }
}

impl Error {
    /// `rule` follows the field's name: "must be …".
    pub fn invalid(field: &str, rule: impl Display) -> Self {
        Code::InvalidValue.error(format!("{field} {rule}")).at(field)
    }

    pub fn missing(field: &str) -> Self {
        Code::MissingField.error(format!("{field} is required; add it")).at(field)
    }

    pub fn unavailable(message: &str) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Code::Unavailable.error(message) }
    }

    /// The cause goes to the log, not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Code::Internal.error("the server met a fault of its own; its log has the cause")
    }

    pub fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Moves the blame into a part of the request, such as `events[17]`.
    pub fn within(self, place: &str) -> Self {
        let field = self.field.as_ref().map_or(place.into(), |field| format!("{place}.{field}"));
        Self { message: format!("in {place}: {}", self.message), field: Some(field), ..self }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Exists => Code::Exists.error("that exists already"),
            StoreError::Unavailable(_) | StoreError::RolledBack => {
                tracing::error!(error = %Causes(&error), "a request failed");
                Self::unavailable("the database is not available; try again shortly")
            }
            StoreError::DiskFull => {
                tracing::error!(error = %Causes(&error), "a request failed");
                Self::unavailable("the server's disk is full; try again when there is room")
            }
            StoreError::Unreadable { .. } => Self::internal(Causes(&error)),
        }
    }
}

impl From<InvalidControl> for Error {
    fn from(InvalidControl { field, rule }: InvalidControl) -> Self {
        Self::invalid(&field, rule)
    }
}

impl From<NotReady> for Error {
    fn from(reason: NotReady) -> Self {
        match reason {
            NotReady::Store(error) => error.into(),
            other => Self::unavailable(&other.to_string()),
        }
    }
}

/// Names the field that a refused value came from.
pub trait ForField<T> {
    fn for_field(self, field: &str) -> Result<T>;
}

impl<T> ForField<T> for Result<T, Invalid> {
    fn for_field(self, field: &str) -> Result<T> {
        self.map_err(|rule| Error::invalid(field, rule))
    }
}

/// Says what it is that exists already.
pub trait OrExists<T> {
    fn or_exists(self, field: &str, message: &str) -> Result<T>;
}

impl<T, E: Into<Error>> OrExists<T> for Result<T, E> {
    fn or_exists(self, field: &str, message: &str) -> Result<T> {
        self.map_err(|error| match error.into() {
            Error { code: Code::Exists, .. } => Code::Exists.error(message).at(field),
            other => other,
        })
    }
}
