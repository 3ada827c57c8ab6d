//! Every way in which a request is refused.

use hookpost_core::Invalid;
use hookpost_store::StoreError;
use std::fmt::Display;
use std::time::Duration;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The first three digits are the HTTP status. Clients match on these, so they never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Code {
    InvalidValue = 400_001,
    MalformedBody = 400_002,
    UnknownField = 400_003,
    MissingField = 400_004,
    MissingTenant = 400_005,
    UrlNotHttps = 400_006,
    UrlNotResolved = 400_007,
    UrlNotPublic = 400_008,
    MissingToken = 401_001,
    BadToken = 401_002,
    BadLogin = 401_003,
    BadSignature = 401_004,
    WrongRole = 403_001,
    OutOfReach = 403_002,
    InternalEndpoint = 403_003,
    ExceedsMaker = 403_004,
    WrongPassword = 403_005,
    NotALogin = 403_006,
    NotHttps = 403_007,
    CrossSite = 403_008,
    NoRoute = 404_001,
    NoTenant = 404_002,
    NoApp = 404_003,
    NoEndpoint = 404_004,
    NoSubscription = 404_005,
    NoEvent = 404_006,
    NoDelivery = 404_007,
    NoReplay = 404_008,
    NoToken = 404_009,
    NoUser = 404_010,
    NoSource = 404_011,
    NoSourceSecret = 404_012,
    NoEventType = 404_013,
    WrongMethod = 405_001,
    SlowBody = 408_001,
    Exists = 409_001,
    EventIdTaken = 409_002,
    EndpointNotActive = 409_003,
    NotPending = 409_004,
    TypeNotWanted = 409_005,
    EventTooLarge = 413_001,
    BatchTooLarge = 413_002,
    BatchTooLong = 413_003,
    RequestTooLarge = 413_004,
    InboundTooLarge = 413_005,
    SchemaMismatch = 422_001,
    TooManyLogins = 429_001,
    Internal = 500_001,
    Unavailable = 503_001,
    SourceHasNoSecret = 503_002,
    Overloaded = 503_003,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub field: Option<String>,
    pub retry_after: Option<Duration>,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), field: None, retry_after: None }
    }

    pub fn status(self) -> http::StatusCode {
        http::StatusCode::from_u16((self as u32 / 1000) as u16)
            .expect("a code begins with a status")
    }
}

impl Error {
    /// `rule` follows the field's name: "must be …".
    pub fn invalid(field: &str, rule: impl Display) -> Self {
        Code::InvalidValue.because(format!("{field} {rule}")).at(field)
    }

    pub fn missing(field: &str) -> Self {
        Code::MissingField.because(format!("{field} is required; add it")).at(field)
    }

    pub fn unavailable(message: &str) -> Self {
        Self { retry_after: Some(Duration::from_secs(1)), ..Code::Unavailable.because(message) }
    }

    /// The cause goes to the log, not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Code::Internal.because("the server met a fault of its own; its log has the cause")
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
            StoreError::Exists => Code::Exists.because("that exists already"),
            StoreError::Unavailable(_) | StoreError::RolledBack => {
                tracing::error!(%error, "a request failed");
                Self::unavailable("the database is not available; try again shortly")
            }
            StoreError::Unreadable(_) => Self::internal(error),
        }
    }
}

/// Names the field that a refused value came from.
pub trait Blame<T> {
    fn blame(self, field: &str) -> Result<T>;
}

impl<T> Blame<T> for Result<T, Invalid> {
    fn blame(self, field: &str) -> Result<T> {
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
            Error { code: Code::Exists, .. } => Code::Exists.because(message).at(field),
            other => other,
        })
    }
}
