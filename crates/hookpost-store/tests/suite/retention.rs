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
    let url = "https://example.com/new".parse().unwrap();
    let settings = EndpointSettings { url, ..f.endpoint.settings.clone() };
    f.edit(EndpointEdit::Update { settings, clears_failures: false }, NOW).await;
    f.prune(later(3 * DAY)).await;
    assert_eq!(f.history(&pending).await.attempts[0].callback_url, "https://example.com/");

    f.store.backlog.cancel(BacklogSelection::of(f.app.key), NOW).await.unwrap();
    f.prune(later(3 * DAY)).await;
    assert_eq!(crate::tables::of(&f)["endpoint_urls"].len(), 1);
}
