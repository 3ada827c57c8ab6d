//! Work that grows with a tenant, and is therefore done in steps and in turns.

use crate::fixture::*;
use crate::tables;
use hookpost_core::audit::AuditAction;
use hookpost_core::breaker::CircuitId;
use hookpost_core::endpoint::{Endpoint, Ordering};
use hookpost_core::ids::TenantKey;
use hookpost_core::queue::{CircuitChange, DeliveryResult, NextState};
use hookpost_core::replay::ReplaySelection;
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_store::*;
use std::collections::BTreeSet;
use std::time::Duration;

async fn add_endpoints(f: &Fixture, count: usize) -> Vec<Endpoint> {
    let mut endpoints = Vec::new();
    for number in 0..count {
        endpoints.push(add_endpoint(&f.store, &f.app, &number.to_string()).await);
    }
    endpoints
}

async fn add_tenant(f: &Fixture, id: &str) -> App {
    let catalog = &f.store.catalog;
    let tenant = catalog
        .tenants
        .create(id.parse().unwrap(), TenantSettings::default(), None, &by(NOW))
        .await
        .unwrap();
    catalog
        .apps
        .create(tenant.key, &id.parse().unwrap(), Default::default(), &by(NOW))
        .await
        .unwrap()
        .unwrap()
}

async fn start_replay(f: &Fixture, app: &App, id: &str, max_running: usize) -> bool {
    let (id, selection) = (id.parse().unwrap(), ReplaySelection::new(NOW, NOW));
    f.store.log.replays.create(app, &id, &selection, max_running, &by(NOW)).await.unwrap()
}

/// Opens `count` circuits of the fixture's app until `later(DAY)`.
async fn open_circuits(f: &Fixture, count: usize) {
    let events = (0..count).map(|number| f.event(&format!("e{number}"))).collect();
    let deliveries = f.commit(vec![events], vec![]).await.deliveries;
    let results = deliveries.iter().enumerate().map(|(number, new)| {
        let id = CircuitId { app: f.app.key, name: number.to_string().into() };
        let circuit =
            CircuitChange { id, open_until: Some(later(DAY)), resets: 0, by_probe: false };
        DeliveryResult {
            circuit: Some(circuit),
            ..f.result(&new.pending, NextState::RetryAt(later(DAY)))
        }
    });
    f.commit(vec![], results.collect()).await;
}

#[tokio::test]
async fn apps_take_turns_at_replays_and_each_has_its_own_limit() {
    let f = Fixture::new().await;
    let (small, elsewhere) = (add_app(&f.store, "small").await.0, add_tenant(&f, "other").await);
    for (app, id) in [(&f.app, "a"), (&f.app, "b"), (&f.app, "c"), (&small, "s"), (&elsewhere, "x")]
    {
        assert!(start_replay(&f, app, id, 3).await);
    }
    assert!(!start_replay(&f, &f.app, "d", 3).await);
    assert_eq!(f.store.log.replays.tenants().await.unwrap(), [f.app.tenant, elsewhere.tenant]);

    let (mut turns, mut order) = (ReplayTurns::default(), String::new());
    for _ in 0..7 {
        order += f.next_replay(&mut turns).await.unwrap().id.as_str();
    }
    assert_eq!(order, "asbscsa");
}

#[tokio::test]
async fn a_replay_to_more_endpoints_than_fit_in_a_step_sends_each_pair_once() {
    let f = Fixture::new().await;
    let unwanted = |id| NewEvent { routes: vec![], ..f.event(id) };
    f.commit(vec![["a", "b", "c"].map(unwanted).into()], vec![]).await;
    add_endpoints(&f, 299).await;
    let replays = &f.store.log.replays;
    let count = async || replays.dry_run(&f.app, &ReplaySelection::new(NOW, NOW)).await.unwrap();
    assert_eq!(count().await.count, 900);

    assert!(start_replay(&f, &f.app, "wide", 1).await);
    while let Some(replay) = f.next_replay(&mut ReplayTurns::default()).await {
        assert!(replays.advance(&replay, later(1)).await.unwrap().len() <= 256);
        assert!(replays.advance(&replay, later(1)).await.unwrap().is_empty());
    }
    let replay = replays.list(f.log(), EVERYTHING).await.unwrap().items.remove(0);
    assert_eq!((replay.event_count, replay.scanned_count, replay.replayed_count), (3, 3, 900));
    assert_eq!(count().await.skipped.pending, 900);
}

