//! The events that the driver reports to the scheduler. Each method updates the state and marks the
//! affected lanes as dirty. None of them starts an attempt; only a poll does.

use super::action::{AttemptReport, Dispatch, Generation, LoadedEndpoint};
use super::circuits::StoredCircuit;
use super::commits::{CommitNumber, Update};
use super::lane::EndpointState;
use super::rate_limiter::RATE_WINDOW;
use super::state::Scheduler;
use crate::audit::HistoryCause;
use crate::delivery::{Outcome, Reason};
use crate::ids::{AppKey, DeliveryKey, EndpointKey, LaneId};
use crate::queue::{
    CircuitChange, Cursor, DeliveryResult, DisableEndpoint, NewDelivery, NextState, Window,
};
use crate::shard::{Shard, ShardSet};
use crate::time::Timestamp;
use std::time::Duration;

/// How long the lane waits before it loads the delivery of an abandoned attempt again.
const DELAY_AFTER_ABANDONING: Duration = Duration::from_secs(1);

impl<T> Scheduler<T> {
    /// Reports the latest commit that has begun. It must cover every commit that could have taken
    /// effect before the events that are reported next.
    pub fn commits_began(&mut self, latest: CommitNumber) {
        self.commits.began(latest);
    }

    /// Reports the end of a commit with the deliveries that it made ready, which usually saves
    /// loading them. Every commit must be reported once. Report one that failed with no deliveries,
    /// and [wake](Self::wake) its lanes in case it took effect.
    pub fn commit_ended(
        &mut self,
        commit: CommitNumber,
        deliveries: Vec<NewDelivery>,
        now: Timestamp,
    ) {
        for new in deliveries {
            let id = new.lane;
            let is_overtaken = |by| self.commits.is_overtaken(commit, by);
            let changes =
                [Update::AppChanged(id.app), Update::EndpointChanged(id), Update::TookOver];
            let may_be_stale = changes.into_iter().any(is_overtaken);
            if !self.owned.has_app(id.app)
                || !may_be_stale && is_overtaken(Update::Loaded(new.pending.delivery))
            {
                continue;
            }
            let lane = self.mark_dirty(id, now);
            if may_be_stale {
                lane.window.note_stored(new.pending.cursor());
            } else if let Some(lane) = self.lanes.get_mut(&id) {
                lane.offer(new, &mut self.cache, now);
            }
        }
        self.commits.ended(commit);
    }

    /// Reports that the store may have deliveries of this lane, none of which is due before
    /// `due_at`. It is safe to call at any time, and a needless call only causes a load.
    pub fn wake(&mut self, id: LaneId, due_at: Timestamp, now: Timestamp) {
        if self.owned.has_app(id.app) {
            self.mark_dirty(id, now).window.note_stored(Cursor::before(due_at));
        }
    }

    /// Reports that an app, or its endpoints, circuits or pending deliveries, were changed in the
    /// store. No further attempt starts until they have been loaded again.
    pub fn app_changed(&mut self, app: AppKey, now: Timestamp) {
        self.commits.note(Update::AppChanged(app));
        let lane = |endpoint| LaneId { app, endpoint: EndpointKey(endpoint) };
        let ids: Vec<LaneId> = self.ids.range(lane(0)..lane(i64::MAX)).copied().collect();
        ids.into_iter().for_each(|id| self.reload(id, now));
    }

    /// Like [`Self::app_changed`], for one endpoint. The app's other lanes are left alone.
    pub fn endpoint_changed(&mut self, id: LaneId, now: Timestamp) {
        self.commits.note(Update::EndpointChanged(id));
        if self.lanes.contains_key(&id) {
            self.reload(id, now);
        }
    }

    /// Sets the shards that it sends for. Returns the other shards in which an attempt is still in
    /// flight or unrecorded; the caller must neither release those nor acquire them again yet.
    pub fn set_owned_shards(&mut self, shards: ShardSet, now: Timestamp) -> ShardSet {
        if shards.without(self.owned) != ShardSet::NONE {
            self.took_over_at = now;
            self.commits.note(Update::TookOver);
        }
        self.owned = shards;
        let others: Vec<LaneId> =
            self.ids.iter().copied().filter(|id| !shards.has_app(id.app)).collect();
        for &id in &others {
            self.invalidate(id);
            // The breaker is discarded with the lane, because the next owner will change the stored
            // circuit.
            if self.lanes[&id].outstanding.is_empty() {
                self.remove_lane(id);
            }
        }
        others.iter().filter(|id| self.lanes.contains_key(id)).map(|id| Shard::of(id.app)).collect()
    }

