//! The engine's metrics, and helpers for those of the crates above it.
//!
//! Every label has a fixed set of values, and every series exists from the start. So counting needs
//! no lookup, and a first failure shows as an increase.

use hookpost_core::delivery::{DeliveryStatus, ErrorKind};
use hookpost_store::{CommittedBatch, PublishStatus, StoreError, WriteBatch};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use std::sync::LazyLock;
use std::time::Duration;

pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const SECONDS: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0];

const FAILURES: [ErrorKind; 12] = [
    ErrorKind::Dns,
    ErrorKind::BlockedAddress,
    ErrorKind::Connect,
    ErrorKind::ConnectTimeout,
    ErrorKind::Tls,
    ErrorKind::ReadTimeout,
    ErrorKind::Protocol,
    ErrorKind::Status,
    ErrorKind::Transformation,
    ErrorKind::Auth,
    ErrorKind::Nack,
    ErrorKind::LeaseExpired,
];
const FINAL_STATUSES: [DeliveryStatus; 3] =
    [DeliveryStatus::Succeeded, DeliveryStatus::Failed, DeliveryStatus::Dropped];

/// The names and values of one series' labels.
pub type Labels = Vec<(&'static str, String)>;

/// Builds labels, with their values in lower case.
pub fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_lowercase())).into()
}

/// A histogram of durations from 0.5 ms to 25 s.
pub fn histogram() -> Histogram {
    Histogram::new(SECONDS)
}

/// Registers a metric, and returns a handle to it.
pub fn register<M: Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// Registers a family of counters, and returns a function that creates one of its series.
pub fn counters(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> impl Fn(Labels) -> Counter + use<> {
    let family = register(registry, name, help, Family::<Labels, Counter>::default());
    move |labels| family.get_or_create_owned(&labels)
}

/// The engine's metrics, for a scrape.
pub fn registry() -> &'static Registry {
    &METRICS.registry
}

/// Counts deliveries that were dropped with no result from a scheduler or a consumer.
pub fn count_dropped(count: usize) {
    let [.., dropped] = &METRICS.ended_deliveries;
    dropped.inc_by(count as u64);
}

/// Adds one to a gauge until it is dropped.
pub struct GaugeGuard(&'static Gauge);

impl GaugeGuard {
    /// Increments the gauge.
    pub fn new(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(crate) struct Metrics {
    registry: Registry,
    published: Counter,
    received: Counter,
    duplicates: Counter,
    succeeded_attempts: Counter,
    failed_attempts: [Counter; FAILURES.len()],
    attempt_seconds: Histogram,
    ended_deliveries: [Counter; FINAL_STATUSES.len()],
    commit_seconds: Histogram,
    commit_failures: Counter,
    pub attempts_in_flight: Gauge,
    pub pruned_events: Counter,
    pub retention_failures: Counter,
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("hookpost");
        let event = counters(&mut registry, "events", "Events stored");
        let attempt = counters(&mut registry, "attempts", "Attempts recorded");
        let ended = counters(&mut registry, "deliveries_ended", "Deliveries that have ended");
        let [attempt_seconds, commit_seconds] = [
            ("attempt_duration_seconds", "Time from the start of an attempt to its result"),
            ("commit_duration_seconds", "Time to commit a batch of events and results"),
        ]
        .map(|(name, help)| register(&mut registry, name, help, histogram()));
        let [duplicates, commit_failures, pruned_events, retention_failures] = [
            ("duplicate_events", "Events that were accepted before, and not stored again"),
            ("commit_failures", "Batches that could not be committed"),
            ("pruned_events", "Events that retention has removed"),
            ("retention_failures", "Passes of retention that failed"),
        ]
        .map(|(name, help)| register(&mut registry, name, help, Counter::default()));
        let attempts_in_flight =
            register(&mut registry, "attempts_in_flight", "Attempts in progress", Gauge::default());
        Self {
            registry,
            published: event(labels([("origin", "publish")])),
            received: event(labels([("origin", "inbound")])),
            duplicates,
            succeeded_attempts: attempt(labels([("outcome", "success")])),
            failed_attempts: FAILURES.map(|kind| attempt(labels([("outcome", kind.as_str())]))),
            attempt_seconds,
            ended_deliveries: FINAL_STATUSES
                .map(|status| ended(labels([("status", status.as_str())]))),
            commit_seconds,
            commit_failures,
            attempts_in_flight,
            pruned_events,
            retention_failures,
        }
    }

    /// Events and attempts count once they are on disk, so the numbers agree with the log.
    pub fn count_commit(
        &self,
        batch: &WriteBatch,
        result: &Result<CommittedBatch, StoreError>,
        took: Duration,
    ) {
        let Ok(committed) = result else {
            self.commit_failures.inc();
            return;
        };
        self.commit_seconds.observe(took.as_secs_f64());
        count_dropped(committed.dropped_count);
        for (events, answer) in batch.publishes.iter().zip(&committed.publish_results) {
            for (event, accepted) in events.iter().zip(answer.iter().flatten()) {
                match accepted.status {
                    PublishStatus::DuplicateEvent | PublishStatus::DuplicateMessage => {
                        self.duplicates.inc()
                    }
                    _ if event.origin.is_some() => self.received.inc(),
                    _ => self.published.inc(),
                };
            }
        }
        for result in &batch.results {
            count(&FINAL_STATUSES, &self.ended_deliveries, result.next.status());
            let Some(attempt) = &result.attempt else { continue };
            self.attempt_seconds.observe(f64::from(attempt.duration_ms) / 1000.0);
            match &attempt.error {
                Some(error) => count(&FAILURES, &self.failed_attempts, error.kind),
                None => drop(self.succeeded_attempts.inc()),
            }
        }
    }
}

fn count<T: PartialEq>(kinds: &[T], counters: &[Counter], kind: T) {
    if let Some(index) = kinds.iter().position(|known| *known == kind) {
        counters[index].inc();
    }
}
