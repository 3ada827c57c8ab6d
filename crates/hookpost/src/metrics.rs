//! What the server counts as it works. Every label has a fixed set of values, and every series
//! exists from the start, so counting takes no lookup and a first failure shows as an increase.

use hookpost_core::delivery::{DeliveryStatus, ErrorKind};
use hookpost_store::{Committed, Round, StoreError, Verdict};
use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use std::sync::LazyLock;
use std::time::Duration;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

const SECONDS: [f64; 15] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0];

const ROUTES: [&str; 3] = ["publish", "inbound", "other"];
const STATUSES: [&str; 4] = ["ok", "refused", "unavailable", "error"];
const FAILURES: [ErrorKind; 8] = [
    ErrorKind::Dns,
    ErrorKind::BlockedAddress,
    ErrorKind::Connect,
    ErrorKind::ConnectTimeout,
    ErrorKind::Tls,
    ErrorKind::ReadTimeout,
    ErrorKind::Protocol,
    ErrorKind::Status,
];
const ENDINGS: [DeliveryStatus; 3] =
    [DeliveryStatus::Succeeded, DeliveryStatus::Failed, DeliveryStatus::Dropped];

pub type Labels = Vec<(&'static str, String)>;

/// A kind of request, by its place in `ROUTES`.
#[derive(Clone, Copy)]
pub struct Route(usize);

impl Route {
    pub fn of(path: &str) -> Self {
        let prefixes = [crate::api::PUBLISH_PREFIX, "/in/"];
        Self(prefixes.iter().position(|prefix| path.starts_with(prefix)).unwrap_or(prefixes.len()))
    }
}

/// The bound that turned a request away.
#[derive(Clone, Copy)]
pub enum Bound {
    Connections,
    Bodies,
    Answers,
    Queue,
    Logins,
    Schemas,
}

const BOUNDS: [&str; 6] = ["connections", "bodies", "answers", "queue", "logins", "schemas"];

pub struct Metrics {
    pub registry: Registry,
    requests: [[Counter; STATUSES.len()]; ROUTES.len()],
    request_seconds: [Histogram; ROUTES.len()],
    overloads: [Counter; BOUNDS.len()],
    published: Counter,
    received: Counter,
    duplicates: Counter,
    succeeded_attempts: Counter,
    failed_attempts: [Counter; FAILURES.len()],
    attempt_seconds: Histogram,
    endings: [Counter; ENDINGS.len()],
    commit_seconds: Histogram,
    commit_failures: Counter,
    pub attempts_in_flight: Gauge,
    pub connections: Gauge,
    pub body_bytes: Gauge,
    pub pruned_events: Counter,
    pub retention_failures: Counter,
    pub schema_compilations: Counter,
    pub unchecked_events: Counter,
}

pub fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_lowercase())).into()
}

fn histogram() -> Histogram {
    Histogram::new(SECONDS)
}

