use crate::fixture::*;
use hookpost_core::queue::{Next, Settlement};
use hookpost_store::*;

async fn kept(f: &Fixture) -> Vec<String> {
    let log = LogScope { tenant: f.app.tenant, app: None, since: None, until: None };
    let events = f.store.events(log, &EventFilter::default(), EVERYTHING).await.unwrap().items;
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
        f.settle(Settlement { at, ..f.result(&delivery, Next::Succeeded) }).await;
    }
    let young = NewEvent { created_at: later(DAY), ..dropped("young".into()) };
    f.commit(vec![bulk("after"), vec![young]], vec![]).await;

    f.prune(later(DAY + 1)).await;
    assert_eq!(kept(&f).await, ["pending", "ended-late", "young"]);
    f.prune(later(400 * DAY)).await;
    assert_eq!(kept(&f).await, ["pending"]);
    assert_eq!(f.window(NOW, 9, &[]).await.due, [pending]);
}
