//! Listing and replaying the log.

use crate::fixture::*;
use hookpost_core::delivery::Reason;
use hookpost_core::queue::NextState;
use hookpost_core::replay::{ReplaySelection, ReplayStatus};
use hookpost_store::*;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use std::sync::Arc;

/// It stores enough events to fill several spans, with times that are not in order.
#[tokio::test]
async fn pages_contain_every_match_once_and_in_order() {
    let f = Fixture::new().await;
    let owners = [(f.app.clone(), f.endpoint.clone()), add_app(&f.store, "other").await];
    let mut runner = TestRunner::deterministic();
    let rounds =
        prop::collection::vec((0..100i64, prop::collection::vec((0..2usize, 0..3i64), 1..150)), 60);
    let mut stored = Vec::new();
    for (time, events) in rounds.new_tree(&mut runner).unwrap().current() {
        let events = events.into_iter().map(|(owner, delay)| {
            let id = format!("e{}", stored.len());
            stored.push((id.clone(), owners[owner].0.key, later(time + delay)));
            NewEvent {
                created_at: later(time + delay),
                ..event_for(&owners[owner].0, &owners[owner].1, &id)
            }
        });
        f.commit(vec![events.collect()], vec![]).await;
    }

    let maybe = |range| prop::option::of(range);
    let queries =
        prop::collection::vec((maybe(0..2i64), maybe(0..100), maybe(0..100), 20..700usize), 40);
    for (owner, since, until, limit) in queries.new_tree(&mut runner).unwrap().current() {
        let app = owner.map(|owner| owners[owner as usize].0.key);
        let scope = LogScope {
            hides_internal: false,
            tenant: f.app.tenant,
            app,
            since: since.map(later),
            until: until.map(later),
        };
        let expected = stored.iter().rev().filter(|(_, owner, at)| {
            app.is_none_or(|app| app == *owner)
                && scope.since.is_none_or(|t| *at >= t)
                && scope.until.is_none_or(|t| *at < t)
        });
        let expected: Vec<&str> = expected.map(|(id, ..)| id.as_str()).collect();

        let (mut events, mut deliveries) = (Vec::new(), Vec::new());
        let [mut event_page, mut delivery_page] = [PageRequest::newest(limit); 2];
        for _ in 0..expected.len().div_ceil(limit).max(1) {
            let page =
                f.store.log.events.list(scope, &EventFilter::default(), event_page).await.unwrap();
            event_page.cursor = page.next_cursor;
            events.extend(page.items.iter().map(|event| event.id.to_string()));
            let page = f
                .store
                .log
                .deliveries
                .list(scope, &DeliveryFilter::default(), delivery_page)
                .await
                .unwrap();
            delivery_page.cursor = page.next_cursor;
            deliveries.extend(page.items.iter().map(|delivery| delivery.event_id.to_string()));
        }
        assert!(events == expected && deliveries == expected, "{scope:?} by {limit}");
        assert_eq!((event_page.cursor, delivery_page.cursor), (None, None));
    }
}

#[tokio::test]
async fn each_filter_finds_its_few_rows_among_many() {
    let f = Fixture::new().await;
    let of_type = |id: &str, event_type: &str| {
        let mut event = f.event(id);
        Arc::get_mut(&mut event.payload).unwrap().event_type = event_type.parse().unwrap();
        event
    };
    let failed = f.publish(of_type("failed", "rare")).await;
    f.record(f.result(&failed, NextState::Failed(Reason::FinalStatus))).await;
    f.publish(f.event("pending")).await;
    let unwanted = |number| NewEvent { routes: vec![], ..of_type(&format!("e{number}"), "common") };
    f.commit(vec![(0..5000).map(unwanted).collect()], vec![]).await;

    for app in [None, Some(f.app.key)] {
        let scope = LogScope { app, ..f.log() };
        let deliveries = async |filter| {
            let found =
                f.store.log.deliveries.list(scope, &filter, EVERYTHING).await.unwrap().items;
            found.iter().map(|one| one.event_id.to_string()).collect::<Vec<_>>().join(" ")
        };
        let (rare, none) = ("rare".parse().ok(), DeliveryFilter::default);
        assert_eq!(
            deliveries(DeliveryFilter { event_type: rare.clone(), ..none() }).await,
            "failed"
        );
        for (status, expected) in [("FAILED", "failed"), ("PENDING", "pending"), ("DROPPED", "")] {
            assert_eq!(
                deliveries(DeliveryFilter { status: status.parse().ok(), ..none() }).await,
                expected
            );
        }
        for (id, expected) in [(f.endpoint.id.as_str(), "pending failed"), ("ep_other", "")] {
            assert_eq!(
                deliveries(DeliveryFilter { endpoint_id: id.parse().ok(), ..none() }).await,
                expected
            );
        }
        for (event_type, dropped, count) in [
            (rare.clone(), None, 1),
            (rare, Some(true), 0),
            (None, Some(false), 2),
            (None, Some(true), 1000),
        ] {
            let filter = EventFilter { event_type, dropped, ..EventFilter::default() };
            assert_eq!(
                f.store.log.events.list(scope, &filter, EVERYTHING).await.unwrap().items.len(),
                count
            );
        }
    }
}

#[tokio::test]
async fn replays_that_take_turns_replay_each_event_once() {
    let f = Fixture::new().await;
    let unwanted = |number| NewEvent { routes: vec![], ..f.event(&format!("e{number}")) };
    f.commit(vec![(0..1300).map(unwanted).collect()], vec![]).await;
    let selection = ReplaySelection { include_succeeded: true, ..ReplaySelection::new(NOW, NOW) };
    assert_eq!(f.store.log.replays.dry_run(&f.app, &selection).await.unwrap().count, 1300);
    for id in ["first", "second"] {
        f.store
            .log
            .replays
            .create(&f.app, &id.parse().unwrap(), &selection, 2, &by(NOW))
            .await
            .unwrap();
    }
    f.commit(vec![vec![unwanted(1300)]], vec![]).await;

    let mut turns = ReplayTurns::default();
    while let Some(first) = f.next_replay(&mut turns).await {
        let second = f.next_replay(&mut turns).await.unwrap();
        let step = |replay| f.store.log.replays.advance(replay, later(1));
        tokio::try_join!(step(&first), step(&second)).unwrap();
    }
    let replays = f.store.log.replays.list(f.log(), EVERYTHING).await.unwrap().items;
    assert!(
        replays
            .iter()
            .all(|replay| replay.status == ReplayStatus::Completed && replay.scanned_count == 1300)
    );
    assert_eq!(replays.iter().map(|replay| replay.replayed_count).sum::<u64>(), 1300);
    assert_eq!(f.window(later(1), 2000, &[]).await.due.len(), 1300);
}
