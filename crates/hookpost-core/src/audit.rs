//! The entries of the audit log, which records who did what, and what Hookpost changed by itself.
//! An app's history is the part of it that is about the app's endpoints and circuits.

use crate::controls::Controls;
use crate::delivery::Outcome;
use crate::endpoint::{EndpointSettings, EndpointStatus};
use crate::ids::{Label, TokenId, Username};
use crate::time::Timestamp;
use std::net::IpAddr;

named_enum! {
    /// What happened.
    AuditAction {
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
        /// An app was created.
        AppCreated = "APP_CREATED",
        /// An app's settings were changed.
        AppUpdated = "APP_UPDATED",
        /// An app was deleted.
        AppDeleted = "APP_DELETED",
        /// A source was created.
        SourceCreated = "SOURCE_CREATED",
        /// A source's settings or secrets were changed.
        SourceUpdated = "SOURCE_UPDATED",
        /// A source was deleted.
        SourceDeleted = "SOURCE_DELETED",
        /// An event type was added to the catalog.
        EventTypeCreated = "EVENT_TYPE_CREATED",
        /// An event type was changed.
        EventTypeUpdated = "EVENT_TYPE_UPDATED",
        /// An event type was removed from the catalog.
        EventTypeDeleted = "EVENT_TYPE_DELETED",
        /// A tenant was created.
        TenantCreated = "TENANT_CREATED",
        /// A tenant's settings were changed.
        TenantUpdated = "TENANT_UPDATED",
        /// A tenant was deleted.
        TenantDeleted = "TENANT_DELETED",
        /// The settings of a tenant's portal were changed.
        PortalUpdated = "PORTAL_UPDATED",
        /// A portal link was created.
        PortalLinkCreated = "PORTAL_LINK_CREATED",
        /// A token was created.
        TokenCreated = "TOKEN_CREATED",
        /// A token was renamed.
        TokenUpdated = "TOKEN_UPDATED",
        /// A token or a portal link was revoked.
        TokenRevoked = "TOKEN_REVOKED",
        /// A user was created.
        UserCreated = "USER_CREATED",
        /// A user's password or access was changed.
        UserUpdated = "USER_UPDATED",
        /// A user was deleted.
        UserDeleted = "USER_DELETED",
        /// Someone signed in.
        SignedIn = "SIGNED_IN",
        /// A password was wrong, or the provider's claims gave no access.
        SignInFailed = "SIGN_IN_FAILED",
        /// A user signed out.
        SignedOut = "SIGNED_OUT",
        /// One event was replayed.
        EventReplayed = "EVENT_REPLAYED",
        /// A bulk replay was started.
        ReplayStarted = "REPLAY_STARTED",
        /// A bulk replay was stopped.
        ReplayStopped = "REPLAY_STOPPED",
        /// Pending deliveries were made due.
        DeliveriesRetried = "DELIVERIES_RETRIED",
        /// Pending deliveries were cancelled.
        DeliveriesCancelled = "DELIVERIES_CANCELLED",
        /// An erasure was started.
        ErasureStarted = "ERASURE_STARTED",
        /// The response to one attempt was erased, through Svix's API.
        ResponseErased = "RESPONSE_ERASED",
        /// Deliveries were exported as CSV.
        DeliveriesExported = "DELIVERIES_EXPORTED",
        /// The audit log was exported as CSV.
        AuditLogExported = "AUDIT_LOG_EXPORTED",
        /// A tenant's configuration was exported.
        ConfigurationExported = "CONFIGURATION_EXPORTED",
        /// The master key was replaced.
        MasterKeyRotated = "MASTER_KEY_ROTATED",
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
    /// Someone who failed to sign in.
    Anonymous,
}

/// Who does something, from where, and when. Every write that the audit log records takes one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Author {
    /// Who does it.
    pub actor: Actor,
    /// The address that their request came from.
    pub address: Option<IpAddr>,
    /// When they do it.
    pub at: Timestamp,
}

impl Author {
    /// Returns the author of what Hookpost does by itself.
    pub fn hookpost(at: Timestamp) -> Self {
        Self { actor: Actor::Hookpost, address: None, at }
    }
}

/// Returns the names that are paired with `true`, for a list of the fields that have changed.
pub fn changed_fields<const N: usize>(fields: [(&'static str, bool); N]) -> Vec<&'static str> {
    fields.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}

/// A change to an endpoint. It names the fields but never their values, which can contain secrets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EndpointChange {
    /// The kind of change.
    pub action: AuditAction,
    /// The JSON names of the fields that changed.
    pub fields: Vec<&'static str>,
}

impl From<AuditAction> for EndpointChange {
    fn from(action: AuditAction) -> Self {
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
            ("customerManaged", old.is_customer_managed != new.is_customer_managed),
            ("ordering", old.ordering != new.ordering),
        ];
        let mut fields = changed_fields(settings);
        fields.extend(old.controls.differences(&new.controls));
        let action = match (&fields[..], old.status, new.status) {
            ([], ..) => return None,
            (["secret"], ..) => AuditAction::SecretRotated,
            (_, EndpointStatus::Active, EndpointStatus::Disabled) => AuditAction::EndpointDisabled,
            (_, EndpointStatus::Disabled, EndpointStatus::Active) => AuditAction::EndpointEnabled,
            _ => AuditAction::EndpointUpdated,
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