#[tokio::test]
async fn a_purge_step_is_limited_by_deliveries_and_not_by_events() {
    let f = Fixture::new().await;
    let mut event = f.event("wide");
    event.routes = vec![event.routes[0].clone(); 600];
    f.commit(vec![vec![event]], vec![]).await;
    f.store.catalog.apps.delete(f.app.key, &by(NOW)).await.unwrap();

    let (mut pass, mut left) = (PurgePass::new(f.app.tenant), Vec::new());
    while f.store.retention.purge_deleted_apps(&mut pass, NOW).await.unwrap() {
        left.push(tables::of(&f)["deliveries"].len());
    }
    left.dedup();
    assert_eq!(left, [600, 344, 88, 0]);
}

#[tokio::test]
async fn a_tenant_with_more_apps_than_fit_in_a_step_is_deleted_and_purged() {
    let f = Fixture::new().await;
    let (catalog, tenant) = (&f.store.catalog, add_tenant(&f, "large").await.tenant);
    for number in 0..600 {
        let id = format!("app{number}").parse().unwrap();
        catalog.apps.create(tenant, &id, Default::default(), &by(NOW)).await.unwrap();
    }
    catalog.tenants.delete(tenant, &by(NOW)).await.unwrap();
    assert!(catalog.apps.list(tenant, None, EVERYTHING).await.unwrap().items.is_empty());
    assert_eq!(f.store.retention.tenants_to_purge().await.unwrap(), [tenant]);

    f.purge(later(DAY)).await;
    assert_eq!(f.store.retention.tenants_to_purge().await.unwrap(), [] as [TenantKey; 0]);
    assert_eq!(tables::of(&f)["apps"].len(), 1);
}

#[tokio::test]
async fn a_flood_of_scheduled_deliveries_does_not_delay_another_tenants() {
    let f = Fixture::new().await;
    let other = add_tenant(&f, "other").await;
    let endpoint = add_endpoint(&f.store, &other, "other").await;
    let scheduled = |mut event: NewEvent, at| {
        event.routes[0].ordering = Ordering::Endpoint;
        NewEvent { deliver_at: Some(later(at)), ..event }
    };
    let flood = (0..2000).map(|number| scheduled(f.event(&format!("e{number}")), 1)).collect();
    f.commit(vec![flood, vec![scheduled(event_for(&other, &endpoint, "e"), 2)]], vec![]).await;

    let (store, turns) = (&f.store.scheduled, &mut ReleaseTurns::default());
    let released = store.release_due(turns, later(2)).await.unwrap();
    assert_eq!(released, BTreeSet::from([f.endpoint.lane(), endpoint.lane()]));
    assert_eq!(store.next_due().await.unwrap(), Some(later(1)));
    while !store.release_due(turns, later(2)).await.unwrap().is_empty() {}
    assert_eq!(store.next_due().await.unwrap(), None);
    let heads = f.window(later(2), 9, &[]).await.due;
    assert_eq!(
        Vec::from_iter(heads.iter().map(|it| it.payload.as_ref().unwrap().event_id.as_str())),
        ["e0"]
    );
}

#[tokio::test]
async fn resetting_many_circuits_reports_each_once() {
    let f = Fixture::new().await;
    let (alerts, endpoint) = add_app(&f.store, "alerts").await;
    open_circuits(&f, 300).await;
    let alert_for =
        |name: &str| Some(event_for(&alerts, &endpoint, &format!("closed{name}")).into());
    f.store.catalog.circuits.reset(f.app.key, None, &by(NOW), alert_for).await.unwrap();

    assert!(tables::of(&f)["circuits"].is_empty());
    let history = f.app_history().await;
    assert_eq!(history.iter().filter(|it| it.action == AuditAction::CircuitClosed).count(), 300);
    let scope = LogScope::of_app(alerts.tenant, alerts.key);
    let raised = f.store.log.events.list(scope, &EventFilter::default(), EVERYTHING).await.unwrap();
    assert_eq!(raised.items.len(), 300);
}

#[tokio::test]
async fn a_clock_step_moves_each_of_many_circuits_and_retries_once() {
    let f = Fixture::new().await;
    open_circuits(&f, 700).await;
    let mut step = ClockStep::back(Duration::from_secs(100), ShardSet::ALL);
    while f.store.maintenance.clock.apply(&mut step, later(-100_000)).await.unwrap() {}

    let open_until = |row: &String| Timestamp(row.rsplit('|').next().unwrap().parse().unwrap());
    let circuits = Vec::from_iter(tables::of(&f)["circuits"].iter().map(open_until));
    let due = f.window(later(DAY), 1000, &[]).await.due;
    let times = circuits.into_iter().chain(due.iter().map(|it| it.due_at));
    assert_eq!(Vec::from_iter(times), [later(DAY - 100_000); 1400]);
}
