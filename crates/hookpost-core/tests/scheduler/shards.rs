use hookpost_core::rig::*;
use hookpost_core::shard::{Shard, ShardSet};

#[test]
fn a_shard_that_is_given_up_starts_nothing_and_is_busy_until_all_is_recorded() {
    let mut rig = Rig::new();
    let [leaving, staying] = [1, 2].map(|app| rig.endpoint(app, "wk", status(500).after(SECOND)));
    rig.publish_many(leaving, 20);
    let given_up = ShardSet::from_iter([Shard::of(leaving.app)]);
    let kept = ShardSet::ALL.without(given_up);
    rig.stalled = Some(Vec::new());
    assert_eq!(rig.own(kept), given_up);
    rig.run_for(2 * SECOND);
    assert_eq!((rig.in_flight(), rig.own(kept)), (0, given_up));
    rig.resume_recording();
    rig.run_for(0);
    assert_eq!(rig.own(kept), ShardSet::NONE);

    rig.publish(leaving);
    rig.publish(staying);
    rig.run_for(HOUR);
    assert_eq!(rig.sent.iter().filter(|sent| sent.lane == leaving).count(), 8);
    rig.own(ShardSet::ALL);
    rig.run_for(HOUR);
    assert_eq!((rig.sent.len(), rig.ended.len()), (22 * 4, 22));
}

#[test]
fn a_shard_that_comes_back_takes_its_breaker_from_the_store() {
    let mut rig = Rig::new();
    let lane = rig.endpoint(1, "open", status(400));
    rig.publish_many(lane, 5);
    rig.own(ShardSet::NONE);
    rig.store.circuits.clear();
    rig.own(ShardSet::ALL);
    let delivery = rig.publish(lane);
    assert_eq!(rig.times_of(delivery), [0]);
}
