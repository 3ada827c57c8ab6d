//! `/metrics`: what has been counted, and what is looked up when asked.

use crate::metrics::METRICS;
use crate::web::reply::{ApiError, Result};
use crate::web::state::AppState;
use axum::Router;
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use hookpost_core::time::Timestamp;
use hookpost_engine::metrics::{Labels, labels, register};
use hookpost_engine::{Causes, Health, clock};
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

/// With the readiness check beside it, this stays below Prometheus's usual timeout of 10 s.
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
/// However often it is asked, counting the backlog gets one part in this many of the time.
const SHARE_FOR_COUNTING: u32 = 20;

/// Serves `/metrics`.
pub struct Scraper {
    state: AppState,
    monitor: DatabaseMonitor,
    health: Health,
    started_at: Timestamp,
    max_connections: usize,
    /// With the time until which they may be shown again.
    latest_stats: Mutex<Option<(DatabaseStats, Instant)>>,
}

impl Scraper {
    /// `started_at` and `max_connections` are reported as they are.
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
            latest_stats: Mutex::default(),
        })
    }

    /// For the main listener, where it needs an admin's token.
    pub fn for_admins(self: Arc<Self>) -> Router {
        let service = self.state.clone();
        routes(get(async move |_: AdminScope| self.answer().await)).with_state(service)
    }

    /// For a listener of its own, which the network must protect.
    pub fn for_anyone(self: Arc<Self>) -> Router {
        routes(get(async move || self.answer().await))
            .fallback(async || ApiError(Code::NoRoute.error("this listener serves only /metrics")))
    }

    async fn answer(&self) -> Result<impl IntoResponse + use<>> {
        let mut text = String::new();
        let counted = [
            &METRICS.registry,
            hookpost_service::metrics::registry(),
            hookpost_engine::metrics::registry(),
        ];
        for registry in [&self.look_up().await].into_iter().chain(counted) {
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
        gauge("hookpost_build_info", "The version", &[(version, 1)]);
        let mut numbers = vec![
            ("hookpost_ready", "Whether /readyz passes", u64::from(matches!(ready, Ok(Ok(()))))),
            (
                "hookpost_shards",
                "Shards that it sends for",
                self.health.owned_shards().len() as u64,
            ),
            (
                "hookpost_max_connections",
                "Most connections on one listener",
                self.max_connections as u64,
            ),
            ("process_start_time_seconds", "When it started", self.started_at.0 as u64 / 1000),
        ];
        numbers.extend(process_numbers().into_iter().flatten());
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
            numbers.extend([
                (
                    "hookpost_pending_deliveries",
                    "The backlog, due or not",
                    stats.pending_deliveries,
                ),
                ("hookpost_open_circuits", "Circuits that are not closed", stats.open_circuits),
                ("hookpost_database_size_bytes", "The database's size", stats.database_bytes),
            ]);
        }
        for (name, help, value) in numbers {
            register(&mut registry, name, help, Gauge::<i64>::default()).set(value as i64);
        }
        registry
    }

    async fn stats(&self) -> Option<DatabaseStats> {
        let mut latest = self.latest_stats.lock().await;
        if latest.is_none_or(|(_, until)| Instant::now() >= until) {
            let began = Instant::now();
            let stats = self.monitor.stats(clock::now()).await;
            let stats = stats.inspect_err(
                |error| tracing::error!(error = %Causes(error), "can't count the backlog"),
            );
            *latest = Some((stats.ok()?, began + began.elapsed() * SHARE_FOR_COUNTING));
        }
        latest.map(|(stats, _)| stats)
    }
}

fn routes<S: Clone + Send + Sync + 'static>(handler: MethodRouter<S>) -> Router<S> {
    let wrong_method = async || ApiError(Code::WrongMethod.error("this route takes only GET"));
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
