//! The errors of compiling a schema and of checking an event.

/// Why a schema or an event was rejected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path} {rule}")]
pub struct SchemaError {
    /// The path to the invalid part, such as `data.items[2].price`.
    pub path: String,
    /// What is wrong with it, worded to follow the path. It never quotes a value of the event,
    /// which may be a secret.
    pub rule: String,
}

impl SchemaError {
    pub(super) fn unusable(path: String, cause: &dyn std::error::Error) -> Self {
        let rule =
            format!("is not a JSON Schema that can be used here: {:.300}", cause.to_string());
        Self { path, rule }
    }
}

/// Why an event did not pass its check.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    /// The event doesn't match the schema, or it exceeds a limit. Checking it again has the same
    /// result.
    #[error(transparent)]
    Rejected(#[from] SchemaError),
    /// The check ran out of time, so it is not known whether the event matches.
    #[error("the check against the event type's schema took too long")]
    TimedOut,
}
