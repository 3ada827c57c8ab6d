//! What the driver tells the scheduler.

use super::lane::Destination;
use super::pace;
use super::{AttemptReport, Dispatch, Generation, LoadedEndpoint, Scheduler, StoredCircuit};
use crate::delivery::Outcome;
use crate::history::HistoryCause;
use crate::ids::LaneId;
use crate::ids::{AppKey, EndpointKey};
use crate::queue::{
    CircuitChange, DeliveryResult, DisableEndpoint, NextState, PendingDelivery, Window,
};
use crate::shard::{Shard, ShardSet};
use crate::time::Timestamp;
use std::time::Duration;

/// How long a delivery rests after an attempt that could not be made.
const PAUSE_AFTER_ABANDONING: Duration = Duration::from_secs(1);

impl<T> Scheduler<T> {
    /// A new delivery has been committed by the writer that also answers loads.
    pub fn committed(&mut self, id: LaneId, pending: PendingDelivery, now: Timestamp) {
        if !self.owned.has_app(id.app) {
            return;
        }
        self.touch(id, now);
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.offer(pending, &mut self.cache, now);
        }
    }

    /// The store may hold a delivery that is due then. It is safe to say so at any time.
    pub fn wake(&mut self, id: LaneId, due_at: Timestamp, now: Timestamp) {
        if self.owned.has_app(id.app) {
            self.touch(id, now).note_stored(due_at);
        }
    }

    /// The app, its endpoints, circuits or pending deliveries were changed in the store. From now
    /// on, no attempt starts from what was known of them.
    pub fn app_changed(&mut self, app: AppKey, now: Timestamp) {
        let lane = |endpoint| LaneId { app, endpoint: EndpointKey(endpoint) };
        let ids: Vec<LaneId> = self.ids.range(lane(0)..lane(i64::MAX)).copied().collect();
        for id in ids {
            self.unlearn(id);
            self.wake(id, now, now);
        }
    }

    /// From now on it sends only for these shards. Gives the others in which an attempt is still
    /// in flight or unrecorded: those must be neither released nor taken anew.
    pub fn set_owned_shards(&mut self, shards: ShardSet, now: Timestamp) -> ShardSet {
        if shards.without(self.owned) != ShardSet::NONE {
            self.took_over_at = now;
        }
        self.owned = shards;
        let others: Vec<LaneId> =
            self.ids.iter().copied().filter(|id| !shards.has_app(id.app)).collect();
        for &id in &others {
            self.unlearn(id);
            // Its breaker goes with it, since the next owner will move the stored one.
            if self.lanes[&id].unsettled.is_empty() {
                self.forget(id);
            }
        }
        others.iter().filter(|id| self.lanes.contains_key(id)).map(|id| Shard::of(id.app)).collect()
    }

    pub fn endpoint_loaded(
        &mut self,
        id: LaneId,
        generation: Generation,
        loaded: LoadedEndpoint<T>,
        now: Timestamp,
    ) {
        if !self.is_current(id, generation) {
            return;
        }
        match loaded {
            LoadedEndpoint::Known(target, stored) => {
                if let Some((circuit, policy)) = &target.circuit {
                    // It may have been stored before the clock was set back.
                    let open_until = stored.open_until.map(|at| at.min(now + policy.open_for));
                    self.circuits.join(
                        id,
                        circuit,
                        *policy,
                        StoredCircuit { open_until, ..stored },
                    );
                }
                let first_start = self.took_over_at.min(now) + pace::WINDOW;
                self.touch(id, now).learn(target, first_start);
            }
            LoadedEndpoint::Deleted => self.touch(id, now).destination = Destination::Deleted,
            LoadedEndpoint::Unavailable => {
                self.touch(id, now).destination = Destination::Unavailable
            }
        }
    }

    pub fn window_loaded(
        &mut self,
        id: LaneId,
        generation: Generation,
        window: Window,
        now: Timestamp,
    ) {
        if !self.is_current(id, generation) {
            return;
        }
        self.touch(id, now);
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        lane.loading_window = false;
        for pending in window.due {
            lane.push(pending, &mut self.cache);
        }
        if let Some(due_at) = window.next_due {
            lane.note_stored(due_at);
        }
    }

    /// A paced attempt is going on the wire, or has ended without that.
    pub fn sent(&mut self, id: LaneId, now: Timestamp) {
        if let Some(pace) = &mut self.touch(id, now).pace {
            pace.sent(now);
        }
    }

    /// An attempt has ended after `duration`. `random` is in `0..1`.
    pub fn finished(
        &mut self,
        dispatch: Dispatch<T>,
        report: AttemptReport,
        random: f64,
        now: Timestamp,
    ) {
        let Dispatch { target, pending, .. } = &dispatch;
        let id = target.endpoint.lane();
        let AttemptReport { outcome, duration, attempt } = report;
        let next = target.retry.next_state(outcome, dispatch.attempt_number(), now, random);
        let succeeded = next == NextState::Succeeded;

        self.free_slot(&dispatch, now);
        let lane = self.touch(id, now);
        lane.note_result(succeeded, duration, now);
        let controls = &target.endpoint.settings.controls;
        let cause = if outcome == Outcome::Gone {
            Some(HistoryCause::ReceiverGone)
        } else {
            let since =
                lane.failing_since.filter(|&since| controls.has_failed_too_long(since, now));
            since.map(|_| HistoryCause::FailedTooLong)
        };
        let disables =
            cause.map(|cause| DisableEndpoint { revision: target.endpoint.revision, cause });
        lane.disabling |= disables.is_some();

        let circuit = self.tell_breaker(&dispatch, succeeded, now);
        self.record(DeliveryResult {
            lane: id,
            delivery: pending.delivery,
            attempt_count: pending.attempt_count,
            at: now,
            attempt: Some(attempt),
            next,
            circuit,
            disables,
        });
    }

    /// An attempt has ended with no result, and is not counted.
    pub fn abandoned(&mut self, dispatch: Dispatch<T>, now: Timestamp) {
        let id = dispatch.target.endpoint.lane();
        self.free_slot(&dispatch, now);
        let lane = self.touch(id, now);
        lane.unsettled.remove(&dispatch.pending.delivery);
        lane.note_stored(now + PAUSE_AFTER_ABANDONING);
        if let Some((circuit, permit)) = self.circuits.of_mut(id).zip(dispatch.permit) {
            circuit.breaker.abandon(permit);
        }
    }

    pub fn recorded(&mut self, settlement: &DeliveryResult, now: Timestamp) {
        self.unrecorded -= 1;
        let lane = self.touch(settlement.lane, now);
        lane.active_at = now;
        lane.unsettled.remove(&settlement.delivery);
        if let Some(due_at) = settlement.next.retry_at() {
            lane.note_stored(due_at);
        }
        if settlement.disables.is_some() {
            lane.disabling = false;
            self.app_changed(settlement.lane.app, now);
        }
    }

    /// Drops what was loaded for a lane, and voids the loads that are under way.
    fn unlearn(&mut self, id: LaneId) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        self.last_generation += 1;
        lane.unload(&mut self.cache);
        lane.generation = self.last_generation;
        lane.target().inspect(|target| target.mark_outdated());
        lane.destination = Destination::Unknown;
        lane.loading_window = false;
    }

    fn is_current(&self, id: LaneId, generation: Generation) -> bool {
        self.lanes.get(&id).is_some_and(|lane| lane.generation == generation.0)
    }

    fn free_slot(&mut self, dispatch: &Dispatch<T>, now: Timestamp) {
        let pool = &mut self.pools[dispatch.pool as usize];
        pool.attempts -= 1;
        pool.bytes -= dispatch.pending.body_len;
        self.touch(dispatch.target.endpoint.lane(), now).in_flight -= 1;
    }

    fn tell_breaker(
        &mut self,
        dispatch: &Dispatch<T>,
        succeeded: bool,
        now: Timestamp,
    ) -> Option<CircuitChange> {
        let circuit = self.circuits.of_mut(dispatch.target.endpoint.lane())?;
        if !circuit.breaker.finish(dispatch.permit?, succeeded, now) {
            return None;
        }
        let change = CircuitChange {
            id: dispatch.target.circuit.as_ref()?.0.clone(),
            open_until: circuit.breaker.open_until(),
            resets: circuit.resets,
            by_probe: dispatch.is_probe(),
        };
        for id in circuit.lanes.clone() {
            self.touch(id, now);
        }
        Some(change)
    }
}
