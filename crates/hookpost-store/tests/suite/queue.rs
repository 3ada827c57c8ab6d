//! Committing events and results, and loading pending deliveries.

use crate::fixture::*;
use hookpost_core::audit::HistoryCause;
use hookpost_core::breaker::CircuitId;
use hookpost_core::delivery::{DeliveryStatus, Reason};
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::event::Fingerprint;
use hookpost_core::queue::DisableEndpoint;
use hookpost_core::queue::{
    CircuitChange, DeliveryResult, NextState, PendingDelivery, WindowRequest,
};
use hookpost_core::time::Timestamp;
use hookpost_store::*;
use std::time::Duration;

#[tokio::test]
async fn a_conflict_rejects_its_own_publish_and_no_other() {
    let f = Fixture::new().await;
    f.publish(f.event("old")).await;
    let different = |id| NewEvent { fingerprint: Fingerprint([1; 16]), ..f.event(id) };
    let publishes = vec![
        vec![f.event("a")],
        vec![f.event("b"), different("old")],
        vec![f.event("a"), f.event("old")],
        vec![different("b")],
    ];
    let committed = f.commit(publishes, vec![]).await;
    let [new, again] = [PublishStatus::New, PublishStatus::DuplicateEvent]
        .map(|status| AcceptedEvent { delivery_count: 1, status });
    assert_eq!(
        committed.publish_results,
        [Ok(vec![new]), Err(IdConflict(1)), Ok(vec![again, again]), Ok(vec![new])]
    );
    assert_eq!(committed.deliveries.len(), 2);
    assert_eq!(f.window(NOW, 10, &[]).await.due.len(), 3);
}

#[tokio::test]
async fn a_window_is_the_earliest_of_what_is_due_and_not_skipped() {
    let f = Fixture::new().await;
    let mut all = Vec::new();
    for (id, due) in [("c", 2), ("a", 0), ("b", 0), ("d", 9)] {
        all.push(f.publish(NewEvent { created_at: later(due), ..f.event(id) }).await);
    }
    let [c, a, b, d] = &all[..] else { unreachable!() };
    for (due_by, limit, skip, due, next_due) in [
        (2, 10, vec![], vec![a, b, c], Some(9)),
        (2, 1, vec![a], vec![b], Some(2)),
        (9, 2, vec![b, c], vec![a, d], None),
        (-1, 10, vec![], vec![], Some(0)),
    ] {
        let window = f.window(later(due_by), limit, &skip).await;
        let next = window.next.map(|next| next.due_at);
        assert_eq!((window.due.iter().collect(), next), (due, next_due.map(later)));
    }
    let from_b = WindowRequest { from: b.cursor(), ..f.window_request() };
    let window = f.store.queue.windows(&[from_b]).await.unwrap().remove(0);
    assert_eq!((window.due, window.next), (vec![b.clone()], Some(c.cursor())));
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), [(f.endpoint.lane(), NOW)]);
}

#[tokio::test]
async fn a_result_applies_once_and_only_at_its_attempt_count() {
    let f = Fixture::new().await;
    let first = f.publish(f.event("e")).await;
    let failure = f.result(&first, NextState::RetryAt(later(10)));
    for result in [failure.clone(), failure.clone(), f.result(&first, NextState::Succeeded)] {
        f.record(result).await;
    }
    let second = PendingDelivery { attempt_count: 1, due_at: later(10), ..first };
    assert_eq!(f.window(later(10), 10, &[]).await.due, std::slice::from_ref(&second));
    assert_eq!(f.current_endpoint().await.failure_count, 1);

    let success = f.result(&second, NextState::Succeeded);
    f.record(success.clone()).await;
    let DeliveryHistory { delivery, attempts } = f.history(&second).await;
    assert_eq!(
        (delivery.status, delivery.attempt_count, delivery.next_attempt_at),
        (DeliveryStatus::Succeeded, 2, None)
    );
    let logged = [failure, success].map(|result| LoggedAttempt {
        attempt: result.attempt.unwrap(),
        callback_url: Some("https://example.com/".into()),
        request_headers: None,
        response_headers: None,
    });
    assert_eq!(attempts, logged);
    assert_eq!(f.current_endpoint().await.failure_count, 0);
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), []);
    let totals = AttemptTotals { succeeded: 1, failed: 1, duration_ms: 14 };
    for hours_later in [0, 5, 6] {
        f.store.log.statistics.roll_up(later(hours_later * 3_600_000)).await.unwrap();
        for app in [None, Some(f.app.key)] {
            let scope = LogScope { app, ..f.log() };
            assert_eq!(
                f.store.log.statistics.totals(scope, &[NOW]).await.unwrap(),
                [(NOW, totals)]
            );
        }
    }
}

