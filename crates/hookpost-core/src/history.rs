//! What an app's history says: who changed an endpoint, and what Hookpost did by itself.

use crate::endpoint::{EndpointSettings, EndpointStatus};
use crate::ids::{Label, TokenId, Username};

named_enum! {
    HistoryAction {
        EndpointCreated = "ENDPOINT_CREATED",
        EndpointUpdated = "ENDPOINT_UPDATED",
        EndpointDisabled = "ENDPOINT_DISABLED",
        EndpointEnabled = "ENDPOINT_ENABLED",
        EndpointDeleted = "ENDPOINT_DELETED",
        SecretRotated = "SECRET_ROTATED",
        CircuitOpened = "CIRCUIT_OPENED",
        CircuitClosed = "CIRCUIT_CLOSED",
    }
}

named_enum! {
    /// Why an endpoint was disabled, or a circuit opened or closed.
    HistoryCause {
        /// It failed for `disableAfterSeconds` without a success.
        FailedTooLong = "FAILED_TOO_LONG",
        /// It answered with its profile's disabling status.
        ReceiverGone = "RECEIVER_GONE",
        TooManyFailures = "TOO_MANY_FAILURES",
        ProbeSucceeded = "PROBE_SUCCEEDED",
        Reset = "RESET",
    }
}

impl HistoryCause {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::FailedTooLong => "it failed for disableAfterSeconds without a success",
            Self::ReceiverGone => "the receiver answered that it is gone",
            Self::TooManyFailures => "too many attempts failed",
            Self::ProbeSucceeded => "a probe succeeded",
            Self::Reset => "it was reset",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    User(Username),
    Token(TokenId, Label),
    AdminToken,
    Hookpost,
}

/// A change to an endpoint. It names fields and never their values, which can hold secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EndpointChange {
    pub action: HistoryAction,
    pub fields: Vec<&'static str>,
}

impl From<HistoryAction> for EndpointChange {
    fn from(action: HistoryAction) -> Self {
        Self { action, fields: Vec::new() }
    }
}

impl EndpointChange {
    pub fn between(old: &EndpointSettings, new: &EndpointSettings) -> Option<Self> {
        let (was, is) = (&old.controls, &new.controls);
        let fields = [
            ("callbackUrl", old.url.typed().expose() != new.url.typed().expose()),
            ("eventTypes", old.event_types != new.event_types),
            ("status", old.status != new.status),
            ("secret", old.secret.expose() != new.secret.expose()),
            ("headers", old.headers != new.headers),
            ("description", old.description != new.description),
            ("internal", old.internal != new.internal),
            ("ordering", old.ordering != new.ordering),
            ("rateLimitPerSecond", was.rate_limit_per_second != is.rate_limit_per_second),
            ("maxConcurrency", was.max_concurrency != is.max_concurrency),
            ("filter", was.filter != is.filter),
            ("pausedUntil", was.paused_until != is.paused_until),
            ("disableAfterSeconds", was.disable_after_seconds != is.disable_after_seconds),
        ];
        let fields: Vec<_> =
            fields.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect();
        let action = match (&fields[..], old.status, new.status) {
            ([], ..) => return None,
            (["secret"], ..) => HistoryAction::SecretRotated,
            (_, EndpointStatus::Active, EndpointStatus::Disabled) => {
                HistoryAction::EndpointDisabled
            }
            (_, EndpointStatus::Disabled, EndpointStatus::Active) => HistoryAction::EndpointEnabled,
            _ => HistoryAction::EndpointUpdated,
        };
        Some(Self { action, fields })
    }

    /// Whether the time for which it has failed starts afresh.
    pub fn resets_failing_since(&self) -> bool {
        let forgiving = ["callbackUrl", "status", "pausedUntil"];
        self.fields.iter().any(|field| forgiving.contains(field))
    }
}
