//! `/metrics`: what has been counted, and what is looked up when asked.

use crate::clock;
use crate::dispatch::Dispatcher;
use crate::error::{Code, Error, Result};
use crate::metrics::{Labels, METRICS, add, labels};
use crate::service::Service;
use crate::service::access::AdminScope;
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use hookpost_core::time::Timestamp;
use hookpost_store::{Store, Vitals};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// With the readiness check beside it, this stays below Prometheus's usual timeout of 10 s.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
/// However often it is asked, counting the backlog gets one part in this many of the time.
const SHARE_FOR_COUNTING: u32 = 20;

pub struct Scraper {
    pub store: Store,
    pub dispatcher: Dispatcher,
    pub service: Arc<Service>,
    pub started_at: Timestamp,
    pub max_connections: usize,
    /// With the time until which they may be shown again.
    pub latest_vitals: Mutex<Option<(Vitals, Instant)>>,
}

impl Scraper {
    pub fn for_admins(self: Arc<Self>) -> Router {
        let service = self.service.clone();
        routes(get(async move |_: AdminScope| self.answer().await)).with_state(service)
    }

    /// For a listener of its own, which the network must protect.
    pub fn for_anyone(self: Arc<Self>) -> Router {
        routes(get(async move || self.answer().await))
            .fallback(async || Code::NoRoute.because("this listener serves only /metrics"))
    }

    async fn answer(&self) -> Result<impl IntoResponse + use<>> {
        let mut text = String::new();
        for registry in [&self.look_up().await, &METRICS.registry] {
            encode_registry(&mut text, registry).map_err(Error::internal)?;
        }
        let headers = [
            (CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"),
            (CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, in_classic_format(&text)))
    }

    /// What the database can't tell just now is left out, so that it isn't taken for zero.
    async fn look_up(&self) -> Registry {
        let (vitals, ready) = tokio::join!(
            tokio::time::timeout(DATABASE_TIMEOUT, self.vitals()),
            tokio::time::timeout(DATABASE_TIMEOUT, self.service.check_ready()),
        );
        let mut registry = Registry::default();
        let mut gauge = |name, help, series: &[(Labels, u64)]| {
            let family = add(&mut registry, (name, help), Family::<Labels, Gauge>::default());
            for (labels, value) in series {
                family.get_or_create(labels).set(*value as i64);
            }
        };
        let version = labels([("version", env!("CARGO_PKG_VERSION"))]);
        gauge("hookpost_build_info", "The version", &[(version, 1)]);
        let mut numbers = vec![
            ("hookpost_ready", "Whether /readyz passes", u64::from(matches!(ready, Ok(Ok(()))))),
            (
                "hookpost_shards",
                "Shards that it sends for",
                self.dispatcher.owned().borrow().len() as u64,
            ),
            (
                "hookpost_max_connections",
                "Most connections on one listener",
                self.max_connections as u64,
            ),
            ("process_start_time_seconds", "When it started", self.started_at.0 as u64 / 1000),
        ];
        numbers.extend(process_numbers().into_iter().flatten());
        if let Ok(Some(vitals)) = vitals {
            let now = clock::now();
            let age = |endpoints, due_at: Option<Timestamp>| {
                (labels([("endpoints", endpoints)]), due_at.map_or(0, |at| now.since(at).as_secs()))
            };
            gauge(
                "hookpost_oldest_due_age_seconds",
                "How long the oldest due delivery has been due",
                &[
                    age("healthy", vitals.first_due_to_healthy),
                    age("held", vitals.first_due_to_held),
                ],
            );
            numbers.extend([
                (
                    "hookpost_pending_deliveries",
                    "The backlog, due or not",
                    vitals.pending_deliveries,
                ),
                ("hookpost_open_circuits", "Circuits that are not closed", vitals.open_circuits),
                ("hookpost_database_size_bytes", "The database's size", vitals.database_bytes),
            ]);
        }
        for (name, help, value) in numbers {
            add(&mut registry, (name, help), Gauge::<i64>::default()).set(value as i64);
        }
        registry
    }

    async fn vitals(&self) -> Option<Vitals> {
        let mut latest = self.latest_vitals.lock().await;
        if latest.is_none_or(|(_, until)| Instant::now() >= until) {
            let began = Instant::now();
            let vitals = self.store.vitals(clock::now()).await;
            let vitals =
                vitals.inspect_err(|error| tracing::error!(%error, "can't count the backlog"));
            *latest = Some((vitals.ok()?, began + began.elapsed() * SHARE_FOR_COUNTING));
        }
        latest.map(|(vitals, _)| vitals)
    }
}

fn routes<S: Clone + Send + Sync + 'static>(handler: MethodRouter<S>) -> Router<S> {
    let wrong_method = async || Code::WrongMethod.because("this route takes only GET");
    Router::new().route("/metrics", handler.fallback(wrong_method))
}

/// On Linux.
fn process_numbers() -> Option<[(&'static str, &'static str, u64); 3]> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let resident_kib: u64 =
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    let open = std::fs::read_dir("/proc/self/fd").ok()?.count() as u64;
    Some([
        ("process_resident_memory_bytes", "Memory in use", resident_kib << 10),
        ("process_open_fds", "Open file descriptors", open),
        ("process_max_fds", "Most file descriptors", rlimit::Resource::NOFILE.get().ok()?.0),
    ])
}

/// The library writes OpenMetrics. The format that every scraper reads differs only in that a
/// counter is described by its full name.
fn in_classic_format(text: &str) -> String {
    let counters =
        text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    counters.fold(text.into(), |text, name| {
        text.replace(&format!(" {name} "), &format!(" {name}_total "))
    })
}