    /// Answers [`Action::LoadEndpoint`](super::Action::LoadEndpoint). An answer for an outdated
    /// `generation` is ignored.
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
                    // The time may have been stored before the clock was set back.
                    let open_until = stored.open_until.map(|at| at.min(now + policy.open_for));
                    self.circuits.join(
                        id,
                        circuit,
                        *policy,
                        StoredCircuit { open_until, ..stored },
                    );
                }
                let first_start = self.took_over_at.min(now) + RATE_WINDOW;
                self.mark_dirty(id, now).set_target(target, first_start, now);
            }
            LoadedEndpoint::Pulled => self.mark_dirty(id, now).endpoint = EndpointState::Pulled,
            LoadedEndpoint::Deleted(tenant) => {
                let lane = self.mark_dirty(id, now);
                (lane.tenant, lane.endpoint) = (Some(tenant), EndpointState::Deleted);
            }
            LoadedEndpoint::Unavailable => {
                self.mark_dirty(id, now).endpoint = EndpointState::Unavailable
            }
        }
    }

    /// Answers [`Action::LoadWindow`](super::Action::LoadWindow). An answer for an outdated
    /// `generation` is ignored.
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
        self.mark_dirty(id, now);
        window.due.iter().for_each(|pending| self.commits.note(Update::Loaded(pending.delivery)));
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.finish_load(window, &mut self.cache, now);
        }
    }

    /// Reports that a rate-limited attempt is being sent, or has ended without being sent. Call it
    /// exactly once for each such attempt.
    pub fn sent(&mut self, id: LaneId, now: Timestamp) {
        if let Some(rate_limiter) = &mut self.mark_dirty(id, now).rate_limiter {
            rate_limiter.sent(now);
        }
    }

    /// Reports the end of an attempt. The scheduler decides the delivery's next state, updates the
    /// circuit breaker, and queues an [`Action::Record`](super::Action::Record). `random` is in
    /// `0..1`, and chooses the jitter of a retry.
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

        self.release_slot(&dispatch, now);
        let lane = self.mark_dirty(id, now);
        lane.note_result(succeeded, duration, now);
        let controls = &target.endpoint.settings.controls;
        let cause = HistoryCause::for_disabling(outcome, controls, lane.failing_since, now);
        let disables =
            cause.map(|cause| DisableEndpoint { revision: target.endpoint.revision, cause });
        lane.disabling |= disables.is_some();
        let hold = match outcome {
            Outcome::Throttled { after } => {
                lane.hold(target.endpoint.hold_generation, now + after, now)
            }
            _ => None,
        };

        let circuit = self.update_breaker(&dispatch, succeeded, now);
        let result = DeliveryResult::new(target.tenant, id, pending, next, now);
        self.record(DeliveryResult { attempt: Some(attempt), circuit, disables, hold, ..result });
    }

    /// Reports that the endpoint's transformation has cancelled the delivery. It is dropped as
    /// filtered, and that doesn't count as an attempt. Don't call [`Self::sent`] for it.
    pub fn cancelled(&mut self, dispatch: Dispatch<T>, now: Timestamp) {
        self.end_without_attempt(&dispatch, now);
        let lane = self.mark_dirty(dispatch.target.endpoint.lane(), now);
        if let Some(rate_limiter) = lane.rate_limiter.as_mut().filter(|_| dispatch.is_rate_limited)
        {
            rate_limiter.undo_start();
        }
        let (Dispatch { target, pending, .. }, next) =
            (dispatch, NextState::Dropped(Reason::Filtered));
        self.record(DeliveryResult::new(
            target.tenant,
            target.endpoint.lane(),
            &pending,
            next,
            now,
        ));
    }

    /// Returns the lane's deliveries that are in flight, or whose results are not recorded yet.
    pub fn outstanding(&self, id: LaneId) -> Vec<DeliveryKey> {
        self.lanes.get(&id).into_iter().flat_map(|lane| &lane.outstanding).copied().collect()
    }

    /// Reports an attempt that ended without a result. It doesn't count as an attempt, and the
    /// delivery is loaded again shortly.
    pub fn abandoned(&mut self, dispatch: Dispatch<T>, now: Timestamp) {
        self.end_without_attempt(&dispatch, now);
        let lane = self.mark_dirty(dispatch.target.endpoint.lane(), now);
        lane.outstanding.remove(&dispatch.pending.delivery);
        lane.window.note_stored_for(now + DELAY_AFTER_ABANDONING, dispatch.pending.cursor());
    }

    /// Answers [`Action::Record`](super::Action::Record), once the result has committed.
    pub fn recorded(&mut self, result: &DeliveryResult, now: Timestamp) {
        self.unrecorded.release(result.tenant, 1);
        let lane = self.mark_dirty(result.lane, now);
        lane.active_at = now;
        lane.outstanding.remove(&result.delivery);
        if let Some(due_at) = result.next.retry_at() {
            lane.window.note_stored(Cursor { due_at, delivery: result.delivery });
        }
        if result.disables.is_some() {
            lane.disabling = false;
            self.endpoint_changed(result.lane, now);
        }
    }

    /// Discards what was loaded for a lane, and makes it ignore the loads that are in progress.
    fn invalidate(&mut self, id: LaneId) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        self.last_generation += 1;
        lane.invalidate(self.last_generation, &mut self.cache);
    }

    fn reload(&mut self, id: LaneId, now: Timestamp) {
        self.invalidate(id);
        self.wake(id, Cursor::START.due_at, now);
    }

    fn is_current(&self, id: LaneId, generation: Generation) -> bool {
        self.lanes.get(&id).is_some_and(|lane| lane.generation == generation.0)
    }

    fn end_without_attempt(&mut self, dispatch: &Dispatch<T>, now: Timestamp) {
        self.release_slot(dispatch, now);
        let circuit = self.circuits.of_mut(dispatch.target.endpoint.lane());
        if let Some((circuit, permit)) = circuit.zip(dispatch.permit) {
            circuit.breaker.abandon(permit);
        }
    }

    fn release_slot(&mut self, dispatch: &Dispatch<T>, now: Timestamp) {
        self.pools[dispatch.pool as usize]
            .release(dispatch.target.tenant, dispatch.pending.body_len);
        self.mark_dirty(dispatch.target.endpoint.lane(), now).in_flight -= 1;
    }

    /// Counts a result in the lane's circuit breaker. Returns the change to store, if the circuit
    /// opened or closed.
    fn update_breaker(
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
            self.mark_dirty(id, now);
        }
        Some(change)
    }
}
