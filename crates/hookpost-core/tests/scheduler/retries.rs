use hookpost_core::delivery::{ErrorKind, Reason};
use hookpost_core::queue::NextState;
use hookpost_core::rig::*;
use hookpost_core::secret::Secret;

/// The pauses between one delivery's attempts, each of which takes `attempt_ms`, and its end.
fn schedule(profile: &str, behaviour: Behaviour, random: f64) -> (Vec<i64>, NextState) {
    let attempt_ms = behaviour.1;
    let mut rig = Rig::new();
    rig.random = random;
    let lane = rig.endpoint(1, profile, behaviour);
    let delivery = rig.publish(lane);
    rig.run_for(1000 * HOUR);
    let times = rig.times_of(delivery);
    assert_eq!(times[0], 0);
    (times.windows(2).map(|pair| pair[1] - pair[0] - attempt_ms).collect(), rig.ended[&delivery])
}

const EXHAUSTED: NextState = NextState::Failed(Reason::RetriesExhausted);
const OPEN_DELAYS: [i64; 6] =
    [10 * SECOND, 30 * SECOND, 2 * MINUTE, 10 * MINUTE, 30 * MINUTE, 2 * HOUR];
const STANDARD_DELAYS: [i64; 9] = [
    5 * SECOND,
    5 * MINUTE,
    30 * MINUTE,
    2 * HOUR,
    5 * HOUR,
    10 * HOUR,
    14 * HOUR,
    20 * HOUR,
    24 * HOUR,
];

#[test]
fn open_and_wk_run_to_their_ends_with_no_jitter_counting_from_each_failure() {
    for random in [0.0, 0.999] {
        let slow_failure = status(500).after(1234);
        assert_eq!(
            schedule("open", slow_failure.clone(), random),
            (OPEN_DELAYS.to_vec(), EXHAUSTED)
        );
        assert_eq!(schedule("wk", slow_failure, random), (vec![MINUTE; 3], EXHAUSTED));
    }
}

#[test]
fn standard_runs_to_its_end_within_ten_percent() {
    for (random, percent) in [(0.0, 90), (0.5, 100), (1.0, 110)] {
        let expected = STANDARD_DELAYS.map(|delay| delay * percent / 100).to_vec();
        assert_eq!(schedule("standard", status(500), random), (expected, EXHAUSTED));
    }
}

#[test]
fn every_status_has_its_verdict() {
    for code in 100..=999 {
        let open_retries = matches!(code, 408 | 409 | 425 | 429 | 500..=599);
        for (profile, retries) in [("open", open_retries), ("wk", true), ("standard", code != 410)]
        {
            let expected = match code {
                200..=299 => NextState::Succeeded,
                _ if retries => EXHAUSTED,
                _ => NextState::Failed(Reason::FinalStatus),
            };
            let (pauses, end) = schedule(profile, status(code), 0.5);
            assert_eq!(end, expected, "{profile} {code}");
            assert_eq!(pauses.is_empty(), expected != EXHAUSTED, "{profile} {code}");
        }
    }
}

#[test]
fn every_network_error_is_retried() {
    use ErrorKind::*;
    for kind in [Dns, BlockedAddress, Connect, ConnectTimeout, Tls, ReadTimeout, Protocol] {
        for (profile, retries) in [("open", 6), ("wk", 3), ("standard", 9)] {
            assert_eq!(schedule(profile, error(kind), 0.5).0.len(), retries, "{profile} {kind}");
        }
    }
}

#[test]
fn retry_after_lengthens_only_standards_delay_and_only_to_a_day() {
    for (value, expected) in [
        ("120", 2 * MINUTE),
        ("1", 5 * SECOND),
        ("Thu, 01 Jan 1970 01:00:00 GMT", HOUR),
        ("99999999999999999999999", 24 * HOUR),
        ("-5", 5 * SECOND),
        ("soon", 5 * SECOND),
    ] {
        assert_eq!(schedule("standard", retry_after(value), 0.5).0[0], expected, "{value}");
    }
    assert_eq!(schedule("open", retry_after("120"), 0.5).0, OPEN_DELAYS);
    assert_eq!(schedule("wk", retry_after("120"), 0.5).0, [MINUTE; 3]);
}

#[test]
fn a_restart_keeps_the_schedule_and_the_count() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "wk", status(500));
    let delivery = rig.publish(lane);
    rig.run_until(30 * SECOND);
    rig.restart();
    rig.run_until(90 * SECOND);
    rig.now = HOUR;
    rig.restart();
    rig.run_for(HOUR);
    assert_eq!(rig.times_of(delivery), [0, MINUTE, HOUR, HOUR + MINUTE]);
}

#[test]
fn what_waited_in_memory_goes_out_with_the_new_secret() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "wk", status(200).after(SECOND));
    rig.publish_many(lane, 12);
    rig.change(lane, |endpoint| endpoint.settings.secret = Secret::new("newSecret000"));
    rig.run_for(MINUTE);
    let secrets: Vec<&str> = rig.sent.iter().map(|sent| sent.secret.as_str()).collect();
    assert_eq!(secrets, [["oldSecret000"; 8].as_slice(), &["newSecret000"; 4]].concat());
}
