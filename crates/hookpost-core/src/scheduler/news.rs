//! What the driver tells the scheduler.

use super::lane::Destination;
use super::pace;
use super::{Generation, Launch, LoadedEndpoint, Scheduler, StoredCircuit};
use crate::delivery::{Attempt, Outcome};
use crate::history::HistoryCause;
use crate::ids::{AppKey, EndpointKey};
use crate::queue::{CircuitChange, Disabling, LaneId, Next, Pending, Settlement, Window};
use crate::shard::{Shard, ShardSet};
use crate::time::Timestamp;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a delivery rests after an attempt that could not be made.
const PAUSE_AFTER_ABANDONING: Duration = Duration::from_secs(1);

impl Scheduler {
    /// A new delivery has been committed by the writer that also answers loads.
    pub fn committed(&mut self, id: LaneId, pending: Pending, now: Timestamp) {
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
    pub fn own(&mut self, shards: ShardSet, now: Timestamp) -> ShardSet {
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
        loaded: LoadedEndpoint,
        now: Timestamp,
    ) {
        if !self.is_current(id, generation) {
            return;
        }
        match loaded {
            LoadedEndpoint::Known(target, stored) => {
                if let Some((circuit, policy)) = target.circuit.as_ref().zip(target.profile.breaker)
                {
                    // It may have been stored before the clock was set back.
                    let open_until = stored.open_until.map(|at| at.min(now + policy.open_for));
                    self.circuits.join(id, circuit, policy, StoredCircuit { open_until, ..stored });
                }
                let first_start = self.took_over_at.min(now) + pace::WINDOW;
                self.touch(id, now).learn(target, first_start);
            }
            LoadedEndpoint::Deleted => self.touch(id, now).destination = Destination::Deleted,
            LoadedEndpoint::Gone => self.touch(id, now).destination = Destination::Gone,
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
        launch: Launch,
        outcome: Outcome,
        duration: Duration,
        random: f64,
        now: Timestamp,
    ) {
        let Launch { target, pending, .. } = &launch;
        let id = target.endpoint.lane();
        let number = pending.attempt_count + 1;
        let next = target.profile.judge(&outcome, number, now, random);
        let succeeded = next == Next::Succeeded;

        self.free_slot(&launch, now);
        let lane = self.touch(id, now);
        lane.note_result(succeeded, duration, now);
        let controls = &target.endpoint.settings.controls;
        let cause = if target.profile.disables(&outcome) {
            Some(HistoryCause::ReceiverGone)
        } else {
            let since =
                lane.failing_since.filter(|&since| controls.has_failed_too_long(since, now));
            since.map(|_| HistoryCause::FailedTooLong)
        };
        let disables = cause.map(|cause| Disabling { revision: target.endpoint.revision, cause });
        lane.disabling |= disables.is_some();

        let (reply, error) = match outcome {
            Ok(reply) => {
                let reply = target.url_secrets.mask_reply(reply);
                let error = reply.error();
                (Some(reply), error)
            }
            Err(error) => (None, Some(error)),
        };
        let attempt = Attempt {
            number,
            started_at: launch.started_at,
            duration_ms: duration.as_millis() as u32,
            url_key: target.endpoint.url_key,
            internal: target.endpoint.settings.internal,
            response_status: reply.as_ref().map(|reply| reply.status),
            response_body: reply.map(|reply| reply.body),
            error,
        };
        let circuit = self.tell_breaker(&launch, succeeded, now);
        self.record(Settlement {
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
    pub fn abandoned(&mut self, launch: Launch, now: Timestamp) {
        let id = launch.target.endpoint.lane();
        self.free_slot(&launch, now);
        let lane = self.touch(id, now);
        lane.unsettled.remove(&launch.pending.delivery);
        lane.note_stored(now + PAUSE_AFTER_ABANDONING);
        if let Some((circuit, ticket)) = self.circuits.of_mut(id).zip(launch.ticket) {
            circuit.breaker.abandon(ticket);
        }
    }

    pub fn recorded(&mut self, settlement: &Settlement, now: Timestamp) {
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
        lane.target().inspect(|target| target.outdated.store(true, Relaxed));
        lane.destination = Destination::Unknown;
        lane.loading_window = false;
    }

    fn is_current(&self, id: LaneId, generation: Generation) -> bool {
        self.lanes.get(&id).is_some_and(|lane| lane.generation == generation.0)
    }

    fn free_slot(&mut self, launch: &Launch, now: Timestamp) {
        let pool = &mut self.pools[launch.pool as usize];
        pool.attempts -= 1;
        pool.bytes -= launch.pending.body_len;
        self.touch(launch.target.endpoint.lane(), now).in_flight -= 1;
    }

    fn tell_breaker(
        &mut self,
        launch: &Launch,
        succeeded: bool,
        now: Timestamp,
    ) -> Option<CircuitChange> {
        let circuit = self.circuits.of_mut(launch.target.endpoint.lane())?;
        if !circuit.breaker.finish(launch.ticket?, succeeded, now) {
            return None;
        }
        let change = CircuitChange {
            id: launch.target.circuit.clone()?,
            open_until: circuit.breaker.open_until(),
            resets: circuit.resets,
            by_probe: launch.is_probe(),
        };
        for id in circuit.lanes.clone() {
            self.touch(id, now);
        }
        Some(change)
    }
}
