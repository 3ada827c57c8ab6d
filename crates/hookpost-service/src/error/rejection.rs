//! The error that every action returns.

use super::codes::Code;
use hookpost_core::Causes;
use hookpost_core::Invalid;
use hookpost_core::advice::without_flags;
use hookpost_core::controls::InvalidControl;
use hookpost_engine::NotReady;
use hookpost_store::StoreError;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

/// The result of an action.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an action failed. Everything in it is shown to the caller, so it must not contain a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The stable code, which programs can match on.
    pub code: Code,
    /// The cause, and how to fix it if the caller can.
    pub message: String,
    /// The path of the invalid field in the request, if there is one.
    pub field: Option<String>,
    /// How long the caller should wait before trying again.
    pub retry_after: Option<Duration>,
}

impl Code {
    /// Returns an error with this code.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), field: None, retry_after: None }
    }

    /// Returns the HTTP status for this code.
    pub fn status(self) -> u16 {
        (self as u32 / 1000) as u16
    }
}

impl Error {
    /// Returns the error for an invalid field. `rule` follows the field's name, as in "must be a
    /// URL".
    pub fn invalid(field: &str, rule: impl Display) -> Self {
        Code::InvalidValue.error(format!("{field} {rule}")).at(field)
    }

    /// Returns the error for a required field that is missing.
    pub fn missing(field: &str) -> Self {
        Code::MissingField.error(format!("{field} is required; add it")).at(field)
    }

    /// Returns the error for a temporary failure, which asks the caller to retry in a second.
    pub fn unavailable(message: &str) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Code::Unavailable.error(message) }
    }

    /// Logs the cause, and returns an error that doesn't reveal it.
    pub fn internal(cause: impl Into<Box<dyn std::error::Error>>) -> Self {
        tracing::error!(cause = %Causes(&*cause.into()), "a request failed");
        Code::Internal.error("an internal error occurred; the server's log has the cause")
    }

    /// Returns the error without its advice about the server's flags, if it has such advice.
    pub fn for_customer(&self) -> Option<Self> {
        let message = Some(without_flags(&self.message)).filter(|it| *it != self.message)?;
        Some(Self { message: message.into(), ..self.clone() })
    }

    /// Sets the field that the error is about.
    pub fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    /// Says which part of the request the error is in, such as `events[17]`. It prefixes both the
    /// field and the message.
    pub fn within(self, part: &str) -> Self {
        let field = self.field.as_ref().map_or(part.into(), |field| format!("{part}.{field}"));
        Self { message: format!("in {part}: {}", self.message), field: Some(field), ..self }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Arc::new(error).into()
    }
}

impl From<Arc<StoreError>> for Error {
    fn from(error: Arc<StoreError>) -> Self {
        match *error {
            StoreError::TooManyEndpoints(max) => Code::TooManyEndpoints.error(format!(
                "an app can have at most {max} endpoints and subscriptions; delete one, or raise --max-endpoints-per-app"
            )),
            StoreError::Exists => Code::Exists.error("it already exists"),
            StoreError::Unavailable(_) | StoreError::RolledBack => {
                tracing::error!(error = %Causes(&error), "a request failed");
                Self::unavailable("the database is not available; try again shortly")
            }
            StoreError::DiskFull => {
                tracing::error!(error = %Causes(&error), "a request failed");
                Self::unavailable("the server's disk is full; try again when space has been freed")
            }
            StoreError::Unreadable { .. } => Self::internal(error),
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

/// Converts a validation error into an error about one field of the request.
pub trait ForField<T> {
    /// Names the field that the invalid value came from.
    fn for_field(self, field: &str) -> Result<T>;
}

impl<T> ForField<T> for Result<T, Invalid> {
    fn for_field(self, field: &str) -> Result<T> {
        self.map_err(|rule| Error::invalid(field, rule))
    }
}

/// Makes the store's "already exists" error specific.
pub trait OrExists<T> {
    /// Sets the field and the message of a [`Code::Exists`] error. Other errors are unchanged.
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

/// Turns one expected error into `None`.
pub trait Unless<T> {
    /// Returns `None` for an error with this code. Other errors are unchanged.
    fn unless(self, code: Code) -> Result<Option<T>>;
}

impl<T> Unless<T> for Result<T> {
    fn unless(self, code: Code) -> Result<Option<T>> {
        match self {
            Err(error) if error.code == code => Ok(None),
            other => other.map(Some),
        }
    }
}
