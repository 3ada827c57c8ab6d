//! One endpoint's queue: a bounded window in memory, and the due time of the rest.

use super::drop_pace::DropPace;
use super::pace::Pace;
use super::slots::Pool;
use super::target::Target;
use crate::controls::Controls;
use crate::delivery::Reason;
use crate::endpoint::{EndpointStatus, Ordering};
use crate::ids::DeliveryKey;
use crate::ids::LaneId;
use crate::queue::{PendingDelivery, WindowRequest};
use crate::time::Timestamp;
use foldhash::HashSet;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

/// With fewer at once, a receiver that hangs could never trip the breaker.
const CAUTIOUS_CONCURRENCY: usize = 8;
const CAUTIOUS_WINDOW: usize = 16;
const FULL_WINDOW: usize = 512;
/// Other lanes' commits wait behind a load and behind its results, so a backlog comes in small ones.
const USUAL_LOAD: usize = 64;
/// A disabled lane with no rate limit waits this long after its last attempt before it drops any of
/// its backlog, so that disabling it for a moment costs nothing.
const BACKLOG_GRACE: Duration = Duration::from_secs(2);

/// What is known of a lane's endpoint.
pub enum Destination<T> {
    Unknown,
    Loading,
    Known(Arc<Target<T>>),
    Deleted,
    /// Its app is deleted or it can't be read, so its deliveries are left alone.
    Unavailable,
}

/// The memory that waiting bodies may take, across all lanes.
pub struct BodyCache {
    pub free_bytes: usize,
}

pub struct Lane<T> {
    pub destination: Destination<T>,
    /// Replies to loads carry the generation that asked. One from before a change is ignored.
    pub generation: u64,
    /// Due, and not started.
    window: VecDeque<PendingDelivery>,
    /// Started or dropped, until the result has committed: a load must not bring these back.
    pub unsettled: HashSet<DeliveryKey>,
    pub in_flight: usize,
    /// The earliest due time of what only the store has.
    pub stored_due: Option<Timestamp>,
    pub loading_window: bool,
    /// New deliveries that were left in the store since the last load, which the next must outrun.
    passed_over: usize,
    pub last_succeeded: Option<bool>,
    last_result_at: Option<Timestamp>,
    last_duration: Duration,
    pub succeeded_at: Option<Timestamp>,
    pub failing_since: Option<Timestamp>,
    pub pace: Option<Pace>,
    drop_pace: DropPace,
    /// Its endpoint is to be disabled, and that is not recorded yet.
    pub disabling: bool,
    pub active_at: Timestamp,
    pub wake_at: Option<Timestamp>,
    pub needs_review: bool,
}

impl<T> Lane<T> {
    pub fn new(generation: u64, now: Timestamp) -> Self {
        Self {
            destination: Destination::Unknown,
            generation,
            window: VecDeque::new(),
            unsettled: HashSet::default(),
            in_flight: 0,
            stored_due: None,
            loading_window: false,
            passed_over: 0,
            last_succeeded: None,
            last_result_at: None,
            last_duration: Duration::ZERO,
            succeeded_at: None,
            failing_since: None,
            pace: None,
            drop_pace: DropPace::default(),
            disabling: false,
            active_at: now,
            wake_at: None,
            needs_review: false,
        }
    }

    pub fn target(&self) -> Option<&Arc<Target<T>>> {
        if let Destination::Known(target) = &self.destination { Some(target) } else { None }
    }

    /// A rate limit that is new to this lane lets nothing start before `first_start`.
    pub fn learn(&mut self, target: Arc<Target<T>>, first_start: Timestamp) {
        // The store may not have heard of the latest success yet.
        let is_current = |since: &Timestamp| self.succeeded_at.is_none_or(|at| at <= *since);
        self.failing_since = target.endpoint.failing_since.filter(is_current);
        self.pace = target.endpoint.settings.controls.rate_limit_per_second.map(|per_second| {
            let mut pace = self.pace.take().unwrap_or_else(|| Pace::new(per_second, first_start));
            pace.per_second = per_second;
            pace
        });
        if target.endpoint.settings.is_active() {
            self.drop_pace = DropPace::default();
        }
        self.destination = Destination::Known(target);
    }

