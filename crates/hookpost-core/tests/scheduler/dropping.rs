use crate::rig::*;
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::EndpointStatus::{Active, Disabled};
use hookpost_core::endpoint::Ordering;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::NextState;
use hookpost_core::time::Timestamp;

const DISABLED: NextState = NextState::Dropped(Reason::EndpointDisabled);

#[test]
fn a_retry_is_dropped_only_if_it_falls_due_while_disabled() {
    for (enabled_at, expected) in [(MINUTE - 1, NextState::Succeeded), (MINUTE + 1, DISABLED)] {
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

fn dropped(rig: &Rig) -> usize {
    rig.ended.values().filter(|&&next| next == DISABLED).count()
}

fn disable_for(rig: &mut Rig, lane: LaneId, duration: i64) {
    rig.set_status(lane, Disabled);
    rig.run_for(duration);
    rig.set_status(lane, Active);
    rig.run_for(2 * HOUR);
}

#[test]
fn behind_a_circuit_only_the_probes_are_dropped_for_the_first_ten_minutes() {
    for (disabled_for, expected) in
        [(30 * SECOND - 1, 0), (30 * SECOND, 1), (10 * MINUTE, 20), (11 * MINUTE, 200)]
    {
        let mut rig = Rig::new();
        let lane = rig.endpoint(1, "open", status(500));
        rig.publish_many(lane, 5);
        rig.publish_many(lane, 195);
        rig.answer(lane, status(200));
        disable_for(&mut rig, lane, disabled_for);
        assert_eq!((dropped(&rig), rig.ended.len()), (expected, 200));
    }
}

#[test]
fn a_pause_puts_the_drop_off_until_it_ends() {
    for (disabled_for, expected) in [(HOUR - 1, 0), (HOUR, 500)] {
        let mut rig = Rig::new();
        let lane = rig.endpoint(1, "wk", status(200));
        rig.change(lane, |it| it.settings.controls.paused_until = Some(Timestamp(HOUR)));
        rig.publish_many(lane, 500);
        disable_for(&mut rig, lane, disabled_for);
        assert_eq!((dropped(&rig), rig.sent.len()), (expected, 500 - expected));
    }
}

#[test]
fn behind_a_rate_limit_only_those_are_dropped_whose_turn_comes() {
    for (disabled_for, expected) in [(10, 0..=0), (10 * SECOND, 48..=50), (HOUR, 999..=999)] {
        let mut rig = Rig::new();
        let lane = rig.endpoint(1, "wk", status(200));
        rig.change(lane, |it| it.settings.controls.rate_limit_per_second = Some(5));
        rig.run_until(MINUTE);
        rig.publish_many(lane, 1000);
        disable_for(&mut rig, lane, disabled_for);
        assert!(expected.contains(&dropped(&rig)), "{disabled_for}: {}", dropped(&rig));
        assert_eq!(rig.sent.len() + dropped(&rig), 1000);
    }
}

#[test]
fn behind_a_slow_receiver_a_backlog_is_dropped_no_faster_than_it_would_be_sent() {
    for (disabled_for, expected) in
        [(3 * SECOND - 1, [0, 0]), (4 * SECOND, [65, 2]), (MINUTE, [92, 58]), (HOUR, [92, 99])]
    {
        for (in_line, expected) in [false, true].into_iter().zip(expected) {
            let mut rig = Rig::new();
            let lane = rig.endpoint(1, "wk", status(200).after(SECOND));
            if in_line {
                rig.change(lane, |it| it.settings.ordering = Ordering::Endpoint);
            }
            for _ in 0..100 {
                if in_line {
                    rig.publish_in_group(lane, 0)
                } else {
                    rig.publish(lane)
                };
            }
            rig.run_for(0);
            disable_for(&mut rig, lane, disabled_for);
            assert_eq!((dropped(&rig), rig.sent.len()), (expected, 100 - expected));
        }
    }
}

#[test]
fn a_disabled_subscription_waits_for_the_probe_of_another() {
    let mut rig = Rig::new();
    let [disabled, other] = [(); 2].map(|()| rig.endpoint(1, "open", status(500)));
    rig.publish_many(disabled, 5);
    rig.set_status(disabled, Disabled);
    rig.answer(other, status(200).after(SECOND));
    rig.publish(other);
    rig.run_until(31 * SECOND - 1);
    assert_eq!(dropped(&rig), 0);
    rig.run_until(31 * SECOND);
    assert_eq!(dropped(&rig), 5);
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
    assert!(deliveries.iter().all(|d| rig.ended[d] == NextState::Dropped(Reason::EndpointDeleted)));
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
    assert_eq!(rig.ended[&deliveries[0]], NextState::Failed(Reason::FinalStatus));
    assert!(deliveries[8..].iter().all(|delivery| rig.ended[delivery] == DISABLED));
}