pub fn add<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    (name, help): (&str, &str),
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    fn new() -> Self {
        let mut registry = Registry::with_prefix("hookpost");
        let mut counters = |name, help| {
            let family = add(&mut registry, (name, help), Family::<Labels, Counter>::default());
            move |labels: Labels| family.get_or_create_owned(&labels)
        };
        let request = counters("http_requests", "Requests answered");
        let overload = counters("overloads", "Requests turned away at a bound");
        let event = counters("events", "Events stored");
        let attempt = counters("attempts", "Attempts recorded");
        let ending = counters("deliveries_ended", "Deliveries that the sender has ended");
        let by_route = Family::<Labels, Histogram>::new_with_constructor(histogram);
        let by_route =
            add(&mut registry, ("http_request_duration_seconds", "Time to answer"), by_route);

        let [attempt_seconds, commit_seconds] = [
            ("attempt_duration_seconds", "Time from the start of an attempt to its result"),
            ("commit_duration_seconds", "Time to commit a round of events and results"),
        ]
        .map(|about| add(&mut registry, about, histogram()));
        let [duplicates, commit_failures, pruned_events, retention_failures] = [
            ("duplicate_events", "Events that were accepted before, and not stored again"),
            ("commit_failures", "Rounds that could not be committed"),
            ("pruned_events", "Events that retention has removed"),
            ("retention_failures", "Passes of retention that failed"),
        ]
        .map(|about| add(&mut registry, about, Counter::default()));
        let [schema_compilations, unchecked_events] = [
            ("schema_compilations", "Schemas of event types that were compiled or refused"),
            (
                "unchecked_events",
                "Publishes not checked because their stored schema is past a limit",
            ),
        ]
        .map(|about| add(&mut registry, about, Counter::default()));
        let [attempts_in_flight, connections, body_bytes] = [
            ("attempts_in_flight", "Attempts under way"),
            ("connections", "Open connections from clients"),
            ("body_memory_bytes", "Memory that large request bodies hold"),
        ]
        .map(|about| add(&mut registry, about, Gauge::default()));

        Self {
            registry,
            requests: ROUTES.map(|route| {
                STATUSES.map(|status| request(labels([("route", route), ("outcome", status)])))
            }),
            request_seconds: ROUTES
                .map(|route| by_route.get_or_create_owned(&labels([("route", route)]))),
            overloads: BOUNDS.map(|bound| overload(labels([("bound", bound)]))),
            published: event(labels([("origin", "publish")])),
            received: event(labels([("origin", "inbound")])),
            duplicates,
            succeeded_attempts: attempt(labels([("outcome", "success")])),
            failed_attempts: FAILURES.map(|kind| attempt(labels([("outcome", kind.as_str())]))),
            attempt_seconds,
            endings: ENDINGS.map(|status| ending(labels([("status", status.as_str())]))),
            commit_seconds,
            commit_failures,
            attempts_in_flight,
            connections,
            body_bytes,
            pruned_events,
            retention_failures,
            schema_compilations,
            unchecked_events,
        }
    }

    pub fn answered(&self, Route(route): Route, status: StatusCode, took: Duration) {
        let outcome = match status.as_u16() {
            ..400 => 0,
            400..500 => 1,
            503 => 2,
            _ => 3,
        };
        self.requests[route][outcome].inc();
        self.request_seconds[route].observe(took.as_secs_f64());
    }

    pub fn overloaded(&self, bound: Bound) {
        self.overloads[bound as usize].inc();
    }

    /// Events and attempts count once they are on disk, so the numbers agree with the log.
    pub fn committed(&self, round: &Round, result: &Result<Committed, StoreError>, took: Duration) {
        let Ok(committed) = result else {
            self.commit_failures.inc();
            return;
        };
        self.commit_seconds.observe(took.as_secs_f64());
        for (events, answer) in round.publishes.iter().zip(&committed.answers) {
            for (event, accepted) in events.iter().zip(answer.iter().flatten()) {
                match accepted.verdict {
                    Verdict::SameEvent | Verdict::SameMessage => self.duplicates.inc(),
                    _ if event.arrival.is_some() => self.received.inc(),
                    _ => self.published.inc(),
                };
            }
        }
        for settlement in &round.settlements {
            count(&ENDINGS, &self.endings, settlement.next.status());
            let Some(attempt) = &settlement.attempt else { continue };
            self.attempt_seconds.observe(f64::from(attempt.duration_ms) / 1000.0);
            match &attempt.error {
                Some(error) => count(&FAILURES, &self.failed_attempts, error.kind),
                None => drop(self.succeeded_attempts.inc()),
            }
        }
    }
}

fn count<T: PartialEq>(kinds: &[T], counters: &[Counter], kind: T) {
    if let Some(place) = kinds.iter().position(|known| *known == kind) {
        counters[place].inc();
    }
}

/// Counts in a gauge for as long as it lives.
pub struct Counted(&'static Gauge);

impl Counted {
    pub fn among(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}