    pub fn note_result(&mut self, succeeded: bool, duration: Duration, now: Timestamp) {
        self.last_duration = duration;
        (self.last_succeeded, self.last_result_at) = (Some(succeeded), Some(now));
        if succeeded {
            (self.succeeded_at, self.failing_since) = (Some(now), None);
        } else {
            self.failing_since.get_or_insert(now);
        }
    }

    pub fn pause_at(&self, now: Timestamp) -> Option<Timestamp> {
        self.controls()?.pause_at(now)
    }

    /// When its rate limit lets the next attempt start, or the next delivery be dropped in place
    /// of one, if that is known.
    pub fn ready_at(&mut self, now: Timestamp) -> Option<Timestamp> {
        let Some(due_at) = self.window.front().map(|head| head.due_at) else { return Some(now) };
        let paced = self.pace.as_mut().map_or(Some(now), |pace| pace.ready_at(now))?;
        if !self.is_dropping() {
            return Some(paced);
        }
        let waited_for =
            self.last_result_at.filter(|at| self.pace.is_none() && (due_at..=now).contains(at));
        let grace_end = waited_for.map_or(now, |at| at + BACKLOG_GRACE);
        Some(paced.max(grace_end).max(self.drop_pace.ready_at(now)))
    }

    /// Whether its concurrency and its rate limit let the head of the window go.
    fn is_ready(&mut self, now: Timestamp) -> bool {
        !self.window.is_empty()
            && self.in_flight < self.concurrency()
            && self.ready_at(now).is_some_and(|at| at <= now)
    }

    pub fn note_stored(&mut self, due_at: Timestamp) {
        self.stored_due = Some(self.stored_due.map_or(due_at, |known| known.min(due_at)));
    }

    fn has_stored_due(&self, now: Timestamp) -> bool {
        self.stored_due.is_some_and(|due| due <= now)
    }

    pub fn has_due(&self, now: Timestamp) -> bool {
        !self.window.is_empty() || self.has_stored_due(now)
    }

    pub fn is_idle(&self) -> bool {
        self.window.is_empty()
            && self.unsettled.is_empty()
            && self.stored_due.is_none()
            && !self.loading_window
    }

    /// Takes a delivery that has just been committed.
    pub fn offer(&mut self, pending: PendingDelivery, cache: &mut BodyCache, now: Timestamp) {
        self.active_at = now;
        if self.loading_window {
            // News comes in order, so the load that is still to be answered has seen it.
            self.passed_over += 1;
            return;
        }
        if pending.due_at <= now && !self.has_stored_due(now) && self.window.len() < self.capacity()
        {
            self.push(pending, cache);
        } else {
            self.passed_over += 1;
            self.note_stored(pending.due_at);
        }
    }

    pub fn push(&mut self, mut pending: PendingDelivery, cache: &mut BodyCache) {
        match cache.free_bytes.checked_sub(pending.body_len) {
            Some(left) if pending.payload.is_some() => cache.free_bytes = left,
            _ => pending.payload = None,
        }
        self.window.push_back(pending);
    }

    pub fn pop(&mut self, cache: &mut BodyCache) -> Option<PendingDelivery> {
        let pending = self.window.pop_front()?;
        if pending.payload.is_some() {
            cache.free_bytes += pending.body_len;
        }
        Some(pending)
    }

    /// Empties the window. The store still has what was in it.
    pub fn unload(&mut self, cache: &mut BodyCache) {
        while let Some(pending) = self.pop(cache) {
            self.note_stored(pending.due_at);
        }
        self.window.shrink_to_fit();
    }