#[tokio::test]
async fn a_delivery_cancelled_in_flight_stays_so_unless_it_arrived() {
    let f = Fixture::new().await;
    for (id, next, status, reason) in [
        ("a", NextState::RetryAt(NOW), DeliveryStatus::Dropped, Some(Reason::Cancelled)),
        (
            "b",
            NextState::Failed(Reason::FinalStatus),
            DeliveryStatus::Dropped,
            Some(Reason::Cancelled),
        ),
        ("c", NextState::Succeeded, DeliveryStatus::Succeeded, None),
    ] {
        let pending = f.publish(f.event(id)).await;
        assert!(
            f.store
                .backlog
                .change_one(f.app.key, pending.delivery, PendingChange::Cancel, &by(NOW))
                .await
                .unwrap()
        );
        f.record(f.result(&pending, next)).await;
        let DeliveryHistory { delivery, attempts } = f.history(&pending).await;
        assert_eq!((delivery.status, delivery.reason, attempts.len()), (status, reason, 1));
    }
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), []);
}

#[tokio::test]
async fn a_circuit_delays_events_from_the_batch_that_opens_it_until_a_reset() {
    let f = Fixture::new().await;
    let id = CircuitId { app: f.app.key, name: "open".into() };
    let due_after = async |name: &str, open_until: Option<Timestamp>, resets| {
        let cause = f.publish(f.event(&format!("cause-{name}"))).await;
        let circuit = Some(CircuitChange { id: id.clone(), open_until, resets, by_probe: false });
        let circuit_delay = Some((id.clone(), Duration::from_secs(30)));
        let event = NewEvent {
            routes: vec![Route { circuit_delay, ..f.event(name).routes.remove(0) }],
            ..f.event(name)
        };
        let result = DeliveryResult { circuit, ..f.result(&cause, NextState::Succeeded) };
        let new = f.commit(vec![vec![event]], vec![result]).await.deliveries.remove(0).pending;
        assert!(f.window(later(DAY), 99, &[]).await.due.contains(&new), "it is stored as reported");
        new.due_at
    };
    assert_eq!(due_after("opens", Some(later(5)), 0).await, later(30_000));
    assert_eq!(
        f.store.catalog.circuits.of_app(f.app.key).await.unwrap().open_until(Some(&id)),
        Some(later(5))
    );
    assert_eq!(due_after("closes", None, 0).await, NOW);
    due_after("reopens", Some(later(5)), 0).await;
    f.reset_circuits().await;
    assert_eq!(due_after("decided-before-the-reset", Some(later(5)), 0).await, NOW);
    assert_eq!(due_after("decided-after-it", Some(later(5)), 1).await, later(30_000));
}

#[tokio::test]
async fn a_result_disables_only_the_endpoint_that_it_was_sent_to() {
    let f = Fixture::new().await;
    let changed = f
        .edit(
            EndpointEdit::Update { settings: f.endpoint.settings.clone(), clears_failures: false },
            NOW,
        )
        .await;
    for (revision, status) in [
        (f.endpoint.revision, EndpointStatus::Active),
        (changed.revision, EndpointStatus::Disabled),
    ] {
        let pending = f.publish(f.event(&format!("e{revision}"))).await;
        let seen = f.store.catalog.changes.version().await.unwrap();
        f.record(DeliveryResult {
            disables: Some(DisableEndpoint { revision, cause: HistoryCause::ReceiverGone }),
            ..f.result(&pending, NextState::Failed(Reason::FinalStatus))
        })
        .await;
        assert_eq!(f.current_endpoint().await.settings.status, status);
        let changed = f.store.catalog.changes.since(seen).await.unwrap();
        assert_eq!(changed.changes, [Change::Endpoint(f.endpoint.lane())]);
    }
}

/// A lane asks again after a change, perhaps before its first request has been answered.
#[tokio::test]
async fn a_lane_that_asks_twice_gets_two_true_answers() {
    let f = Fixture::new().await;
    let (lane, pending) = (f.endpoint.lane(), f.publish(f.event("e")).await);
    let endpoints = f.store.queue.lane_endpoints(&[lane, lane]).await.unwrap();
    assert!(matches!(endpoints[..], [LaneEndpoint::Live { .. }, LaneEndpoint::Live { .. }]));
    let request = |skip| WindowRequest { skip, ..f.window_request() };
    let windows =
        f.store.queue.windows(&[request(vec![pending.delivery]), request(vec![])]).await.unwrap();
    assert_eq!([&windows[0].due, &windows[1].due], [&vec![], &vec![pending]]);
}

#[tokio::test]
async fn a_batch_counts_only_the_failures_after_its_last_success() {
    let f = Fixture::new().await;
    let mut number = 0;
    for (outcomes, failure_count, failing_since) in
        [("FF", 2, Some(1)), ("F", 3, Some(1)), ("FSFSFF", 2, Some(8)), ("FS", 0, None)]
    {
        let mut results = Vec::new();
        for outcome in outcomes.chars() {
            number += 1;
            let pending = f.publish(f.event(&format!("e{number}"))).await;
            let next = if outcome == 'S' { NextState::Succeeded } else { NextState::RetryAt(NOW) };
            results.push(DeliveryResult { at: later(number), ..f.result(&pending, next) });
        }
        f.commit(vec![], results).await;
        let endpoint = f.current_endpoint().await;
        assert_eq!(
            (endpoint.failure_count, endpoint.failing_since),
            (failure_count, failing_since.map(later))
        );
    }
    let totals = f.store.log.statistics.totals(f.log(), &[NOW]).await.unwrap();
    assert_eq!(totals, [(NOW, AttemptTotals { succeeded: 3, failed: 8, duration_ms: 77 })]);
}
