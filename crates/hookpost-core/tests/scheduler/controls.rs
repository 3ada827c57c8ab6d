use hookpost_core::controls::Controls;
use hookpost_core::delivery::Reason;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::NextState;
use hookpost_core::rig::*;
use hookpost_core::time::Timestamp;

fn controlled(profile: &str, behaviour: Behaviour, controls: Controls) -> (Rig, LaneId) {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, profile, behaviour);
    rig.change(lane, |endpoint| endpoint.settings.controls = controls);
    rig.run_until(MINUTE);
    (rig, lane)
}

fn is_disabled(rig: &Rig, lane: LaneId) -> bool {
    rig.store.endpoints[&lane].settings.status == EndpointStatus::Disabled
}

#[test]
fn a_backlog_drains_just_under_the_rate_limit_with_no_opening_burst() {
    for limit in [1, 3, 50, 2000] {
        let controls = Controls { rate_limit_per_second: Some(limit), ..Controls::default() };
        let (mut rig, lane) = controlled("wk", status(200).after(3), controls);
        let limit = limit as usize;
        rig.publish_many(lane, 5 * limit + 1);
        rig.run_for(MINUTE);
        let times: Vec<i64> = rig.sent.iter().map(|sent| sent.at - MINUTE).collect();
        assert_eq!((times.len(), times[0]), (5 * limit + 1, 0));
        assert!(times.windows(limit + 1).all(|run| run[limit] - run[0] > SECOND), "{limit}");
        assert!(times[5 * limit] * 95 <= 5 * SECOND * 100, "{limit}: {}", times[5 * limit]);
        assert!(times.iter().filter(|&&at| at < 100).count() <= limit / 10 + 1, "{limit}");
    }
}

#[test]
fn a_new_owner_waits_out_the_second_that_the_last_one_may_have_used() {
    let controls = Controls { rate_limit_per_second: Some(1), ..Controls::default() };
    let (mut rig, lane) = controlled("wk", status(200), controls);
    rig.publish_many(lane, 2);
    rig.restart();
    rig.run_for(MINUTE);
    assert!(rig.sent[1].at - rig.sent[0].at > SECOND);
}

#[test]
fn a_healthy_endpoint_has_exactly_its_concurrency() {
    for (chosen, most) in [(Some(1), 1), (Some(3), 3), (None, 64), (Some(700), 700)] {
        let controls = Controls { max_concurrency: chosen, ..Controls::default() };
        let (mut rig, lane) = controlled("wk", status(200), controls);
        rig.publish(lane);
        rig.answer(lane, status(200).after(SECOND));
        rig.publish_many(lane, 1000);
        assert_eq!(rig.in_flight(), most);
    }
}

#[test]
fn a_pause_uses_no_attempt_and_can_be_lifted_early() {
    let controls = Controls { paused_until: Some(Timestamp(HOUR)), ..Controls::default() };
    let (mut rig, lane) = controlled("wk", status(500), controls);
    let delivery = rig.publish(lane);
    rig.run_until(2 * HOUR);
    assert_eq!(rig.times_of(delivery), [0, 1, 2, 3].map(|retry| HOUR + retry * MINUTE));

    rig.change(lane, |it| it.settings.controls.paused_until = Some(Timestamp(9 * HOUR)));
    let delivery = rig.publish(lane);
    rig.run_until(3 * HOUR);
    rig.change(lane, |it| it.settings.controls.paused_until = None);
    rig.run_for(0);
    assert_eq!(rig.times_of(delivery), [3 * HOUR]);
}

#[test]
fn a_paused_subscription_leaves_the_probe_to_the_others() {
    let mut rig = Rig::new();
    let [paused, other] = [(); 2].map(|()| rig.endpoint(1, "open", status(500)));
    rig.publish_many(paused, 5);
    rig.change(paused, |it| it.settings.controls.paused_until = Some(Timestamp(HOUR)));
    rig.answer(other, status(200));
    let delivery = rig.publish(other);
    rig.run_until(MINUTE);
    assert_eq!((rig.times_of(delivery), rig.sent.len()), (vec![30 * SECOND], 6));
}

#[test]
fn failing_for_long_enough_disables_even_across_a_restart() {
    let controls = Controls { disable_after_seconds: Some(120), ..Controls::default() };
    let (mut rig, lane) = controlled("wk", status(500), controls);
    let delivery = rig.publish(lane);
    rig.run_for(119 * SECOND);
    rig.restart();
    assert!(!is_disabled(&rig, lane));
    rig.run_for(HOUR);
    assert!(is_disabled(&rig, lane));
    assert_eq!(rig.times_of(delivery).len(), 3);
    assert_eq!(rig.ended[&delivery], NextState::Dropped(Reason::EndpointDisabled));
}

#[test]
fn a_success_starts_the_time_to_disabling_afresh() {
    let controls = Controls { disable_after_seconds: Some(150), ..Controls::default() };
    let (mut rig, lane) = controlled("wk", status(500), controls);
    rig.publish(lane);
    rig.run_for(90 * SECOND);
    rig.answer(lane, status(200));
    rig.publish(lane);
    rig.answer(lane, status(500));
    rig.run_for(HOUR);
    assert_eq!((is_disabled(&rig, lane), rig.sent.len()), (false, 5));
}

#[test]
fn a_scheduled_delivery_goes_at_its_time_and_costs_no_load_until_then() {
    let (mut rig, lane) = controlled("wk", status(200), Controls::default());
    let delivery = rig.schedule(lane, 48 * HOUR);
    rig.run_until(24 * HOUR);
    rig.restart();
    rig.run_until(48 * HOUR - 1);
    assert_eq!(rig.window_loads, 0);
    rig.run_for(HOUR);
    assert_eq!(rig.times_of(delivery), [48 * HOUR]);
}
