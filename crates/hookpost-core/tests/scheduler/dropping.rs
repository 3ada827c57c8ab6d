use crate::rig::*;
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::EndpointStatus::{Active, Disabled};
use hookpost_core::queue::Next;

const DISABLED: Next = Next::Dropped(Reason::EndpointDisabled);

#[test]
fn a_retry_is_dropped_only_if_it_falls_due_while_disabled() {
    for (enabled_at, expected) in [(MINUTE - 1, Next::Succeeded), (MINUTE + 1, DISABLED)] {
        let mut rig = Rig::new();
        let lane = rig.endpoint(1, "wk", status(500));
        let delivery = rig.publish(lane);
        rig.answer(lane, status(200));
        rig.set_status(lane, Disabled);
        rig.run_until(enabled_at);
        rig.set_status(lane, Active);
        rig.run_for(HOUR);
        assert_eq!(rig.ended[&delivery], expected);
    }
}

#[test]
fn it_is_dropped_even_while_a_breaker_holds_it() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "open", status(500));
    let deliveries = rig.publish_many(lane, 5);
    rig.set_status(lane, Disabled);
    rig.run_until(10 * SECOND - 1);
    assert!(rig.ended.is_empty());
    rig.run_until(10 * SECOND);
    assert!(deliveries.iter().all(|delivery| rig.ended[delivery] == DISABLED));
}

#[test]
fn coming_back_before_the_backlog_is_dropped_sends_none_of_it() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "wk", status(200).after(SECOND));
    let backlog = rig.publish_many(lane, 100);
    rig.set_status(lane, Disabled);
    rig.now += 1;
    rig.set_status(lane, Active);
    let later = rig.publish(lane);
    rig.run_for(MINUTE);
    assert!(backlog[8..].iter().all(|delivery| rig.ended[delivery] == DISABLED));
    assert_eq!((rig.sent.len(), rig.ended[&later]), (9, Next::Succeeded));
}

#[test]
fn deleting_drops_at_once_what_is_not_due_and_what_was_in_flight() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "wk", status(500));
    let mut deliveries = rig.publish_many(lane, 2000);
    rig.answer(lane, status(500).after(SECOND));
    deliveries.push(rig.publish(lane));
    rig.delete(lane);
    rig.run_for(SECOND);
    assert!(deliveries.iter().all(|d| rig.ended[d] == Next::Dropped(Reason::EndpointDeleted)));
    assert_eq!(rig.sent.len(), deliveries.len());
}

#[test]
fn after_a_410_standard_starts_nothing_more() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "standard", status(410));
    rig.stalled = Some(Vec::new());
    let deliveries = rig.publish_many(lane, 20);
    rig.resume_recording();
    rig.run_for(HOUR);
    assert_eq!(rig.sent.len(), 8);
    assert_eq!(rig.ended[&deliveries[0]], Next::Failed(Reason::FinalStatus));
    assert!(deliveries[8..].iter().all(|delivery| rig.ended[delivery] == DISABLED));
}
