use crate::fixture::*;
use hookpost_core::endpoint::Ordering;
use hookpost_core::queue::NextState;
use hookpost_store::*;

#[tokio::test]
async fn every_pending_delivery_is_counted_once_with_its_reason() {
    let f = Fixture::new().await;
    let (other_app, other_endpoint) = add_app(&f.store, "other").await;
    for (id, at) in [("retry-due", -5), ("retry-1", 30), ("retry-2", 20)] {
        let pending = f.publish(f.event(id)).await;
        f.record(f.result(&pending, NextState::RetryAt(later(at)))).await;
    }
    let event = |id, ordering, at: Option<i64>| {
        let mut event = NewEvent { deliver_at: at.map(later), ..f.event(id) };
        event.routes[0].ordering = ordering;
        event
    };
    let events = vec![
        event("due", Ordering::None, None),
        event("scheduled", Ordering::None, Some(40)),
        event("head", Ordering::Endpoint, None),
        event("behind-1", Ordering::Endpoint, None),
        event("behind-2", Ordering::Endpoint, None),
        event("unreleased", Ordering::Endpoint, Some(5)),
        event("scheduled-in-order", Ordering::Endpoint, Some(50)),
        event_for(&other_app, &other_endpoint, "elsewhere"),
    ];
    f.commit(vec![events], vec![]).await;

    let (pending, now) = (&f.store.pending, later(10));
    let scope = PendingScope { log: f.log(), endpoint: None };
    let summary = pending.summarize(f.app.tenant, now).await.unwrap();
    assert_eq!(summary.total(), 11);
    let of_tenant = pending.part_of(&summary, scope).await.unwrap();
    for groups in [of_tenant, pending.groups(scope, now).await.unwrap()] {
        let count_and_first = |kind: (bool, bool, bool)| {
            let found = groups.iter().filter(|PendingGroup { position, .. }| {
                (position.is_behind_head, position.attempted, position.due_at > now) == kind
            });
            let first = found.clone().map(|group| group.position.due_at).min().unwrap();
            (found.map(|group| group.count).sum::<u64>(), first)
        };
        assert_eq!(count_and_first((false, false, false)), (4, now));
        assert_eq!(count_and_first((true, false, false)), (2, now));
        assert_eq!(count_and_first((false, true, true)), (2, later(20)));
        assert_eq!(count_and_first((false, false, true)), (2, later(40)));
        assert_eq!(groups.iter().map(|group| group.count).sum::<u64>(), 10);
        assert!(groups.iter().all(|group| group.oldest_at == NOW));
    }
    let tenant = PendingScope::of_tenant(f.app.tenant);
    for (scope, limit, count) in [(scope, 100, 10), (tenant, 100, 11), (tenant, 9, 9)] {
        assert_eq!(pending.up_to(scope, limit).await.unwrap(), count);
    }
    for (least, tenants) in [(11, vec![f.app.tenant]), (12, vec![])] {
        assert_eq!(pending.tenants_with_at_least(least).await.unwrap(), tenants);
    }

    assert!(!pending.is_outdated(&summary, scope).await.unwrap());
    let first = f.window(now, 1, &[]).await.due[0].delivery;
    f.store.backlog.change_one(f.app.key, first, PendingChange::Cancel, &by(now)).await.unwrap();
    assert!(pending.is_outdated(&summary, scope).await.unwrap());
}
