//! The scenarios that can be measured, and the workload of each.

use clap::ValueEnum;
use std::time::Duration;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// One event per request, to one endpoint
    Single,
    /// 100 events per request
    Batches,
    /// The receiver uses HTTPS
    Tls,
    /// The receiver takes 100 ms to respond, and allows 1,000 concurrent requests
    Slow,
    /// Each event goes to 50 endpoints
    FanOut,
    /// Events are spread over 1,000 apps
    ManyApps,
    /// Signed events arrive through a source
    Inbound,
    /// The same, in an HMAC scheme that is described by settings and pointers
    InboundHmac,
    /// One message per request through Svix's API, each with an idempotency key
    Svix,
    /// 2,000 events per second, to measure latency when the server is not overloaded
    Paced,
    /// One event per request, with PostgreSQL 2 ms away
    #[value(name = "database-2ms")]
    Database2Ms,
    /// One event per request, with PostgreSQL 20 ms away
    #[value(name = "database-20ms")]
    Database20Ms,
    /// One endpoint gets its events in order, with PostgreSQL 2 ms away
    #[value(name = "ordered-2ms")]
    Ordered2Ms,
    /// A relay empties an outbox that already has all the events
    OutboxBacklog,
    /// 500 transactions per second each insert one row in an outbox, to measure latency
    OutboxPaced,
}

// The flags that scale every scenario.
#[derive(clap::Args)]
pub struct LoadArguments {
    /// The number of deliveries in each run. The slower scenarios use fewer
    #[arg(long, value_name = "COUNT", default_value = "100000", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    events: u32,

    /// The number of connections that publish concurrently
    #[arg(long, value_name = "COUNT", default_value = "64", value_parser = clap::value_parser!(u16).range(1..=1000))]
    connections: u16,

    /// The size of each event's data, in bytes
    #[arg(long, value_name = "BYTES", default_value = "1024", value_parser = clap::value_parser!(u32).range(..=100_000))]
    size: u32,
}

/// How events reach the server.
#[derive(Clone, Copy, PartialEq)]
pub enum Entrance {
    Api,
    SvixApi,
    NamedSource,
    DescribedSource,
    /// Without a pace, the relay starts only once all the rows are there.
    Outbox,
}

/// What one run sends, and how its receiver behaves.
pub struct Workload {
    pub events: usize,
    pub size: usize,
    pub connections: usize,
    pub apps: usize,
    pub endpoints_per_app: usize,
    pub events_per_request: usize,
    pub max_concurrency: Option<u32>,
    pub receiver_delay: Duration,
    pub is_tls: bool,
    pub entrance: Entrance,
    /// Whether the endpoint is ordered, and the run checks the order. It needs a single connection.
    pub is_ordered: bool,
    /// The time between events. If it is `None`, they are sent as fast as they are accepted.
    pub pace: Option<Duration>,
}

impl Scenario {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no scenario is hidden").get_name().into()
    }

    pub fn needs_postgres(self) -> bool {
        matches!(self, Self::OutboxBacklog | Self::OutboxPaced) || !self.database_delay().is_zero()
    }

    /// Returns the time that is added to each round trip to PostgreSQL.
    pub fn database_delay(self) -> Duration {
        match self {
            Self::Database2Ms | Self::Ordered2Ms => Duration::from_millis(2),
            Self::Database20Ms => Duration::from_millis(20),
            _ => Duration::ZERO,
        }
    }

    pub fn workload(self, arguments: &LoadArguments) -> Workload {
        let events = arguments.events as usize;
        let base = Workload {
            events,
            size: arguments.size as usize,
            connections: arguments.connections.into(),
            apps: 1,
            endpoints_per_app: 1,
            events_per_request: 1,
            max_concurrency: None,
            receiver_delay: Duration::ZERO,
            is_tls: false,
            entrance: Entrance::Api,
            is_ordered: false,
            pace: None,
        };
        match self {
            Self::Single => base,
            Self::Batches => Workload {
                events_per_request: 100,
                connections: base.connections.div_ceil(8),
                ..base
            },
            Self::Tls => Workload { is_tls: true, ..base },
            Self::Slow => Workload {
                events: events.div_ceil(2),
                receiver_delay: Duration::from_millis(100),
                max_concurrency: Some(1000),
                ..base
            },
            Self::FanOut => Workload { events: events.div_ceil(50), endpoints_per_app: 50, ..base },
            Self::ManyApps => Workload { apps: events.min(1000), ..base },
            Self::Inbound => Workload { entrance: Entrance::NamedSource, ..base },
            Self::InboundHmac => Workload { entrance: Entrance::DescribedSource, ..base },
            Self::Svix => Workload { entrance: Entrance::SvixApi, ..base },
            Self::OutboxBacklog => Workload {
                entrance: Entrance::Outbox,
                events_per_request: 1000,
                connections: 1,
                ..base
            },
            Self::OutboxPaced => Workload {
                entrance: Entrance::Outbox,
                events: events.div_ceil(20),
                connections: base.connections.div_ceil(8),
                pace: Some(Duration::from_millis(2)),
                ..base
            },
            Self::Paced => Workload {
                events: events.div_ceil(5),
                pace: Some(Duration::from_micros(500)),
                ..base
            },
            Self::Database2Ms => Workload { events: events.div_ceil(4), ..base },
            Self::Database20Ms => Workload { events: events.div_ceil(20), ..base },
            Self::Ordered2Ms => Workload {
                events: events.div_ceil(100).max(events.min(30)),
                events_per_request: 10,
                connections: 1,
                is_ordered: true,
                ..base
            },
        }
    }
}
