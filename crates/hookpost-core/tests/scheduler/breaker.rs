use hookpost_core::breaker::CircuitState::{self, Closed, HalfOpen, Open};
use hookpost_core::delivery::ErrorKind;
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::NextState;
use hookpost_core::rig::*;

/// 400 is final for `open`, so these leave no retries behind.
fn finish(rig: &mut Rig, lane: LaneId, statuses: &[u16]) -> CircuitState {
    for &code in statuses {
        rig.answer(lane, status(code));
        rig.publish(lane);
    }
    rig.circuit_state(lane)
}

fn subscription() -> (Rig, LaneId) {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "open", status(200));
    (rig, lane)
}

fn tripped() -> (Rig, LaneId) {
    let (mut rig, lane) = subscription();
    assert_eq!(finish(&mut rig, lane, &[400; 5]), Open);
    rig.sent.clear();
    (rig, lane)
}

#[test]
fn it_takes_five_attempts_and_is_judged_after_a_success_too() {
    let (mut rig, lane) = subscription();
    assert_eq!(finish(&mut rig, lane, &[400; 4]), Closed);
    assert_eq!(finish(&mut rig, lane, &[200]), Open);
}

#[test]
fn it_opens_at_half_and_not_just_under() {
    let (mut rig, lane) = subscription();
    assert_eq!(finish(&mut rig, lane, &[200; 50]), Closed);
    assert_eq!(finish(&mut rig, lane, &[400; 49]), Closed);
    assert_eq!(finish(&mut rig, lane, &[400]), Open);
}

#[test]
fn an_attempt_counts_for_ten_seconds() {
    for (fifth_at, expected) in [(10 * SECOND - 1, Open), (10 * SECOND, Closed)] {
        let (mut rig, lane) = subscription();
        finish(&mut rig, lane, &[400]);
        rig.run_until(5 * SECOND);
        finish(&mut rig, lane, &[400; 3]);
        rig.run_until(fifth_at);
        assert_eq!(finish(&mut rig, lane, &[400]), expected, "{fifth_at}");
    }
}

#[test]
fn a_receiver_that_hangs_trips_it() {
    let (mut rig, lane) = subscription();
    rig.answer(lane, error(ErrorKind::ReadTimeout).after(8 * SECOND));
    rig.publish_many(lane, 5);
    rig.run_for(8 * SECOND);
    assert_eq!(rig.circuit_state(lane), Open);
}

#[test]
fn it_stops_the_apps_subscriptions_and_nothing_else() {
    let (mut rig, _) = tripped();
    let sibling = rig.endpoint(1, "open", status(200));
    let free =
        [(2, "open"), (1, "wk"), (1, "standard")].map(|(app, p)| rig.endpoint(app, p, status(200)));
    for lane in [sibling].into_iter().chain(free) {
        rig.publish(lane);
    }
    rig.run_until(30 * SECOND - 1);
    assert_eq!(rig.sent.iter().map(|sent| sent.lane).collect::<Vec<_>>(), free);
}

#[test]
fn standard_has_one_for_each_endpoint_and_wk_has_none() {
    let mut rig = Rig::new();
    let [failing, other, wk] =
        ["standard", "standard", "wk"].map(|p| rig.endpoint(1, p, status(500)));
    rig.publish_many(failing, 5);
    assert_eq!([rig.circuit_state(failing), rig.circuit_state(other)], [Open, Closed]);
    rig.publish_many(wk, 100);
    assert_eq!(rig.sent.len(), 105);
}

#[test]
fn one_probe_goes_after_thirty_seconds_and_success_closes_it_with_an_empty_window() {
    let (mut rig, lane) = tripped();
    rig.answer(lane, status(200).after(SECOND));
    let waiting = rig.publish_many(lane, 3);
    rig.run_until(30 * SECOND - 1);
    assert_eq!((rig.sent.len(), rig.circuit_state(lane)), (0, Open));
    rig.run_until(31 * SECOND - 1);
    assert_eq!((rig.sent.len(), rig.circuit_state(lane)), (1, HalfOpen));
    rig.run_until(32 * SECOND);
    let times: Vec<_> = waiting.iter().map(|&delivery| rig.times_of(delivery)).collect();
    assert_eq!(times, [[30 * SECOND], [31 * SECOND], [31 * SECOND]]);
    // Two successes since it closed. Had the probe counted too, this would be the fifth attempt.
    assert_eq!(finish(&mut rig, lane, &[400; 2]), Closed);
    assert_eq!(finish(&mut rig, lane, &[400]), Open);
}

