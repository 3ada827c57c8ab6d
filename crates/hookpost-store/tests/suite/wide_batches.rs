//! Batches with so many deliveries that SQLite writes them in steps.

use crate::fixture::*;
use futures_util::FutureExt;
use hookpost_core::endpoint::Ordering;
use hookpost_core::ids::EndpointKey;
use hookpost_core::queue::WindowRequest;
use hookpost_core::replay::ReplaySelection;
use hookpost_core::time::Timestamp;
use hookpost_store::*;
use hookpost_testkit::TestDatabase;
use std::pin::pin;
use std::sync::Arc;
use tempfile::TempDir;

const EVENTS: usize = 3;
const ENDPOINTS: i64 = 3000;

/// The fixture's endpoint comes last, and is ordered. Of the others, every second one is filtered.
fn wide_events(f: &Fixture) -> Vec<NewEvent> {
    let event = |number| {
        let event = f.event(&format!("wide{number}"));
        let own = Route { ordering: Ordering::Resource, ..event.routes[0].clone() };
        let other = |key| Route {
            endpoint: EndpointKey(1000 + key),
            is_filtered: key % 2 == 0,
            ..event.routes[0].clone()
        };
        let routes = (1..ENDPOINTS).map(other).chain([own]).collect();
        NewEvent { routes, deliver_at: (number == 1).then_some(later(5)), ..event }
    };
    (0..EVENTS).map(event).collect()
}

fn stored_deliveries(postgres: Option<&TestDatabase>, folder: &TempDir) -> usize {
    crate::tables::in_database(postgres, folder.path())["deliveries"].len()
}

#[tokio::test]
async fn a_wide_batch_is_stored_as_it_is_reported() {
    let f = Fixture::new().await;
    let committed = f.commit(vec![wide_events(&f)], vec![]).await;
    assert_eq!(committed.deliveries.len(), EVENTS * 1500 + 1);
    assert_eq!(stored_deliveries(f.postgres.as_ref(), &f.folder), EVENTS * ENDPOINTS as usize);
    for endpoint in [EndpointKey(1001), EndpointKey(1002), EndpointKey(3999), f.endpoint.key] {
        let mut request = WindowRequest { due_by: later(DAY), ..f.window_request() };
        request.lane.endpoint = endpoint;
        let of_lane = committed.deliveries.iter().filter(|new| new.lane == request.lane);
        let mut reported: Vec<_> = of_lane.map(|new| new.pending.clone()).collect();
        reported.sort_by_key(|pending| pending.cursor());
        assert_eq!(f.store.queue.windows(&[request]).await.unwrap()[0].due, reported);
    }
}

/// Abandons the commit of a wide batch once its events are stored, and closes the database.
async fn interrupt(f: Fixture) -> (WriteBatch, TempDir) {
    let publishes = vec![wide_events(&f).into_iter().map(Arc::new).collect()];
    let batch = WriteBatch { publishes, ..WriteBatch::default() };
    f.store.queue.finish_interrupted_commits().await.unwrap();
    assert!(pin!(f.store.queue.commit(&batch)).now_or_never().is_none());
    // This waits for the step that was running.
    f.reset_circuits().await;
    assert!(stored_deliveries(None, &f.folder) < EVENTS * ENDPOINTS as usize);
    (batch, f.folder)
}

#[tokio::test]
async fn an_interrupted_batch_is_completed_before_its_repeat_is_acknowledged() {
    let (batch, folder) = interrupt(Fixture::on(None).await).await;
    let store = open(Database::sqlite(folder.path()).await.unwrap()).await;
    let repeated = store.queue.commit(&batch).await.unwrap().publish_results.remove(0).unwrap();
    assert!(repeated.iter().all(|event| event.status == PublishStatus::DuplicateEvent));
    assert_eq!(stored_deliveries(None, &folder), EVENTS * ENDPOINTS as usize);
}

#[tokio::test]
async fn a_backfill_does_not_repeat_the_deliveries_of_a_batch_that_is_being_written() {
    let backfill = ReplaySelection { backfill: true, ..ReplaySelection::new(Timestamp(0), NOW) };
    let backfill = ReplaySelection { until: None, ..backfill };
    let replay = async |store: &Store, app: &App| {
        let (replays, id) = (&store.log.replays, "rpl_backfill".parse().unwrap());
        assert!(replays.create(app, &id, &backfill, 1, &by(NOW)).await.unwrap());
        let mut turns = ReplayTurns::default();
        while let Some(replay) = replays.next(app.tenant, &mut turns).await.unwrap() {
            assert_eq!(replay.event_count, EVENTS as u64);
            replays.advance(&replay, NOW).await.unwrap();
        }
    };

    let f = Fixture::on(None).await;
    let app = f.app.clone();
    let (_, folder) = interrupt(f).await;
    let store = open(Database::sqlite(folder.path()).await.unwrap()).await;
    replay(&store, &app).await;
    store.queue.finish_interrupted_commits().await.unwrap();
    assert_eq!(stored_deliveries(None, &folder), EVENTS * ENDPOINTS as usize);

    // This time the steps are still running.
    let f = Fixture::on(None).await;
    f.store.queue.finish_interrupted_commits().await.unwrap();
    let mut commit = pin!(f.commit(vec![wide_events(&f)], vec![]));
    assert!(commit.as_mut().now_or_never().is_none());
    tokio::join!(replay(&f.store, &f.app), commit);
    assert_eq!(stored_deliveries(None, &f.folder), EVENTS * ENDPOINTS as usize);
}

#[tokio::test]
async fn a_copy_waits_for_an_interrupted_batch_to_be_completed() {
    let (_, folder) = interrupt(Fixture::on(None).await).await;
    let target = TestDatabase::new();
    let copy = async || copy(folder.path(), &address(&target), |_, _| {}).await;
    assert!(matches!(copy().await, Err(CopyError::UnfinishedBatch)));
    let store = open(Database::sqlite(folder.path()).await.unwrap()).await;
    store.queue.finish_interrupted_commits().await.unwrap();
    drop(store);
    let copied = copy().await.unwrap();
    let deliveries = copied.iter().find(|table| table.name == "deliveries").unwrap();
    assert_eq!(deliveries.rows, EVENTS as u64 * ENDPOINTS as u64);
}
