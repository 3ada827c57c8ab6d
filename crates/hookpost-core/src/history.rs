//! The entries of an app's history, which records who changed an endpoint, and what Hookpost
//! changed automatically.

use crate::endpoint::{EndpointSettings, EndpointStatus};
use crate::ids::{Label, TokenId, Username};

named_enum! {
    /// What happened.
    HistoryAction {
        /// An endpoint was created.
        EndpointCreated = "ENDPOINT_CREATED",
        /// An endpoint was changed in a way that no other action describes.
        EndpointUpdated = "ENDPOINT_UPDATED",
        /// An active endpoint was disabled, possibly together with other changes.
        EndpointDisabled = "ENDPOINT_DISABLED",
        /// A disabled endpoint was enabled, possibly together with other changes.
        EndpointEnabled = "ENDPOINT_ENABLED",
        /// An endpoint was deleted.
        EndpointDeleted = "ENDPOINT_DELETED",
        /// An endpoint's secret was replaced, and nothing else changed.
        SecretRotated = "SECRET_ROTATED",
        /// A closed circuit opened.
        CircuitOpened = "CIRCUIT_OPENED",
        /// A circuit closed.
        CircuitClosed = "CIRCUIT_CLOSED",
    }
}

named_enum! {
    /// Why an endpoint was disabled, or a circuit opened or closed.
    HistoryCause {
        /// The endpoint failed for `disableAfterSeconds` without a success.
        FailedTooLong = "FAILED_TOO_LONG",
        /// The receiver answered with its profile's disabling status.
        ReceiverGone = "RECEIVER_GONE",
        /// The failure rate reached the circuit breaker's threshold.
        TooManyFailures = "TOO_MANY_FAILURES",
        /// The probe of a half-open circuit succeeded.
        ProbeSucceeded = "PROBE_SUCCEEDED",
        /// A user reset the circuit.
        Reset = "RESET",
    }
}

impl HistoryCause {
    /// Returns the cause in English, worded to follow "because".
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

/// Who made a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Actor {
    /// A logged-in user.
    User(Username),
    /// A caller with an access token, by the token's id and name.
    Token(TokenId, Label),
    /// A caller with the admin token from the server's settings.
    AdminToken,
    /// Hookpost itself.
    Hookpost,
}

/// A change to an endpoint. It names the fields but never their values, which can contain secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EndpointChange {
    /// The kind of change.
    pub action: HistoryAction,
    /// The JSON names of the fields that changed.
    pub fields: Vec<&'static str>,
}

impl From<HistoryAction> for EndpointChange {
    fn from(action: HistoryAction) -> Self {
        Self { action, fields: Vec::new() }
    }
}

impl EndpointChange {
    /// Describes the difference between two versions of the settings, or returns `None` if there is
    /// none.
    pub fn between(old: &EndpointSettings, new: &EndpointSettings) -> Option<Self> {
        let settings = [
            ("callbackUrl", old.url.typed().expose() != new.url.typed().expose()),
            ("eventTypes", old.event_types != new.event_types),
            ("status", old.status != new.status),
            ("secret", old.secret.expose() != new.secret.expose()),
            ("headers", old.headers != new.headers),
            ("description", old.description != new.description),
            ("internal", old.internal != new.internal),
            ("ordering", old.ordering != new.ordering),
        ];
        let changed = settings.into_iter().filter_map(|(name, differs)| differs.then_some(name));
        let fields: Vec<_> = changed.chain(old.controls.differences(&new.controls)).collect();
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

    /// Returns whether the change clears the endpoint's `failing_since`, so that earlier failures
    /// don't count towards disabling it.
    pub fn resets_failing_since(&self) -> bool {
        let resetting = ["callbackUrl", "status", "pausedUntil"];
        self.fields.iter().any(|field| resetting.contains(field))
    }
}
