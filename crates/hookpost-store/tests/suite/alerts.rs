//! The history entries and alerts that results cause.

use crate::fixture::*;
use hookpost_core::alert::AlertKind;
use hookpost_core::audit::{AuditAction, HistoryCause};
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::Reason;
use hookpost_core::queue::{CircuitChange, DeliveryResult, DisableEndpoint, NextState};
use hookpost_store::*;

const KINDS: [AlertKind; 3] =
    [AlertKind::DeliveryFailed, AlertKind::EndpointDisabled, AlertKind::CircuitOpened];

/// Commits a result that has all three effects `times` times, and returns the alerts raised.
async fn raised(f: &Fixture, times: usize) -> Vec<String> {
    let (alerts_app, alerts_endpoint) = add_app(&f.store, "alerts").await;
    let pending = f.publish(f.event("cause")).await;
    let id = CircuitId { app: f.app.key, name: "open".into() };
    let result = DeliveryResult {
        circuit: Some(CircuitChange { id, open_until: Some(later(9)), resets: 0, by_probe: false }),
        disables: Some(DisableEndpoint {
            revision: f.endpoint.revision,
            cause: HistoryCause::FailedTooLong,
        }),
        ..f.result(&pending, NextState::Failed(Reason::RetriesExhausted))
    };
    let mut raised = Vec::new();
    for time in 0..times {
        let alert = |kind: AlertKind| Alert {
            trigger: (pending.delivery, kind),
            event: event_for(&alerts_app, &alerts_endpoint, &format!("{kind:?}-{time}")).into(),
        };
        let (results, alerts) = (vec![result.clone()], KINDS.map(alert).into());
        let batch = WriteBatch { results, alerts, ..WriteBatch::default() };
        let deliveries = f.store.queue.commit(&batch).await.unwrap().deliveries;
        raised.extend(
            deliveries.into_iter().map(|new| new.pending.payload.unwrap().event_id.to_string()),
        );
    }
    raised
}

#[tokio::test]
async fn a_result_that_is_committed_twice_is_reported_once() {
    let f = Fixture::new().await;
    assert_eq!(raised(&f, 2).await, ["DeliveryFailed-0", "EndpointDisabled-0", "CircuitOpened-0"]);
    let history = f.app_history().await;
    let actions: Vec<_> = history.iter().map(|entry| entry.action).collect();
    use AuditAction::*;
    assert_eq!(actions, [EndpointDisabled, CircuitOpened, EndpointCreated]);
}

#[tokio::test]
async fn an_effect_that_a_later_change_overrides_raises_no_alert() {
    let f = Fixture::new().await;
    f.reset_circuits().await;
    let settings = f.endpoint.settings.clone();
    f.edit(EndpointEdit::Update { settings, clears_failures: false }, NOW).await;
    assert_eq!(raised(&f, 1).await, ["DeliveryFailed-0"]);
}
