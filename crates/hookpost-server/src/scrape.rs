//! Serves `/metrics`, with the counters of each crate and the gauges that are read at each scrape.

use crate::metrics::METRICS;
use crate::web::reply::{ApiError, Result};
use crate::web::state::AppState;
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use hookpost_core::Causes;
use hookpost_core::time::Timestamp;
use hookpost_engine::metrics::{Labels, labels, register};
use hookpost_engine::{Health, clock};
use hookpost_service::access::AdminScope;
use hookpost_service::error::{Code, Error};
use hookpost_store::{DatabaseMonitor, DatabaseStats};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// The statistics and the readiness check run concurrently, so a scrape stays within Prometheus's
/// default timeout of 10 s.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
/// The statistics are cached for this many times as long as they took to read. However often they
/// are scraped, reading them then takes at most 5% of the time.
const STATS_CACHE_FACTOR: u32 = 20;

/// Serves `/metrics`.
pub struct Scraper {
    state: AppState,
    monitor: DatabaseMonitor,
    health: Health,
    started_at: Timestamp,
    max_connections: usize,
    /// The cached statistics, and the time at which they expire.
    cached_stats: Mutex<Option<(DatabaseStats, Instant)>>,
}

impl Scraper {
    /// Creates a scraper. `started_at` and `max_connections` are only reported as metrics.
    pub fn new(
        state: AppState,
        monitor: DatabaseMonitor,
        health: Health,
        started_at: Timestamp,
        max_connections: usize,
    ) -> Arc<Self> {
        Arc::new(Self {
            state,
            monitor,
            health,
            started_at,
            max_connections,
            cached_stats: Mutex::default(),
        })
    }

    /// Returns the route for the main listener, where it requires an admin's token.
    pub fn for_admins(self: Arc<Self>) -> Router {
        let state = self.state.clone();
        routes(get(async move |_: AdminScope| self.scrape().await)).with_state(state)
    }

    /// Returns the route for a dedicated metrics listener. It requires no token, so access to that
    /// listener must be restricted by the network.
    pub fn for_anyone(self: Arc<Self>) -> Router {
        routes(get(async move || self.scrape().await))
            .fallback(async || ApiError(Code::NoRoute.error("this listener serves only /metrics")))
    }

    async fn scrape(&self) -> Result<impl IntoResponse + use<>> {
        let mut text = String::new();
        let registries = [
            &METRICS.registry,
            hookpost_service::metrics::registry(),
            hookpost_engine::metrics::registry(),
        ];
        for registry in [&self.read_gauges().await].into_iter().chain(registries) {
            encode_registry(&mut text, registry).map_err(Error::internal)?;
        }
        let headers = [
            (CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8"),
            (CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, to_prometheus_format(&text)))
    }

    /// Reads the gauges. If the database does not respond, its gauges are left out, so that they
    /// are not mistaken for zero.
    async fn read_gauges(&self) -> Registry {
        let (stats, ready) = tokio::join!(
            tokio::time::timeout(DATABASE_TIMEOUT, self.stats()),
            tokio::time::timeout(DATABASE_TIMEOUT, self.state.nodes.check_ready()),
        );
        let mut registry = Registry::default();
        let mut gauge = |name, help, series: &[(Labels, u64)]| {
            let family = register(&mut registry, name, help, Family::<Labels, Gauge>::default());
            for (labels, value) in series {
                family.get_or_create(labels).set(*value as i64);
            }
        };
        let version = labels([("version", env!("CARGO_PKG_VERSION"))]);
        gauge("hookpost_build_info", "The version of Hookpost", &[(version, 1)]);
        let mut gauges = vec![
            ("hookpost_ready", "Whether /readyz passes", u64::from(matches!(ready, Ok(Ok(()))))),
            (
                "hookpost_shards",
                "Shards that this node owns",
                self.health.owned_shards().len() as u64,
            ),
            (
                "hookpost_max_connections",
                "Maximum number of connections on one listener",
                self.max_connections as u64,
            ),
            (
                "process_start_time_seconds",
                "Start time of the process, in seconds since the Unix epoch",
                self.started_at.0 as u64 / 1000,
            ),
        ];
        gauges.extend(process_gauges().into_iter().flatten());
        if let Ok(Some(stats)) = stats {
            let now = clock::now();
            let age = |endpoints, due_at: Option<Timestamp>| {
                (labels([("endpoints", endpoints)]), due_at.map_or(0, |at| now.since(at).as_secs()))
            };
            gauge(
                "hookpost_oldest_due_age_seconds",
                "How long the oldest due delivery has been due",
                &[
                    age("healthy", stats.earliest_due_healthy),
                    age("held", stats.earliest_due_delayed),
                ],
            );
            gauges.extend([
                (
                    "hookpost_pending_deliveries",
                    "Pending deliveries, whether or not they are due",
                    stats.pending_deliveries,
                ),
                ("hookpost_open_circuits", "Circuits that are not closed", stats.open_circuits),
                ("hookpost_database_size_bytes", "The database's size", stats.database_bytes),
            ]);
        }
        for (name, help, value) in gauges {
            register(&mut registry, name, help, Gauge::<i64>::default()).set(value as i64);
        }
        registry
    }

    async fn stats(&self) -> Option<DatabaseStats> {
        let mut cached = self.cached_stats.lock().await;
        if cached.is_none_or(|(_, until)| Instant::now() >= until) {
            let started = Instant::now();
            let stats = self.monitor.stats(clock::now()).await;
            let stats = stats.inspect_err(
                |error| tracing::error!(error = %Causes(error), "can't count the backlog"),
            );
            *cached = Some((stats.ok()?, started + started.elapsed() * STATS_CACHE_FACTOR));
        }
        cached.map(|(stats, _)| stats)
    }
}

fn routes<S: Clone + Send + Sync + 'static>(handler: MethodRouter<S>) -> Router<S> {
    let wrong_method = async || ApiError(Code::WrongMethod.error("this route supports only GET"));
    Router::new().route("/metrics", handler.fallback(wrong_method))
}

/// Returns the name, description and value of each process metric, or `None` on a system that has
/// no `/proc`.
fn process_gauges() -> Option<[(&'static str, &'static str, u64); 3]> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let resident_kib: u64 =
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    let open = std::fs::read_dir("/proc/self/fd").ok()?.count() as u64;
    Some([
        ("process_resident_memory_bytes", "Resident memory of the process", resident_kib << 10),
        ("process_open_fds", "Open file descriptors", open),
        (
            "process_max_fds",
            "Maximum number of open file descriptors",
            rlimit::Resource::NOFILE.get().ok()?.0,
        ),
    ])
}

/// Converts the library's OpenMetrics output to the Prometheus text format, which every scraper can
/// read. The only difference is that a counter's `HELP` and `TYPE` lines include `_total`.
fn to_prometheus_format(text: &str) -> String {
    let counters =
        text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter"));
    counters.fold(text.into(), |text, name| {
        text.replace(&format!(" {name} "), &format!(" {name}_total "))
    })
}
