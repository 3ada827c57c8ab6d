//! Changes to the catalog, as caches and the scheduler see them.

use crate::fixture::*;
use hookpost_core::endpoint::Endpoint;
use hookpost_core::ids::EndpointId;
use hookpost_core::secret::Secret;
use hookpost_store::*;

#[tokio::test]
async fn a_reader_learns_of_exactly_the_apps_that_changed() {
    let f = Fixture::new().await;
    add_app(&f.store, "other").await;
    let seen = f.store.catalog.changes.version().await.unwrap();
    let selector = EndpointSelector::Id(&f.endpoint.id);
    assert!(
        f.store
            .catalog
            .endpoints
            .edit(f.app.key, selector, &by(NOW), |_| Err(StoreError::Exists))
            .await
            .is_err()
    );
    assert_eq!(
        f.store.catalog.changes.since(seen).await.unwrap(),
        CatalogChanges { version: seen, changes: vec![], is_reset: false }
    );
    f.reset_circuits().await;
    let changes = f.store.catalog.changes.since(seen).await.unwrap();
    assert!(changes.version > seen && changes.changes == [Change::App(f.app.key)]);
}

async fn changes_of<T>(f: &Fixture, write: impl Future<Output = T>) -> Vec<Change> {
    let seen = f.store.catalog.changes.version().await.unwrap();
    write.await;
    f.store.catalog.changes.since(seen).await.unwrap().changes
}

#[tokio::test]
async fn a_change_names_only_the_record_that_it_affects() {
    let f = Fixture::new().await;
    let (catalog, tenant) = (&f.store.catalog, f.app.tenant);
    let update =
        EndpointEdit::Update { settings: f.endpoint.settings.clone(), clears_failures: true };
    assert_eq!(changes_of(&f, f.edit(update, NOW)).await, [Change::Endpoint(f.endpoint.lane())]);

    let delivery = f.publish(f.event("e")).await.delivery;
    let author = by(NOW);
    let retry = f.store.backlog.change_one(f.app.key, delivery, PendingChange::Retry, &author);
    assert_eq!(changes_of(&f, retry).await, [Change::Delivery(f.endpoint.lane())]);

    let (user, hash) = (f.add_user().await, TokenHash::of(&Secret::new("login")));
    let login = Login { user: user.clone(), expires_at: later(1) };
    assert_eq!(changes_of(&f, catalog.users.create_login(hash, &login, &by(NOW))).await, []);
    assert_eq!(
        catalog.users.look_up_logins(&[hash]).await.unwrap()[&hash].user.memberships,
        user.memberships
    );
    assert_eq!(
        changes_of(&f, catalog.users.delete_login(&user.username, hash, &by(NOW))).await,
        [Change::Token(hash.tag())]
    );
    assert_eq!(
        changes_of(&f, catalog.users.delete(&user, true, &by(NOW))).await,
        [Change::User(user.key)]
    );

    let name = "a".parse().unwrap();
    let schema = serde_json::from_str("{}").ok();
    let definition =
        EventTypeDefinition { schema, ..EventTypeDefinition::new("".parse().unwrap()) };
    catalog.event_types.put_if(tenant, &name, &definition, &by(NOW), |_| true).await.unwrap();
    assert_eq!(
        changes_of(&f, catalog.event_types.put_if(tenant, &name, &definition, &by(NOW), |_| true))
            .await,
        [Change::EventType(tenant, name.clone())]
    );
}

#[tokio::test]
async fn a_reader_learns_of_a_deletion_after_the_row_is_gone() {
    let f = Fixture::new().await;
    let purge = async {
        f.store.catalog.apps.delete(f.app.key, &by(NOW)).await.unwrap();
        f.purge(later(3_600_000)).await;
    };
    assert_eq!(changes_of(&f, purge).await, [Change::AppDeleted(f.app.key)]);
}

