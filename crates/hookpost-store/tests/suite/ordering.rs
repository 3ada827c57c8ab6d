//! Ordering groups, whose deliveries are sent one at a time.

use crate::fixture::*;
use hookpost_core::endpoint::Ordering;
use hookpost_core::queue::{NextState, PendingDelivery};
use hookpost_store::*;
use hookpost_testkit::TestDatabase;
use std::pin::pin;
use std::sync::Arc;
use tokio_postgres::{Client, NoTls};

/// Returns an ordered event whose resource is the first letter of its id.
fn in_group(f: &Fixture, id: &str) -> NewEvent {
    let mut event = f.event(id);
    (event.resource_id, event.routes[0].ordering) = (Some(id[..1].into()), Ordering::Resource);
    event
}

/// Asserts which events can be loaded, and returns their deliveries.
async fn heads(f: &Fixture, expected: &[&str]) -> Vec<PendingDelivery> {
    let due = f.window(later(999), 100, &[]).await.due;
    let mut ids: Vec<&str> =
        due.iter().map(|head| head.payload.as_ref().unwrap().event_id.as_str()).collect();
    ids.sort_unstable();
    assert_eq!(ids, expected);
    due
}

fn reported(committed: CommittedBatch) -> Vec<PendingDelivery> {
    committed.deliveries.into_iter().map(|new| new.pending).collect()
}

#[tokio::test]
async fn only_heads_are_loaded_and_a_head_stays_until_it_is_final() {
    let f = Fixture::new().await;
    let committed = f
        .commit(vec![["a1", "b1", "a2", "a3", "b2"].map(|id| in_group(&f, id)).into()], vec![])
        .await;
    let [a1, b1] = &heads(&f, &["a1", "b1"]).await[..] else { unreachable!() };
    assert_eq!(reported(committed), [a1.clone(), b1.clone()]);

    let results =
        vec![f.result(a1, NextState::RetryAt(later(5))), f.result(b1, NextState::Succeeded)];
    let committed = f.commit(vec![], results).await;
    let mut b2 = heads(&f, &["a1", "b2"]).await;
    b2.retain(|head| head.delivery != a1.delivery);
    assert_eq!(reported(committed), b2, "the next head comes back with the result");
    f.store
        .backlog
        .change_one(f.app.key, a1.delivery, PendingChange::Cancel, &by(NOW))
        .await
        .unwrap();
    heads(&f, &["a2", "b2"]).await;

    for (ordering, expected) in [
        (Ordering::Endpoint, &["a2"][..]),
        (Ordering::None, &["a2", "a3", "b2"]),
        (Ordering::Resource, &["a2", "b2"]),
    ] {
        f.set_ordering(ordering).await;
        while f.regroup_once().await {}
        heads(&f, expected).await;
    }
}

/// Returns when this many connections to the database are waiting for a lock. The observer must not
/// be in a transaction, where `pg_stat_activity` keeps showing its first snapshot.
async fn until_blocked(observer: &Client, count: i64) {
    let select = "SELECT count(*) FROM pg_stat_activity
                  WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let start = std::time::Instant::now();
    while observer.query_one(select, &[]).await.unwrap().get::<_, i64>(0) < count {
        assert!(start.elapsed().as_secs() < 60, "still waiting for {count} blocked connections");
    }
}

async fn connect(database: &TestDatabase) -> Client {
    let (client, connection) = tokio_postgres::connect(&database.url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// One node ends the head, finds nothing behind it, and is stopped just before its commit. Another
/// node then adds a delivery. Unless it waits for the first, it still sees the old head, and the new
/// delivery is never promoted.
#[tokio::test]
async fn a_group_keeps_a_head_when_one_node_adds_to_it_as_another_ends_its_head() {
    let f = Fixture::on(Some(TestDatabase::new())).await;
    let database = f.postgres.as_ref().unwrap();
    let (other_node, ..) = join(database, "second").await;
    f.commit(vec![vec![in_group(&f, "a0")]], vec![]).await;
    let head = heads(&f, &["a0"]).await.remove(0);

    // A deferred trigger stops the transaction after it has advanced its groups.
    let (blocker, observer) = (connect(database).await, connect(database).await);
    let trigger = "CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER wait AFTER INSERT ON attempts INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION wait()";
    blocker.batch_execute(trigger).await.unwrap();
    blocker.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(1)").await.unwrap();
    let end_head = f.record(f.result(&head, NextState::Succeeded));
    let add_delivery = async {
        until_blocked(&observer, 1).await;
        let publishes = vec![vec![Arc::new(in_group(&f, "a1"))]];
        let batch = WriteBatch { publishes, ..WriteBatch::default() };
        let mut commit = pin!(other_node.queue.commit(&batch));
        let without_waiting = tokio::select! {
            committed = &mut commit => Some(committed),
            () = until_blocked(&observer, 2) => None,
        };
        blocker.batch_execute("COMMIT").await.unwrap();
        match without_waiting {
            Some(committed) => committed.unwrap(),
            None => commit.await.unwrap(),
        }
    };
    let ((), added) = tokio::join!(end_head, add_delivery);

    assert_eq!(reported(added), heads(&f, &["a1"]).await);
}

#[tokio::test]
async fn a_scheduled_event_blocks_nothing_and_joins_the_tail_when_it_is_due() {
    let f = Fixture::new().await;
    let scheduled = NewEvent { deliver_at: Some(later(50)), ..in_group(&f, "a1") };
    f.commit(vec![vec![scheduled, in_group(&f, "a2"), in_group(&f, "a3")]], vec![]).await;
    assert_eq!(f.store.scheduled.next_due().await.unwrap(), Some(later(50)));
    let turns = &mut ReleaseTurns::default();
    assert!(f.store.scheduled.release_due(turns, later(49)).await.unwrap().is_empty());
    assert_eq!(
        f.store.scheduled.release_due(turns, later(50)).await.unwrap(),
        [f.endpoint.lane()].into()
    );
    f.commit(vec![vec![in_group(&f, "a4")]], vec![]).await;
    for id in ["a2", "a3", "a1", "a4"] {
        let head = heads(&f, &[id]).await.remove(0);
        f.record(f.result(&head, NextState::Succeeded)).await;
    }
    assert_eq!(f.store.scheduled.next_due().await.unwrap(), None);
}

#[tokio::test]
async fn cancelling_a_backlog_spares_what_is_newer_and_advances_its_group() {
    let f = Fixture::new().await;
    let old = (0..1200).map(|number| in_group(&f, &format!("a{number}")));
    let new = NewEvent { created_at: later(5), ..in_group(&f, "anew") };
    f.commit(vec![old.chain([new]).collect()], vec![]).await;
    let (other_app, other_endpoint) = add_app(&f.store, "other").await;
    f.publish(event_for(&other_app, &other_endpoint, "spared")).await;

    let all = BacklogSelection::of(f.app.key);
    let older = BacklogSelection { until: Some(later(5)), ..all.clone() };
    assert_eq!(f.store.backlog.cancel(older, &by(NOW)).await.unwrap(), 1200);
    heads(&f, &["anew"]).await;
    assert_eq!(f.store.backlog.cancel(all, &by(NOW)).await.unwrap(), 1);
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), [(other_endpoint.lane(), NOW)]);
}
