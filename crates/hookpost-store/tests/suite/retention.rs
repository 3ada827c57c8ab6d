//! Removing expired data.

use crate::fixture::*;
use hookpost_core::endpoint::EndpointSettings;
use hookpost_core::queue::{DeliveryResult, NextState};
use hookpost_store::*;

async fn kept(f: &Fixture) -> Vec<String> {
    let log = LogScope { app: None, ..f.log() };
    let events =
        f.store.log.events.list(log, &EventFilter::default(), EVERYTHING).await.unwrap().items;
    events.iter().rev().map(|event| event.id.to_string()).collect()
}

#[tokio::test]
async fn an_event_goes_once_it_and_the_end_of_its_last_delivery_are_old() {
    let f = Fixture::new().await;
    let dropped = |id: String| NewEvent { routes: Vec::new(), ..f.event(&id) };
    let bulk = |name| (0..700).map(|number| dropped(format!("{name}{number}"))).collect();
    f.commit(vec![bulk("before")], vec![]).await;
    let pending = f.publish(f.event("pending")).await;
    for (id, at) in [("ended", NOW), ("ended-late", later(DAY))] {
        let delivery = f.publish(f.event(id)).await;
        f.record(DeliveryResult { at, ..f.result(&delivery, NextState::Succeeded) }).await;
    }
    let young = NewEvent { created_at: later(DAY), ..dropped("young".into()) };
    f.commit(vec![bulk("after"), vec![young]], vec![]).await;

    f.prune(later(DAY + 1)).await;
    assert_eq!(kept(&f).await, ["pending", "ended-late", "young"]);
    f.prune(later(400 * DAY)).await;
    assert_eq!(kept(&f).await, ["pending"]);
    assert_eq!(f.window(NOW, 9, &[]).await.due, [pending]);
}

#[tokio::test]
async fn a_replaced_url_is_kept_for_as_long_as_an_attempt_names_it() {
    let f = Fixture::new().await;
    let pending = f.publish(f.event("e")).await;
    f.record(f.result(&pending, NextState::RetryAt(later(9 * DAY)))).await;
    let url: hookpost_core::callback_url::CallbackUrl = "https://example.com/new".parse().unwrap();
    let settings = EndpointSettings { method: url.into(), ..f.endpoint.settings.clone() };
    f.edit(EndpointEdit::Update { settings, clears_failures: false }, NOW).await;
    f.prune(later(3 * DAY)).await;
    assert_eq!(
        f.history(&pending).await.attempts[0].callback_url.as_deref(),
        Some("https://example.com/")
    );

    f.store.backlog.cancel(BacklogSelection::of(f.app.key), &by(NOW)).await.unwrap();
    f.prune(later(3 * DAY)).await;
    assert_eq!(crate::tables::of(&f)["endpoint_urls"].len(), 1);
}

#[tokio::test]
async fn wide_and_replayed_events_go_with_their_attempts_and_with_no_others() {
    let f = Fixture::new().await;
    let replayed = f.publish(f.event("replayed")).await;
    let wide = |id, count| {
        let event = f.event(id);
        NewEvent { routes: vec![event.routes[0].clone(); count], ..event }
    };
    let events =
        vec![wide("a", 300), wide("b", 300), wide("kept", 1), wide("c", 9000), wide("d", 2)];
    let new = f.commit(vec![events], vec![]).await.deliveries;
    let mut results = vec![f.result(&replayed, NextState::Succeeded)];
    results.extend(new.iter().map(|new| f.result(&new.pending, NextState::Succeeded)));
    results[601] = f.result(&new[600].pending, NextState::RetryAt(later(9 * DAY)));
    f.commit(vec![], results).await;
    let id = "replayed".parse().unwrap();
    let event = f.store.log.events.get(f.log(), &id).await.unwrap().unwrap();
    f.store.log.replays.replay_event(&f.app, &event, &[&f.endpoint], &by(NOW)).await.unwrap();
    f.record(f.result(&f.window(NOW, 1, &[]).await.due[0], NextState::Succeeded)).await;

    f.prune(later(2 * DAY)).await;
    assert_eq!(kept(&f).await, ["kept"]);
    assert_eq!(f.history(&new[600].pending).await.attempts.len(), 1);
    let tables = crate::tables::of(&f);
    assert_eq!(
        ["bodies", "deliveries", "attempts", "attempt_requests"].map(|table| tables[table].len()),
        [1; 4]
    );
}

#[tokio::test]
async fn a_resumed_pass_leaves_what_was_kept_to_the_next_full_one() {
    let f = Fixture::new().await;
    let pending = f.publish(f.event("kept")).await;
    let newer = NewEvent { created_at: later(DAY), routes: vec![], ..f.event("newer") };
    f.commit(vec![vec![newer]], vec![]).await;
    let cutoffs = |now| RetentionCutoffs::new(now, std::time::Duration::from_millis(DAY as u64));
    let mut pass = RetentionPass::new(Sweep::DEFAULT, cutoffs(later(DAY + 1)));
    while f.store.retention.prune_events(&mut pass).await.unwrap() {}
    f.record(f.result(&pending, NextState::Succeeded)).await;

    let mut pass = pass.resume(cutoffs(later(3 * DAY)));
    while f.store.retention.prune_events(&mut pass).await.unwrap() {}
    assert_eq!(kept(&f).await, ["kept"]);
    f.prune(later(3 * DAY)).await;
    assert!(kept(&f).await.is_empty());
}
