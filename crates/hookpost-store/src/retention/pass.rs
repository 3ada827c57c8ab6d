//! What counts as expired, and how far one pass through the log has come.

use hookpost_core::ids::EventKey;
use hookpost_core::retention::{RetentionPeriod, RetentionPolicy};
use hookpost_core::time::Timestamp;
use std::time::Duration;

/// Sources recognize duplicates for at least this long, because senders retry for days, and people
/// resend by hand for even longer.
const MIN_DEDUP_RETENTION: Duration = Duration::from_hours(30 * 24);
/// On SQLite a step delays commits, so it removes only as many events as it needs to keep up with
/// them.
const MIN_EVENTS_PER_STEP: usize = 256;
const MAX_EVENTS_PER_STEP: usize = 1024;
/// A row from further in the future was written by a wrong clock, so it doesn't show that the rows
/// after it are recent.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(60);

const DEFAULT_AUDIT_RETENTION: Duration = Duration::from_hours(365 * 24);

/// The events that a pass is for. Each retention period in use has a pass of its own, which walks
/// the whole log and skips the other events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sweep {
    /// Removes the events that have this retention, or the server's if there is none.
    Events(Option<RetentionPeriod>),
    /// Erases the content of delivered events that have this retention for bodies.
    Bodies(RetentionPeriod),
}

impl Sweep {
    /// The pass for the server's own retention.
    pub const DEFAULT: Self = Self::Events(None);

    /// Returns whether it is for the events of an app with this policy.
    pub(super) fn is_for(self, policy: RetentionPolicy) -> bool {
        match self {
            Self::Events(period) => policy.events == period,
            Self::Bodies(period) => policy.bodies == Some(period),
        }
    }
}

/// The times before which data has expired.
#[derive(Debug, Clone, Copy)]
pub struct RetentionCutoffs {
    pub(super) now: Timestamp,
    pub(super) log: Timestamp,
    /// For what sources remember in order to recognize duplicates and stale events.
    pub(super) inbound: Timestamp,
    pub(super) audit: Timestamp,
}

impl RetentionCutoffs {
    /// Computes the cutoffs for a clock that has never jumped.
    pub fn new(now: Timestamp, retention: Duration) -> Self {
        Self::with_clock(now, retention, DEFAULT_AUDIT_RETENTION, |age| now - age)
    }

    /// Computes the cutoffs for a clock that may have jumped. `ago` returns the stored time before
    /// which everything is certain to have a given age.
    pub fn with_clock(
        now: Timestamp,
        retention: Duration,
        audit_retention: Duration,
        ago: impl Fn(Duration) -> Timestamp,
    ) -> Self {
        Self {
            now,
            log: ago(retention),
            inbound: ago(retention.max(MIN_DEDUP_RETENTION)),
            audit: ago(audit_retention),
        }
    }
}

/// The progress of one pass through the log, from its oldest row up to the recent ones.
#[derive(Debug)]
pub struct RetentionPass {
    pub(super) sweep: Sweep,
    pub(super) cutoffs: RetentionCutoffs,
    /// None of the sweep's events up to this one had to be kept.
    last_settled: EventKey,
    /// Whether this pass started there, and has had to keep no event so far.
    is_settling: bool,
    /// Every old event up to this one has been removed, or must be kept.
    pub(super) last_event: EventKey,
    /// The same for the de-duplication keys.
    pub(super) last_dedup_event: EventKey,
    pub(super) has_more_dedup_keys: bool,
    /// The log's newest key at the previous step.
    newest_event: Option<EventKey>,
    pub(super) events_per_step: usize,
    /// The number of events removed so far.
    pub removed_events: u64,
    /// The time spent on steps that found only events which must be kept.
    pub unproductive_time: Duration,
}

impl RetentionPass {
    /// Starts a pass at the oldest event.
    pub fn new(sweep: Sweep, cutoffs: RetentionCutoffs) -> Self {
        Self {
            sweep,
            last_settled: EventKey(0),
            is_settling: true,
            cutoffs,
            last_event: EventKey(0),
            last_dedup_event: EventKey(0),
            has_more_dedup_keys: true,
            newest_event: None,
            events_per_step: MIN_EVENTS_PER_STEP,
            removed_events: 0,
            unproductive_time: Duration::ZERO,
        }
    }

    /// Starts a pass where this one has ended. It leaves out the old events that had to be kept,
    /// and on PostgreSQL the index entries of deleted rows, which stay until the next vacuum.
    pub fn resume(&self, cutoffs: RetentionCutoffs) -> Self {
        let Self { sweep, last_event, last_dedup_event, last_settled, .. } = *self;
        Self {
            last_event,
            last_dedup_event,
            last_settled,
            is_settling: false,
            ..Self::new(sweep, cutoffs)
        }
    }

    /// Starts a pass at the first event that had to be kept. It saves walking through the events of
    /// other sweeps, and is right as long as no retention has changed.
    pub fn revisit(&self, cutoffs: RetentionCutoffs) -> Self {
        let Self { sweep, last_settled, .. } = *self;
        Self { last_event: last_settled, last_settled, ..Self::new(sweep, cutoffs) }
    }

    /// Moves past the events up to `last`. `first_kept` is the first of its own that had to be kept.
    pub(super) fn advance(&mut self, last: EventKey, first_kept: Option<EventKey>) {
        self.last_event = last;
        if self.is_settling {
            self.last_settled = first_kept.map_or(last, |kept| EventKey(kept.0 - 1));
            self.is_settling = first_kept.is_none();
        }
    }

    /// Returns whether a row is so recent that the pass can stop at it.
    pub(super) fn is_recent(&self, created_at: Timestamp, cutoff: Timestamp) -> bool {
        (cutoff..=self.cutoffs.now + CLOCK_TOLERANCE).contains(&created_at)
    }

    /// Sizes the next step by the number of keys used since the previous one. Each event and each
    /// delivery uses a key, so a step removes about twice as many events as have arrived.
    pub(super) fn adapt_step(&mut self, newest: EventKey) {
        let used = self.newest_event.replace(newest).map_or(0, |before| newest.0 - before.0);
        self.events_per_step =
            (used.max(0) as usize).clamp(MIN_EVENTS_PER_STEP, MAX_EVENTS_PER_STEP);
    }
}
