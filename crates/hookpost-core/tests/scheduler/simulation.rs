//! Seeded random histories of publishes, failures, changes, crashes and lease moves, with the
//! controls combined. `HOOKPOST_TEST_SEEDS=17..18` replays one, and a wider range searches further.

use hookpost_core::delivery::{ErrorKind, Reason};
use hookpost_core::endpoint::EndpointStatus;
use hookpost_core::ids::DeliveryKey;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::NextState;
use hookpost_core::rig::*;
use hookpost_core::scheduler::Limits;
use hookpost_core::secret::Secret;
use hookpost_core::time::Timestamp;
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const STEPS: usize = 200;
const USUAL_SEEDS: Range<u64> = 0..150;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    NothingIsLost,
    NothingIsEarly,
    NoOldSecret,
    OneProbeAtATime,
    OrderHolds,
    EveryDeliveryEnds,
    RateLimitHolds,
    ConcurrencyHolds,
}

struct Simulation {
    rig: Rig,
    random: Xoshiro256PlusPlus,
    lanes: Vec<LaneId>,
    /// Each with its line, if it has one.
    published: BTreeMap<DeliveryKey, (LaneId, Option<u32>)>,
    ever_disabled: BTreeSet<LaneId>,
}

impl Simulation {
    fn run(seed: u64, bug: Option<Bug>) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let tight = Limits { pool_attempts: 3, unrecorded: 10, ..Limits::default() };
        let mut rig = Rig::with(if random.random() { tight } else { Limits::default() });
        let mut endpoint = |(app, profile)| {
            let lane = rig.endpoint(app, profile, status(200));
            rig.change(lane, |endpoint| {
                let controls = &mut endpoint.settings.controls;
                controls.rate_limit_per_second =
                    *[None, Some(1), Some(7)].choose(&mut random).unwrap();
                controls.max_concurrency = *[None, Some(1), Some(4)].choose(&mut random).unwrap();
            });
            lane
        };
        let lanes = [(1, "open"), (1, "open"), (1, "wk"), (2, "standard"), (103, "open")];
        let lanes = lanes.map(&mut endpoint).into();
        (rig.lag, rig.bug) = (random.random_range(0..40), bug);
        let (published, ever_disabled) = Default::default();
        let mut simulation = Self { rig, random, lanes, published, ever_disabled };
        (0..STEPS).for_each(|step| simulation.step(step));
        simulation.calm_down();
        simulation
    }

    fn step(&mut self, step: usize) {
        let Self { rig, random, lanes, published, ever_disabled } = self;
        let lane = *lanes.choose(random).unwrap();
        match random.random_range(0..100) {
            0..20 => {
                for _ in 0..random.random_range(1..12) {
                    published.insert(rig.schedule(lane, rig.now), (lane, None));
                }
            }
            20..40 => {
                for line in (0..random.random_range(1..8)).map(|number| number % 3) {
                    published.insert(rig.publish_in_line(lane, line), (lane, Some(line)));
                }
            }
            40..46 => {
                let due_at = rig.now + random.random_range(1..MINUTE);
                published.insert(rig.schedule(lane, due_at), (lane, None));
            }
            46..68 => {
                let behaviours = [
                    status(200),
                    status(204).after(900),
                    status(500).after(20),
                    status(400).after(5),
                    error(ErrorKind::ReadTimeout).after(8 * SECOND),
                    Behaviour(None, 10),
                ];
                rig.answer(lane, behaviours.choose(random).unwrap().clone());
                rig.random = random.random();
            }
            68..77 => rig
                .change(lane, |it| it.settings.secret = Secret::new(format!("newSecret{step:03}"))),
            77..84 => {
                let until = Timestamp(rig.now + random.random_range(0..MINUTE));
                rig.change(lane, |endpoint| endpoint.settings.controls.paused_until = Some(until));
            }
            84 if step.is_multiple_of(3) => {
                ever_disabled.insert(lane);
                rig.set_status(lane, EndpointStatus::Disabled);
            }
            84..87 if ever_disabled.contains(&lane) => rig.set_status(lane, EndpointStatus::Active),
            84..88 => rig.reset_circuits(lane.app),
            88..90 => drop(rig.stalled.get_or_insert_default()),
            90..94 => rig.resume_recording(),
            94..97 => rig.restart(),
            _ => rig.move_leases(),
        }
        rig.run_for(*[0, 1, 15, 300, 2 * SECOND, 20 * SECOND].choose(random).unwrap());
    }

    fn calm_down(&mut self) {
        self.rig.resume_recording();
        self.lanes.iter().for_each(|&lane| self.rig.answer(lane, status(200).after(2)));
        self.rig.run_for(30 * 24 * HOUR);
    }

    fn broken_promises(&self) -> BTreeSet<Promise> {
        let sent = &self.rig.sent;
        let is_early = |sent: &Sent| {
            let AsStored { due_at, paused_until, open_until, .. } = sent.stored;
            let waits = [due_at, paused_until, open_until];
            due_at.is_none() || waits.into_iter().flatten().any(|until| sent.at < until.0)
        };
        let checks = [
            (Promise::NothingIsLost, self.nothing_is_lost()),
            (Promise::NothingIsEarly, !sent.iter().any(is_early)),
            (
                Promise::NoOldSecret,
                sent.iter().all(|sent| sent.stored.secret.as_ref() == Some(&sent.secret)),
            ),
            (Promise::OneProbeAtATime, self.one_probe_at_a_time()),
            (Promise::OrderHolds, self.order_holds()),
            (Promise::EveryDeliveryEnds, self.rig.ended.len() == self.published.len()),
            (Promise::RateLimitHolds, self.lanes.iter().all(|&lane| self.rate_limit_holds(lane))),
            (
                Promise::ConcurrencyHolds,
                self.lanes.iter().all(|&lane| self.concurrency_holds(lane)),
            ),
        ];
        checks.into_iter().filter(|(_, holds)| !holds).map(|(promise, _)| promise).collect()
    }

    /// What has ended was accepted by its receiver, or refused by it, or had its endpoint disabled.
    fn nothing_is_lost(&self) -> bool {
        let attempts = self.grouped(|sent| Some(sent.delivery));
        self.rig.ended.iter().all(|(delivery, end)| {
            let attempts = attempts.get(delivery).map_or(&[][..], Vec::as_slice);
            match end {
                NextState::Succeeded => attempts.iter().any(|sent| sent.was_accepted),
                NextState::Failed(Reason::RetriesExhausted) => attempts.len() >= 4,
                NextState::Failed(_) => !attempts.is_empty(),
                _ => self.ever_disabled.contains(&self.published[delivery].0),
            }
        })
    }

    /// All that starts while the store has the circuit half open is a probe, whatever its permit.
    fn one_probe_at_a_time(&self) -> bool {
        let probes = self.grouped(|sent| Some((sent.lane.app, sent.stored.open_until?)));
        probes.values().all(|probes| probes.windows(2).all(|two| two[0].until <= two[1].at))
    }

    fn order_holds(&self) -> bool {
        let lines = self.grouped(|sent| Some((sent.lane, self.published[&sent.delivery].1?)));
        let follows =
            |two: &[&Sent]| two[0].delivery <= two[1].delivery && two[0].until <= two[1].at;
        lines.values().all(|line| line.windows(2).all(follows))
    }

    fn rate_limit_holds(&self, lane: LaneId) -> bool {
        let limit = self.rig.store.endpoints[&lane].settings.controls.rate_limit_per_second;
        limit.map(|limit| limit as usize).is_none_or(|limit| {
            self.sent_to(lane).windows(limit + 1).all(|run| run[limit].at - run[0].at > SECOND)
        })
    }

    fn concurrency_holds(&self, lane: LaneId) -> bool {
        let most = self.rig.store.endpoints[&lane].settings.controls.max_concurrency.unwrap_or(64);
        let mut in_flight = Vec::new();
        self.sent_to(lane).iter().all(|sent| {
            in_flight.retain(|&until| until > sent.at);
            in_flight.push(sent.until);
            in_flight.len() <= most as usize
        })
    }

    fn sent_to(&self, lane: LaneId) -> Vec<&Sent> {
        self.rig.sent.iter().filter(|sent| sent.lane == lane).collect()
    }

    fn grouped<K: Ord>(&self, key: impl Fn(&Sent) -> Option<K>) -> BTreeMap<K, Vec<&Sent>> {
        let mut groups = BTreeMap::<K, Vec<_>>::new();
        for (key, sent) in self.rig.sent.iter().filter_map(|sent| Some((key(sent)?, sent))) {
            groups.entry(key).or_default().push(sent);
        }
        groups
    }
}

