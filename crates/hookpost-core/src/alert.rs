//! Alerts are events that Hookpost publishes to a tenant's alert app, about problems in the
//! tenant's other apps.
//!
//! An alert never contains a URL's path or query, or a response body, because those can contain
//! secrets. Delivering an alert never raises another alert.

use crate::audit::HistoryCause;
use crate::delivery::{ErrorKind, Reason};
use crate::endpoint::Endpoint;
use crate::ids::{AppId, DeliveryKey, EndpointId, EventId, EventType, Label};
use crate::queue::{CircuitChange, DeliveryResult, NextState};
use crate::time::Timestamp;
use serde::Serialize;

named_enum! {
    /// What an alert reports. Its name is the alert's event type.
    AlertKind {
        /// A delivery has failed, and will not be retried.
        DeliveryFailed = "hookpost.delivery.failed",
        /// Hookpost has disabled an endpoint.
        EndpointDisabled = "hookpost.endpoint.disabled",
        /// An active endpoint has had only failures for the time that `--alert-after` sets.
        EndpointFailing = "hookpost.endpoint.failing",
        /// An endpoint that was reported as failing has had a success.
        EndpointRecovered = "hookpost.endpoint.recovered",
        /// A closed circuit has opened.
        CircuitOpened = "hookpost.circuit.opened",
        /// A circuit has closed, after a successful probe or a reset.
        CircuitClosed = "hookpost.circuit.closed",
    }
}

/// The app and the endpoint that an alert is about, by the names that users know. The endpoint's
/// fields are `None` for a circuit that covers the whole app.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AlertSubject {
    /// The app's id.
    pub app_id: AppId,
    /// The app's name, if it has one.
    pub app_name: Option<Label>,
    /// The endpoint's id.
    pub endpoint_id: Option<EndpointId>,
    /// The host of the endpoint's URL, if it has one. The rest of the URL can contain secrets.
    pub endpoint_host: Option<String>,
    /// The endpoint's description, if it has one.
    pub endpoint_description: Option<Label>,
}

impl AlertSubject {
    /// Describes an endpoint of an app, or the whole app if `endpoint` is `None`.
    pub fn new(app_id: AppId, app_name: Option<Label>, endpoint: Option<&Endpoint>) -> Self {
        Self {
            app_id,
            app_name,
            endpoint_id: endpoint.map(|endpoint| endpoint.id.clone()),
            endpoint_host: endpoint.and_then(|it| Some(it.settings.url()?.host().to_string())),
            endpoint_description: endpoint.and_then(|it| it.settings.description.clone()),
        }
    }
}

/// What the store has to look up about a delivery before its result can raise alerts.
#[derive(Debug, Clone)]
pub struct DeliveryInfo {
    /// The delivery's app and endpoint.
    pub subject: AlertSubject,
    /// The id of the delivery's event.
    pub event_id: EventId,
    /// The type of the delivery's event.
    pub event_type: EventType,
    /// False if a user cancelled the delivery while its attempt was in flight.
    pub is_pending: bool,
}

/// The `data` of an alert event. The fields of both parts are serialized into one object.
#[derive(Debug, Clone, Serialize)]
pub struct AlertData {
    /// What the alert is about.
    #[serde(flatten)]
    pub subject: AlertSubject,
    /// What happened.
    #[serde(flatten)]
    pub details: AlertDetails,
}

/// The fields that depend on the kind of alert.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum AlertDetails {
    /// For [`AlertKind::DeliveryFailed`].
    Delivery {
        /// The delivery that failed.
        delivery_id: DeliveryKey,
        /// The id of its event.
        event_id: EventId,
        /// The type of its event.
        event_type: EventType,
        /// Why it will not be retried.
        reason: Option<Reason>,
        /// How many attempts were made.
        attempt_count: u32,
        /// The HTTP status of the last attempt, if there was a response.
        response_status: Option<u16>,
        /// How the last attempt failed. It is `None` if the delivery has expired.
        error_kind: Option<ErrorKind>,
    },
    /// For [`AlertKind::EndpointDisabled`].
    Disabled {
        /// Why the endpoint was disabled.
        cause: HistoryCause,
    },
    /// For [`AlertKind::EndpointFailing`].
    Failing {
        /// The time of the first failure since the last success.
        failing_since: Timestamp,
        /// The number of consecutive failed attempts.
        failure_count: u32,
    },
    /// For [`AlertKind::EndpointRecovered`].
    Recovered {
        /// When the failures began.
        failing_since: Timestamp,
    },
    /// For [`AlertKind::CircuitOpened`] and [`AlertKind::CircuitClosed`].
    Circuit {
        /// Why the circuit opened or closed.
        cause: HistoryCause,
        /// When the circuit becomes half open, or `None` if it closed.
        open_until: Option<Timestamp>,
    },
}

impl AlertKind {
    /// Returns the event type under which this kind of alert is published.
    pub fn event_type(self) -> EventType {
        self.as_str().parse().expect("an alert's name is a valid event type")
    }
}

impl CircuitChange {
    /// Returns the kind of alert that reports this change.
    pub fn alert_kind(&self) -> AlertKind {
        if self.open_until.is_some() { AlertKind::CircuitOpened } else { AlertKind::CircuitClosed }
    }
}

impl DeliveryResult {
    /// Returns whether [`Self::alerts`] could return anything. If not, there is no need to look up
    /// the [`DeliveryInfo`].
    pub fn may_alert(&self) -> bool {
        matches!(self.next, NextState::Failed(_))
            || self.disables.is_some()
            || self.circuit.as_ref().is_some_and(|change| change.cause().is_some())
    }

    /// Returns the alerts that this result can raise. The store publishes each one only if the
    /// change that it reports takes effect.
    pub fn alerts(&self, delivery: &DeliveryInfo) -> Vec<(AlertKind, AlertData)> {
        let DeliveryInfo { subject, event_id, event_type, is_pending } = delivery.clone();
        let mut alerts = Vec::new();
        // Delivering an alert must not raise another. Excluding the alert app is not enough,
        // because the tenant may have chosen a different alert app since this alert was published.
        if event_type.as_str().parse::<AlertKind>().is_ok() {
            return alerts;
        }
        if matches!(self.next, NextState::Failed(_)) && is_pending {
            let attempt = self.attempt.as_ref();
            let details = AlertDetails::Delivery {
                delivery_id: self.delivery,
                event_id,
                event_type,
                reason: self.next.reason(),
                attempt_count: attempt.map_or(self.attempt_count, |attempt| attempt.number),
                response_status: attempt.and_then(|attempt| attempt.response_status),
                error_kind: attempt.and_then(|attempt| Some(attempt.error.as_ref()?.kind)),
            };
            alerts
                .push((AlertKind::DeliveryFailed, AlertData { subject: subject.clone(), details }));
        }
        if let Some(disabling) = self.disables {
            let details = AlertDetails::Disabled { cause: disabling.cause };
            alerts.push((
                AlertKind::EndpointDisabled,
                AlertData { subject: subject.clone(), details },
            ));
        }
        if let Some(change) = &self.circuit
            && let Some(cause) = change.cause()
        {
            let is_own =
                subject.endpoint_id.as_ref().is_some_and(|id| id.as_str() == &*change.id.name);
            let subject = if is_own {
                subject
            } else {
                AlertSubject::new(subject.app_id, subject.app_name, None)
            };
            let details = AlertDetails::Circuit { cause, open_until: change.open_until };
            alerts.push((change.alert_kind(), AlertData { subject, details }));
        }
        alerts
    }
}
