//! Alerts: the events that tell a tenant's alert app of trouble in its other apps.

use crate::delivery::{ErrorKind, Reason};
use crate::endpoint::Endpoint;
use crate::history::HistoryCause;
use crate::ids::{AppId, DeliveryKey, EndpointId, EventId, EventType, Label};
use crate::queue::{CircuitChange, DeliveryResult, NextState};
use crate::time::Timestamp;
use serde::Serialize;

named_enum! {
    AlertKind {
        DeliveryFailed = "hookpost.delivery.failed",
        EndpointDisabled = "hookpost.endpoint.disabled",
        EndpointFailing = "hookpost.endpoint.failing",
        EndpointRecovered = "hookpost.endpoint.recovered",
        CircuitOpened = "hookpost.circuit.opened",
        CircuitClosed = "hookpost.circuit.closed",
    }
}

/// What an alert is about, in words that a person can act on. Of the URL it has only the host,
/// since the rest can hold secrets.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AlertSubject {
    pub app_id: AppId,
    pub app_name: Option<Label>,
    /// Absent, like the next two, for a circuit that spans the app.
    pub endpoint_id: Option<EndpointId>,
    pub endpoint_host: Option<String>,
    pub endpoint_description: Option<Label>,
}

impl AlertSubject {
    pub fn new(app_id: AppId, app_name: Option<Label>, endpoint: Option<&Endpoint>) -> Self {
        Self {
            app_id,
            app_name,
            endpoint_id: endpoint.map(|endpoint| endpoint.id.clone()),
            endpoint_host: endpoint.map(|endpoint| endpoint.settings.url.host().to_string()),
            endpoint_description: endpoint.and_then(|it| it.settings.description.clone()),
        }
    }
}

/// The delivery that a settlement is about, by the names that users know.
#[derive(Debug, Clone)]
pub struct DeliveryInfo {
    pub subject: AlertSubject,
    pub event_id: EventId,
    pub event_type: EventType,
    /// False if a person cancelled it in flight.
    pub is_pending: bool,
}

/// An alert's `data`.
#[derive(Debug, Clone, Serialize)]
pub struct AlertData {
    #[serde(flatten)]
    pub subject: AlertSubject,
    #[serde(flatten)]
    pub details: AlertDetails,
}

/// It has nothing of a reply, since that can hold secrets.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum AlertDetails {
    Delivery {
        delivery_id: DeliveryKey,
        event_id: EventId,
        event_type: EventType,
        reason: Option<Reason>,
        attempt_count: u32,
        response_status: Option<u16>,
        error_kind: Option<ErrorKind>,
    },
    Disabled {
        cause: HistoryCause,
    },
    Failing {
        failing_since: Timestamp,
        failure_count: u32,
    },
    Recovered {
        failing_since: Timestamp,
    },
    Circuit {
        cause: HistoryCause,
        open_until: Option<Timestamp>,
    },
}

impl AlertKind {
    pub fn event_type(self) -> EventType {
        self.as_str().parse().expect("an alert's name is a valid event type")
    }
}

impl CircuitChange {
    pub fn alert_kind(&self) -> AlertKind {
        if self.open_until.is_some() { AlertKind::CircuitOpened } else { AlertKind::CircuitClosed }
    }
}

impl DeliveryResult {
    pub fn may_alert(&self) -> bool {
        matches!(self.next, NextState::Failed(_))
            || self.disables.is_some()
            || self.circuit.as_ref().is_some_and(|change| change.cause().is_some())
    }

    /// Each is raised only if what it tells of takes effect in the store.
    pub fn alerts(&self, delivery: &DeliveryInfo) -> Vec<(AlertKind, AlertData)> {
        let DeliveryInfo { subject, event_id, event_type, is_pending } = delivery.clone();
        let mut alerts = Vec::new();
        // The alert app may have changed, so it is not enough that its own deliveries raise none.
        if event_type.as_str().parse::<AlertKind>().is_ok() {
            return alerts;
        }
        if let (NextState::Failed(_), Some(attempt), true) = (self.next, &self.attempt, is_pending)
        {
            let details = AlertDetails::Delivery {
                delivery_id: self.delivery,
                event_id,
                event_type,
                reason: self.next.reason(),
                attempt_count: attempt.number,
                response_status: attempt.response_status,
                error_kind: attempt.error.as_ref().map(|error| error.kind),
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
