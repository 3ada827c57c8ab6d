//! Alerts: the events that tell a tenant's alert app of trouble in its other apps.

use crate::delivery::{ErrorKind, Reason};
use crate::history::HistoryCause;
use crate::ids::{AppId, DeliveryKey, EndpointId, EventId, EventType};
use crate::queue::{Next, Settlement};
use crate::time::Timestamp;
use serde::Serialize;

named_enum! {
    AlertKind {
        DeliveryFailed = "hookpost.delivery.failed",
        EndpointDisabled = "hookpost.endpoint.disabled",
        CircuitOpened = "hookpost.circuit.opened",
        CircuitClosed = "hookpost.circuit.closed",
    }
}

/// The delivery that a settlement is about, by the names that users know.
#[derive(Debug, Clone)]
pub struct Subject {
    pub app_id: AppId,
    pub endpoint_id: EndpointId,
    pub event_id: EventId,
    pub event_type: EventType,
    /// False if a person cancelled it in flight.
    pub is_pending: bool,
}

/// An alert's `data`. It has no URL and nothing of a reply, since those can hold secrets.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum AlertData {
    Delivery {
        app_id: AppId,
        endpoint_id: EndpointId,
        delivery_id: DeliveryKey,
        event_id: EventId,
        event_type: EventType,
        reason: Option<Reason>,
        attempt_count: u32,
        response_status: Option<u16>,
        error_kind: Option<ErrorKind>,
    },
    Endpoint {
        app_id: AppId,
        endpoint_id: EndpointId,
        cause: HistoryCause,
    },
    Circuit {
        app_id: AppId,
        /// Absent if the circuit spans the app.
        endpoint_id: Option<EndpointId>,
        cause: HistoryCause,
        open_until: Option<Timestamp>,
    },
}

impl AlertData {
    pub fn app_id(&self) -> &AppId {
        let (Self::Delivery { app_id, .. }
        | Self::Endpoint { app_id, .. }
        | Self::Circuit { app_id, .. }) = self;
        app_id
    }
}

impl AlertKind {
    pub fn event_type(self) -> EventType {
        self.as_str().parse().expect("an alert's name is a valid event type")
    }
}

impl Settlement {
    pub fn may_alert(&self) -> bool {
        matches!(self.next, Next::Failed(_))
            || self.disables.is_some()
            || self.circuit.as_ref().is_some_and(|change| change.cause().is_some())
    }

    /// Each is raised only if what it tells of takes effect in the store.
    pub fn alerts(&self, subject: &Subject) -> Vec<(AlertKind, AlertData)> {
        let Subject { app_id, endpoint_id, event_id, event_type, is_pending } = subject.clone();
        let mut alerts = Vec::new();
        // The alert app may have changed, so it is not enough that its own deliveries raise none.
        if event_type.as_str().parse::<AlertKind>().is_ok() {
            return alerts;
        }
        if let (Next::Failed(_), Some(attempt), true) = (self.next, &self.attempt, is_pending) {
            let data = AlertData::Delivery {
                app_id: app_id.clone(),
                endpoint_id: endpoint_id.clone(),
                delivery_id: self.delivery,
                event_id,
                event_type,
                reason: self.next.reason(),
                attempt_count: attempt.number,
                response_status: attempt.response_status,
                error_kind: attempt.error.as_ref().map(|error| error.kind),
            };
            alerts.push((AlertKind::DeliveryFailed, data));
        }
        if let Some(disabling) = self.disables {
            let (app_id, endpoint_id, cause) =
                (app_id.clone(), endpoint_id.clone(), disabling.cause);
            alerts.push((
                AlertKind::EndpointDisabled,
                AlertData::Endpoint { app_id, endpoint_id, cause },
            ));
        }
        if let Some(change) = &self.circuit
            && let Some(cause) = change.cause()
        {
            let endpoint_id = Some(endpoint_id).filter(|id| id.as_str() == &*change.id.name);
            let open_until = change.open_until;
            let data = AlertData::Circuit { app_id, endpoint_id, cause, open_until };
            alerts.push((change.alert_kind(), data));
        }
        alerts
    }
}
