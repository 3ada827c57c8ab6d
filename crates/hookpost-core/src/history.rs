//! The entries of an app's history, which records who changed an endpoint, and what Hookpost
//! changed automatically.

use crate::controls::Controls;
use crate::delivery::Outcome;
use crate::endpoint::{EndpointSettings, EndpointStatus};
use crate::ids::{Label, TokenId, Username};
use crate::time::Timestamp;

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
        /// An endpoint's secret or custom headers were read back, through Svix's API.
        SecretRead = "SECRET_READ",
        /// A closed circuit opened.
        CircuitOpened = "CIRCUIT_OPENED",
        /// A circuit closed.
        CircuitClosed = "CIRCUIT_CLOSED",
    }
}

named_enum! {
    /// Why an endpoint was disabled or deleted, or a circuit opened or closed.
    HistoryCause {
        /// The endpoint failed for `disableAfterSeconds` without a success.
        FailedTooLong = "FAILED_TOO_LONG",
        /// The receiver answered with its profile's disabling status.
        ReceiverGone = "RECEIVER_GONE",
        /// No consumer asked for a pull endpoint's deliveries for `deleteAfterIdleSeconds`.
        NoConsumer = "NO_CONSUMER",
        /// The failure rate reached the circuit breaker's threshold.
        TooManyFailures = "TOO_MANY_FAILURES",
        /// The probe of a half-open circuit succeeded.
        ProbeSucceeded = "PROBE_SUCCEEDED",
        /// A user reset the circuit.
        Reset = "RESET",
    }
}

impl HistoryCause {
    /// Returns why an attempt that has ended at `now` disables its endpoint, if it does.
    pub fn for_disabling(
        outcome: Outcome,
        controls: &Controls,
        failing_since: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<Self> {
        if outcome == Outcome::Gone {
            return Some(Self::ReceiverGone);
        }
        controls.has_failed_too_long(failing_since?, now).then_some(Self::FailedTooLong)
    }

    /// Returns the cause in English, worded to follow "because".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::FailedTooLong => "it failed for disableAfterSeconds without a success",
            Self::ReceiverGone => "the receiver answered that it is gone",
            Self::NoConsumer => "it had no consumer for deleteAfterIdleSeconds",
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
        let pushes = old.method.push().zip(new.method.push());
        let settings = [
            ("callbackUrl", old.url() != new.url()),
            ("auth", pushes.is_some_and(|(old, new)| old.auth != new.auth)),
            ("tls", pushes.is_some_and(|(old, new)| old.tls != new.tls)),
            ("accessToken", old.method.pull_token() != new.method.pull_token()),
            ("transformation", old.transformation != new.transformation),
            ("eventTypes", old.event_types != new.event_types),
            ("status", old.status != new.status),
            ("secret", old.secret != new.secret),
            ("headers", old.headers != new.headers),
            ("description", old.description != new.description),
            ("uid", old.uid != new.uid),
            ("metadata", old.metadata != new.metadata),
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
