//! Looks at each lane that something has happened to, and starts what may start.

use super::lane::Destination;
use super::slots::Pool;
use super::{Action, Dispatch, Generation, Scheduler};
use crate::breaker::CircuitState;
use crate::ids::LaneId;
use crate::queue::{DeliveryResult, NextState};
use crate::time::Timestamp;
use std::time::Duration;

/// An idle lane is forgotten after this. It outlasts the breaker's window.
const IDLE_LIFE: Duration = Duration::from_secs(120);

/// What a lane's pause and its breaker say.
#[derive(Clone, Copy, PartialEq)]
enum Gate {
    Pass,
    HeldUntil(Timestamp),
    /// The probe is in flight, or it is this other lane's turn to send it.
    AwaitingProbe(Option<LaneId>),
}

impl<T> Scheduler<T> {
    pub(super) fn review_lanes(&mut self, now: Timestamp) {
        while !self.to_review.is_empty() {
            for id in std::mem::take(&mut self.to_review) {
                self.review(id, now);
            }
        }
    }

    fn review(&mut self, id: LaneId, now: Timestamp) {
        let gate = self.gate(id, now);
        if gate == Gate::Pass {
            self.drop_unwanted(id, now);
        }
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        lane.needs_review = false;
        let generation = Generation(lane.generation);

        match lane.destination {
            Destination::Unknown if lane.has_due(now) && self.owned.has_app(id.app) => {
                lane.destination = Destination::Loading;
                self.actions.push(Action::LoadEndpoint(id, generation));
            }
            Destination::Unknown | Destination::Loading => {}
            Destination::Unavailable => {
                lane.unload(&mut self.cache);
                lane.stored_due = None;
            }
            _ if gate == Gate::Pass => {
                let request = lane.refill(id, now);
                self.actions.extend(request.map(|request| Action::LoadWindow(request, generation)));
                for pool in Pool::ALL {
                    if lane.may_use(pool, now)
                        && let Some(target) = lane.target()
                    {
                        self.pools[pool as usize].join(target.tenant, id);
                    }
                }
            }
            _ => lane.unload(&mut self.cache),
        }

        let forget_at = lane.is_idle().then_some(lane.active_at + IDLE_LIFE);
        let reopens_at = if let Gate::HeldUntil(until) = gate { Some(until) } else { None };
        let times =
            [lane.stored_due, reopens_at, forget_at, lane.ready_at(now)].into_iter().flatten();
        let wake_at = times.filter(|&at| at > now).min();
        // A timer that fires early costs one review, which is less than moving it at every event.
        if let Some(at) = wake_at.filter(|&at| lane.wake_at.is_none_or(|set| at < set)) {
            if let Some(later) = lane.wake_at.replace(at) {
                self.timers.remove(&(later, id));
            }
            self.timers.insert((at, id));
        }
        if forget_at.is_some_and(|at| at <= now) {
            self.forget(id);
        }
        if let Gate::AwaitingProbe(Some(turn)) = gate {
            self.touch(turn, now);
        }
    }

    pub(super) fn forget(&mut self, id: LaneId) {
        self.circuits.leave(id);
        self.ids.remove(&id);
        if let Some(at) = self.lanes.remove(&id).and_then(|lane| lane.wake_at) {
            self.timers.remove(&(at, id));
        }
    }

    fn drop_unwanted(&mut self, id: LaneId, now: Timestamp) {
        let reopens_for = self.circuits.of(id).and_then(|circuit| circuit.breaker.reopens_for(now));
        while let Some(lane) = self.lanes.get_mut(&id)
            && let Some((pending, reason)) = lane.pop_unwanted(&mut self.cache, reopens_for, now)
        {
            lane.unsettled.insert(pending.delivery);
            self.record(DeliveryResult {
                lane: id,
                delivery: pending.delivery,
                attempt_count: pending.attempt_count,
                at: now,
                attempt: None,
                next: NextState::Dropped(reason),
                circuit: None,
                disables: None,
            });
        }
    }

    fn gate(&self, id: LaneId, now: Timestamp) -> Gate {
        let Some(lane) = self.lanes.get(&id) else { return Gate::Pass };
        if matches!(lane.destination, Destination::Deleted) {
            return Gate::Pass;
        }
        let pause = lane.pause_at(now);
        let open = pause.map_or(Gate::Pass, Gate::HeldUntil);
        let Some(circuit) = self.circuits.of(id) else { return open };
        match (circuit.breaker.state(now), circuit.breaker.open_until()) {
            (CircuitState::Closed, _) => open,
            (CircuitState::Open, Some(until)) => Gate::HeldUntil(until),
            _ if pause.is_some() => open,
            _ if !circuit.breaker.awaits_probe(now) => Gate::AwaitingProbe(None),
            _ => {
                let turn = circuit.turn(|other| {
                    let lane = &self.lanes[other];
                    (lane.has_due(now) || lane.loading_window)
                        && !lane.is_dropping()
                        && lane.pause_at(now).is_none()
                });
                // A disabled lane sends no probe, so its turn comes when no other lane wants one.
                let has_turn = turn.map_or(lane.is_dropping(), |turn| turn == id);
                if has_turn { Gate::Pass } else { Gate::AwaitingProbe(turn) }
            }
        }
    }

    /// Says whether any lane had a turn.
    pub(super) fn start_one_from_each_pool(&mut self, now: Timestamp) -> bool {
        let mut any = false;
        for pool in Pool::ALL {
            let slots = &mut self.pools[pool as usize];
            let has_room = slots.attempts < self.limits.pool_attempts
                && (slots.bytes < self.limits.pool_bytes || pool == Pool::First)
                && self.unrecorded < self.limits.unrecorded;
            if has_room && let Some(id) = slots.next_turn() {
                any = true;
                self.start(id, pool, now);
            }
        }
        any
    }

    /// Much can change while a lane waits for its turn, so everything is checked again.
    fn start(&mut self, id: LaneId, pool: Pool, now: Timestamp) -> Option<()> {
        let passes = self.gate(id, now) == Gate::Pass;
        let lane = self.lanes.get_mut(&id)?;
        // Large bodies can't shut small ones out of the first pool. They wait in their other one.
        let fits = self.pools[pool as usize].bytes < self.limits.pool_bytes
            || lane.head_len() <= self.limits.pool_bytes / self.limits.pool_attempts;
        if !passes || !fits || !lane.may_use(pool, now) {
            return None;
        }
        let target = lane.target()?.clone();
        let pending = lane.pop(&mut self.cache)?;
        lane.in_flight += 1;
        let is_rate_limited = lane.pace.as_mut().map(|pace| pace.start(now)).is_some();
        lane.unsettled.insert(pending.delivery);
        let slots = &mut self.pools[pool as usize];
        slots.attempts += 1;
        slots.bytes += pending.body_len;
        let permit = self.circuits.of_mut(id).map(|circuit| {
            let permit = circuit.breaker.start();
            if permit.is_probe {
                circuit.last_probed = Some(id);
            }
            permit
        });
        self.actions.push(Action::Send(Dispatch {
            target,
            pending,
            started_at: now,
            is_rate_limited,
            pool,
            permit,
        }));
        self.touch(id, now);
        Some(())
    }
}