#[tokio::test]
async fn old_changes_are_removed_and_a_reader_that_missed_them_starts_again() {
    let f = Fixture::new().await;
    let seen = f.store.catalog.changes.version().await.unwrap();
    f.edit(EndpointEdit::Delete, NOW).await;
    let skip = "UPDATE installation SET catalog_revision = catalog_revision + 200000";
    f.execute(skip);
    f.prune(NOW).await;
    assert_eq!(crate::tables::of(&f)["catalog_changes"], [""; 0]);
    let CatalogChanges { changes, is_reset, .. } =
        f.store.catalog.changes.since(seen).await.unwrap();
    assert_eq!((changes, is_reset), (vec![Change::App(f.app.key)], true));
}

#[tokio::test]
async fn concurrent_creations_stop_exactly_at_the_limit() {
    let f = Fixture::new().await;
    let endpoints = f.store.catalog.endpoints.limited_to(4);
    let create = async |number: usize| {
        let id: EndpointId = format!("ep_{number}").parse().unwrap();
        let edit = EndpointEdit::Create(id.clone(), f.endpoint.settings.clone());
        let decide = |_: Option<&Endpoint>| Ok::<_, StoreError>(edit);
        endpoints.edit(f.app.key, EndpointSelector::Id(&id), &by(NOW), decide).await
    };
    let (a, b, c, d, e) = tokio::join!(create(1), create(2), create(3), create(4), create(5));
    let errors: Vec<_> = [a, b, c, d, e].into_iter().filter_map(Result::err).collect();
    assert!(matches!(
        errors[..],
        [StoreError::TooManyEndpoints(4), StoreError::TooManyEndpoints(4)]
    ));
    f.edit(EndpointEdit::Delete, NOW).await;
    create(6).await.unwrap();
    assert!(create(7).await.is_err());
}

#[tokio::test]
async fn a_lane_learns_of_its_deletion_at_once() {
    let f = Fixture::new().await;
    let lane = f.endpoint.lane();
    f.publish(NewEvent { created_at: later(999), ..f.event("e") }).await;
    let found = async || f.store.queue.lane_endpoints(&[lane]).await.unwrap().remove(0);
    assert!(
        matches!(found().await, LaneEndpoint::Live { endpoint, .. } if endpoint.settings.secret.expose() == "the secret")
    );

    f.edit(EndpointEdit::Delete, NOW).await;
    assert!(matches!(found().await, LaneEndpoint::Deleted(_)));
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), [(lane, NOW)]);
    f.store.catalog.apps.delete(f.app.key, &by(NOW)).await.unwrap();
    assert!(matches!(found().await, LaneEndpoint::AppDeleted));
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), []);
}

#[tokio::test]
async fn keys_are_not_reused_after_a_purge() {
    let f = Fixture::new().await;
    let old = f.publish(f.event("e")).await;
    f.store.catalog.apps.delete(f.app.key, &by(NOW)).await.unwrap();
    f.purge(later(3_600_000)).await;
    let (app, endpoint) = add_app(&f.store, "shop").await;
    let new = f.publish(event_for(&app, &endpoint, "e")).await;
    assert!(app.key > f.app.key && endpoint.key > f.endpoint.key && new.event.0 > old.delivery.0);
}

#[tokio::test]
async fn a_deleted_endpoint_is_polled_from_its_earliest_delivery() {
    let f = Fixture::new().await;
    f.publish(f.event("overdue")).await;
    f.edit(EndpointEdit::Delete, later(1000)).await;
    assert_eq!(f.store.queue.pending_lanes().await.unwrap(), [(f.endpoint.lane(), NOW)]);
}

#[tokio::test]
async fn each_step_that_revokes_tokens_tells_the_caches() {
    let f = Fixture::new().await;
    for number in 0..500 {
        f.add_portal_token(&format!("token{number}")).await;
    }
    let changes = changes_of(&f, f.store.catalog.apps.delete(f.app.key, &by(NOW))).await;
    let deletions = changes.iter().filter(|it| **it == Change::AppDeleted(f.app.key));
    assert_eq!(deletions.count(), 2, "one for the step, and one for the app");
}