#[test]
fn failed_probes_take_turns_among_subscriptions_and_use_up_attempts() {
    let (mut rig, first) = tripped();
    let [idle, second, third] =
        [(); 3].map(|()| rig.endpoint(1, "open", status(500).after(SECOND)));
    rig.answer(first, status(500).after(SECOND));
    for lane in [first, second, third] {
        rig.publish_many(lane, 20);
    }
    rig.run_until(160 * SECOND);
    let probes: Vec<_> =
        rig.sent.iter().map(|sent| (sent.at / SECOND, sent.lane, sent.is_probe)).collect();
    let turns = [(30, first), (61, second), (92, third), (123, first), (154, second)];
    assert_eq!(probes, turns.map(|(at, lane)| (at, lane, true)));
    assert_eq!(rig.circuit_state(idle), Open);

    let (mut rig, lane) = tripped();
    rig.answer(lane, status(500));
    let delivery = rig.publish(lane);
    rig.run_for(100 * HOUR);
    assert_eq!(rig.times_of(delivery).len(), 7);
}

#[test]
fn with_nothing_due_it_stays_half_open() {
    let (mut rig, lane) = tripped();
    rig.run_for(HOUR);
    assert_eq!(rig.circuit_state(lane), HalfOpen);
    assert_eq!(finish(&mut rig, lane, &[200]), Closed);
    assert!(rig.sent[0].is_probe);
}

#[test]
fn a_probe_with_no_result_is_replaced() {
    let (mut rig, lane) = tripped();
    rig.answer(lane, Behaviour(None, SECOND));
    let delivery = rig.publish(lane);
    rig.run_until(30 * SECOND);
    rig.answer(lane, status(200));
    rig.run_for(5 * SECOND);
    assert_eq!(rig.sent.iter().filter(|sent| sent.is_probe).count(), 2);
    assert_eq!((rig.ended[&delivery], rig.circuit_state(lane)), (NextState::Succeeded, Closed));
}

#[test]
fn attempts_from_before_its_last_change_do_not_move_it() {
    for late_status in [200, 400] {
        let (mut rig, lane) = subscription();
        let slow = rig.endpoint(1, "open", status(late_status).after(35 * SECOND));
        rig.publish_many(slow, 6);
        finish(&mut rig, lane, &[400; 5]);
        rig.run_until(36 * SECOND);
        assert_eq!(rig.circuit_state(lane), HalfOpen);
    }
    let (mut rig, lane) = subscription();
    let slow = rig.endpoint(1, "open", status(400).after(35 * SECOND));
    rig.publish_many(slow, 6);
    finish(&mut rig, lane, &[400; 5]);
    rig.run_until(30 * SECOND);
    finish(&mut rig, lane, &[200]);
    rig.run_until(36 * SECOND);
    assert_eq!(rig.circuit_state(lane), Closed);
}

#[test]
fn a_change_to_the_endpoint_moves_neither_its_window_nor_its_state() {
    let (mut rig, lane) = subscription();
    finish(&mut rig, lane, &[400; 4]);
    rig.change(lane, |endpoint| endpoint.revision += 1);
    assert_eq!(finish(&mut rig, lane, &[400]), Open);
    rig.change(lane, |endpoint| endpoint.revision += 1);
    let delivery = rig.publish(lane);
    rig.run_for(MINUTE);
    assert_eq!(rig.times_of(delivery), [30 * SECOND]);
}

#[test]
fn it_holds_across_a_restart() {
    let (mut rig, lane) = tripped();
    rig.answer(lane, status(200).after(SECOND));
    rig.publish_many(lane, 2);
    rig.run_until(10 * SECOND);
    rig.restart();
    rig.run_for(MINUTE);
    let sent: Vec<_> = rig.sent.iter().map(|sent| (sent.at / SECOND, sent.is_probe)).collect();
    assert_eq!(sent, [(30, true), (31, false)]);
}

#[test]
fn a_reset_lets_everything_go() {
    let (mut rig, lane) = tripped();
    rig.answer(lane, status(200).after(SECOND));
    rig.publish_many(lane, 3);
    rig.reset_circuits(lane.app);
    rig.run_for(0);
    assert_eq!(rig.in_flight(), 3);
}

#[test]
fn a_disabled_subscription_does_not_keep_the_turn() {
    let (mut rig, first) = tripped();
    let second = rig.endpoint(1, "open", status(200));
    rig.publish(first);
    let delivery = rig.publish(second);
    rig.set_status(first, EndpointStatus::Disabled);
    rig.run_for(MINUTE);
    assert_eq!((rig.sent.len(), rig.times_of(delivery)), (1, vec![30 * SECOND]));
}