#[test]
fn every_promise_holds_in_random_histories() {
    let seeds = std::env::var("HOOKPOST_TEST_SEEDS").map_or(USUAL_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("a range such as 17..18");
        first.parse().unwrap()..end.parse().unwrap()
    });
    for seed in seeds {
        let replay = format!("HOOKPOST_TEST_SEEDS={seed}..{}", seed + 1);
        let broken = std::panic::catch_unwind(|| Simulation::run(seed, None).broken_promises());
        assert_eq!(broken.expect(&replay), BTreeSet::new(), "{replay}");
    }
}

#[test]
fn a_seed_replays_its_history() {
    let [first, again, other] = [7, 7, 8].map(|seed| Simulation::run(seed, None).rig.sent);
    assert!(first == again && first != other);
}

#[test]
fn each_planted_bug_is_caught() {
    for (bug, promise) in [
        (Bug::ReportsFailureAsSuccess, Promise::NothingIsLost),
        (Bug::LoadsWhatIsNotDue, Promise::NothingIsEarly),
        (Bug::KeepsChangesToItself, Promise::NoOldSecret),
        (Bug::SendsProbesTwice, Promise::OneProbeAtATime),
        (Bug::IgnoresLines, Promise::OrderHolds),
        (Bug::ForgetsNewHeads, Promise::EveryDeliveryEnds),
    ] {
        let breaks = |seed| Simulation::run(seed, Some(bug)).broken_promises().contains(&promise);
        assert!(USUAL_SEEDS.into_iter().any(breaks), "{bug:?}");
    }
}