    /// Whether a delivery is dropped, not sent, when its turn comes.
    pub fn is_dropping(&self) -> bool {
        match &self.destination {
            Destination::Known(target) => target.endpoint.settings.status != EndpointStatus::Active,
            other => matches!(other, Destination::Deleted),
        }
    }

    /// Takes the head of the window if it is to be dropped now. For a disabled endpoint, that is
    /// when its attempt would have started, so the drop uses up a start of the rate limit. The
    /// caller checks the pause and the circuit, and gives `reopens_for` if that is half open.
    pub fn pop_unwanted(
        &mut self,
        cache: &mut BodyCache,
        reopens_for: Option<Duration>,
        now: Timestamp,
    ) -> Option<(PendingDelivery, Reason)> {
        if matches!(self.destination, Destination::Deleted) {
            return Some((self.pop(cache)?, Reason::EndpointDeleted));
        }
        if !self.is_dropping() || !self.is_ready(now) {
            return None;
        }
        if let Some(pace) = &mut self.pace {
            pace.start(now);
            pace.sent(now);
        }
        // Ordered deliveries may all be in one line, which has one attempt at a time.
        let is_ordered = self.target()?.endpoint.settings.ordering != Ordering::None;
        let at_once = if is_ordered { 1 } else { self.concurrency() as u32 };
        self.drop_pace.note_drop(self.last_duration / at_once, reopens_for, now);
        Some((self.pop(cache)?, Reason::EndpointDisabled))
    }

    /// Asks for more, if more is due and the window is half empty.
    pub fn refill(&mut self, id: LaneId, now: Timestamp) -> Option<WindowRequest> {
        // Nothing of a deleted endpoint is worth waiting for.
        let deleted = matches!(self.destination, Destination::Deleted);
        let due_by = if deleted { Timestamp(i64::MAX) } else { now };
        let unrecorded = self.unsettled.len() - self.in_flight;
        let has_room = self.window.len() <= self.capacity() / 2 && unrecorded < FULL_WINDOW;
        if self.loading_window || !has_room || !self.has_stored_due(due_by) {
            return None;
        }
        self.loading_window = true;
        self.stored_due = None;
        let wanted = USUAL_LOAD + 2 * std::mem::take(&mut self.passed_over);
        let waiting = self.window.iter().map(|pending| pending.delivery);
        Some(WindowRequest {
            lane: id,
            due_by,
            limit: (self.capacity() - self.window.len()).min(wanted),
            skip: waiting.chain(self.unsettled.iter().copied()).collect(),
        })
    }

    /// Whether it has an attempt to start that may draw on this pool.
    pub fn may_use(&mut self, pool: Pool, now: Timestamp) -> bool {
        !self.disabling
            && !self.is_dropping()
            && self.is_ready(now)
            && match pool {
                Pool::First => self.in_flight == 0 && self.last_succeeded != Some(false),
                Pool::Healthy => self.is_healthy(),
                Pool::Doubtful => !self.is_healthy(),
            }
    }

    pub fn head_len(&self) -> usize {
        self.window.front().map_or(0, |head| head.body_len)
    }

    fn is_healthy(&self) -> bool {
        self.last_succeeded == Some(true)
    }

    fn controls(&self) -> Option<&Controls> {
        Some(&self.target()?.endpoint.settings.controls)
    }

    fn concurrency(&self) -> usize {
        let chosen = self.controls().and_then(|controls| controls.max_concurrency);
        let most = chosen.unwrap_or(Controls::DEFAULT_CONCURRENCY) as usize;
        if self.is_healthy() { most } else { most.min(CAUTIOUS_CONCURRENCY) }
    }

    fn capacity(&self) -> usize {
        match &self.pace {
            _ if self.is_dropping() => FULL_WINDOW,
            _ if !self.is_healthy() => CAUTIOUS_WINDOW,
            Some(pace) => (pace.per_second as usize).clamp(CAUTIOUS_WINDOW, FULL_WINDOW),
            None => FULL_WINDOW,
        }
    }
}
