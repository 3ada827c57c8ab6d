//! Moving a backlog into other ordering groups, in steps.

use crate::fixture::*;
use hookpost_core::endpoint::Ordering;
use hookpost_core::queue::NextState;
use hookpost_core::replay::ReplaySelection;
use hookpost_store::*;
use std::ops::Range;

/// Returns an event whose resource is the last digit of its number.
fn event(f: &Fixture, number: usize, ordering: Ordering) -> NewEvent {
    let mut event = f.event(&format!("e{number}"));
    event.resource_id = Some((number % 10).to_string().into());
    event.routes[0].ordering = ordering;
    event
}

async fn publish(f: &Fixture, numbers: Range<usize>, ordering: Ordering) {
    f.commit(vec![numbers.map(|number| event(f, number, ordering)).collect()], vec![]).await;
}

/// Returns the numbers of the events that may be sent.
async fn ready(f: &Fixture) -> Vec<usize> {
    let due = f.window(later(DAY), 4000, &[]).await.due;
    let payloads = f.store.queue.payloads(due.iter().map(|it| it.event).collect()).await.unwrap();
    due.iter().map(|it| payloads[&it.event].event_id.as_str()[1..].parse().unwrap()).collect()
}

async fn is_held(f: &Fixture) -> bool {
    let found = f.store.queue.lane_endpoints(&[f.endpoint.lane()]).await.unwrap();
    matches!(found[..], [LaneEndpoint::Regrouping])
}

#[tokio::test]
async fn a_lane_is_held_until_its_whole_backlog_follows_the_latest_setting() {
    let f = Fixture::new().await;
    publish(&f, 0..1500, Ordering::None).await;
    f.set_ordering(Ordering::Endpoint).await;
    assert!(f.regroup_once().await && f.regroup_once().await);
    publish(&f, 1500..1510, Ordering::Endpoint).await;
    let outdated = f.store.regrouping.get(f.endpoint.key).await.unwrap().unwrap();

    f.set_ordering(Ordering::Resource).await;
    assert!(f.regroup_once().await);
    assert!(!f.store.regrouping.step(&outdated, NOW).await.unwrap());
    assert_eq!(f.store.regrouping.tenants().await.unwrap(), [f.app.tenant]);
    let mut next = 1510;
    while f.regroup_once().await {
        assert!(is_held(&f).await);
        publish(&f, next..next + 1, Ordering::Resource).await;
        next += 1;
    }
    assert!(next > 1511 && !is_held(&f).await);
    assert_eq!(f.store.regrouping.tenants().await.unwrap(), []);

    for first in (0..next).step_by(10) {
        assert_eq!(ready(&f).await, Vec::from_iter(first..next.min(first + 10)));
        let heads = f.window(NOW, 10, &[]).await.due;
        f.commit(vec![], heads.iter().map(|it| f.result(it, NextState::Succeeded)).collect()).await;
    }
}

#[tokio::test]
async fn a_delivery_that_commits_late_is_regrouped_by_a_restart() {
    let f = Fixture::new().await;
    let lane = f.endpoint.lane();
    f.set_ordering(Ordering::Endpoint).await;
    assert!(!f.store.regrouping.restart(lane).await.unwrap(), "it has not begun");
    while f.regroup_once().await {}

    publish(&f, 0..2, Ordering::None).await;
    assert!(f.store.regrouping.restart(lane).await.unwrap() && is_held(&f).await);
    publish(&f, 2..4, Ordering::Endpoint).await;
    while f.regroup_once().await {}
    assert_eq!(ready(&f).await, [0]);
}

#[tokio::test]
async fn a_replay_is_rejected_if_it_read_an_earlier_ordering() {
    let f = Fixture::new().await;
    f.commit(vec![vec![NewEvent { routes: vec![], ..f.event("e0") }]], vec![]).await;
    let event = f.store.log.events.get(f.log(), &"e0".parse().unwrap()).await.unwrap().unwrap();
    f.set_ordering(Ordering::Endpoint).await;
    let replays = &f.store.log.replays;
    let stale = replays.replay_event(&f.app, &event, &[&f.endpoint], &by(NOW)).await;
    assert!(matches!(stale, Err(StoreError::RolledBack)));
    let count = replays.dry_run(&f.app, &ReplaySelection::new(NOW, NOW)).await.unwrap().count;
    assert_eq!(count, 1, "no delivery was created");
}

#[tokio::test]
async fn scheduled_deliveries_stay_outside_their_groups_until_the_endpoint_is_deleted() {
    let f = Fixture::new().await;
    let scheduled =
        |number| NewEvent { deliver_at: Some(later(50)), ..event(&f, number, Ordering::None) };
    f.commit(vec![(0..900).map(scheduled).collect()], vec![]).await;
    publish(&f, 900..902, Ordering::None).await;
    f.set_ordering(Ordering::Endpoint).await;
    while f.regroup_once().await {}
    assert_eq!(ready(&f).await, [900]);

    f.edit(EndpointEdit::Delete, NOW).await;
    while f.regroup_once().await {}
    assert_eq!(ready(&f).await.len(), 902);
}

/// On PostgreSQL, a deadlock would fail one side.
#[tokio::test]
async fn changes_to_a_backlog_never_conflict_with_its_results() {
    let f = Fixture::new().await;
    publish(&f, 0..3000, Ordering::None).await;
    let record = async {
        for _ in 0..60 {
            let due = f.window(later(DAY), 50, &[]).await.due;
            let retry = |it| f.result(it, NextState::RetryAt(later(9)));
            f.commit(vec![], due.iter().rev().map(retry).collect()).await;
        }
    };
    let change = async {
        for ordering in [Ordering::Resource, Ordering::None, Ordering::Endpoint] {
            f.set_ordering(ordering).await;
            while f.regroup_once().await {}
            f.store.backlog.retry(BacklogSelection::of(f.app.key), &by(NOW)).await.unwrap();
            f.reset_circuits().await;
        }
    };
    tokio::join!(record, change);
    assert_eq!(ready(&f).await, [0]);
}
