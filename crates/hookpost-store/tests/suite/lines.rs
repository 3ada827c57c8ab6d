use crate::fixture::*;
use hookpost_core::endpoint::{EndpointSettings, Ordering};
use hookpost_core::queue::{Next, Pending};
use hookpost_store::*;
use hookpost_testkit::TestDatabase;
use std::sync::Arc;

/// Its resource is the first letter of its id.
fn in_line(f: &Fixture, id: &str) -> NewEvent {
    let mut event = f.event(id);
    (event.resource_id, event.routes[0].ordering) = (Some(id[..1].into()), Ordering::Resource);
    event
}

async fn heads(f: &Fixture, expected: &[&str]) -> Vec<Pending> {
    let due = f.window(later(999), 100, &[]).await.due;
    let mut ids: Vec<&str> =
        due.iter().map(|head| head.payload.as_ref().unwrap().event_id.as_str()).collect();
    ids.sort_unstable();
    assert_eq!(ids, expected);
    due
}

#[tokio::test]
async fn only_heads_are_loaded_and_a_head_stays_until_it_is_final() {
    let f = Fixture::new().await;
    let committed = f
        .commit(vec![["a1", "b1", "a2", "a3", "b2"].map(|id| in_line(&f, id)).into()], vec![])
        .await;
    assert_eq!((committed.deliveries.len(), committed.heads.len()), (0, 2));
    let [a1, b1] = &heads(&f, &["a1", "b1"]).await[..] else { unreachable!() };

    let results = vec![f.result(a1, Next::RetryAt(later(5))), f.result(b1, Next::Succeeded)];
    assert_eq!(f.commit(vec![], results).await.heads, [(f.endpoint.lane(), NOW)]);
    heads(&f, &["a1", "b2"]).await;
    f.store.change_pending(f.app.key, a1.delivery, PendingChange::Cancel, NOW).await.unwrap();
    heads(&f, &["a2", "b2"]).await;

    for (ordering, expected) in [
        (Ordering::Endpoint, &["a2"][..]),
        (Ordering::None, &["a2", "a3", "b2"]),
        (Ordering::Resource, &["a2", "b2"]),
    ] {
        let settings = EndpointSettings { ordering, ..f.endpoint.settings.clone() };
        f.edit(Edit::Update { settings, clears_failures: false }, NOW).await;
        heads(&f, expected).await;
    }
}

#[tokio::test]
async fn a_line_keeps_a_head_when_one_node_adds_to_it_as_another_ends_its_head() {
    let f = Fixture::on(Some(TestDatabase::new())).await;
    let (other, ..) = join(f.postgres.as_ref().unwrap(), "second").await;
    f.commit(vec![vec![in_line(&f, "a0")]], vec![]).await;
    for number in 0..100 {
        let head = heads(&f, &[&format!("a{number}")]).await.remove(0);
        let publishes = vec![vec![Arc::new(in_line(&f, &format!("a{}", number + 1)))]];
        let round = Arc::new(Round { publishes, settlements: vec![] });
        tokio::join!(f.settle(f.result(&head, Next::Succeeded)), other.commit(&round)).1.unwrap();
    }
}
