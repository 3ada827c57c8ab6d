//! The scenarios that can be measured, and the workload of each.

use clap::ValueEnum;
use std::time::Duration;

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// One event a request, to one endpoint
    Single,
    /// 100 events a request
    Batches,
    /// The receiver speaks TLS
    Tls,
    /// The receiver takes 100 ms, and allows 1,000 requests at once
    Slow,
    /// Each event goes to 50 endpoints
    FanOut,
    /// Events are spread over 1,000 apps
    ManyApps,
    /// Signed events come in through a source
    Inbound,
    /// 2,000 events a second, for the latency of a server that keeps up
    Paced,
}

// The flags that scale every scenario.
#[derive(clap::Args)]
pub struct LoadArguments {
    /// Deliveries in a run. The slow and paced scenarios take fewer
    #[arg(long, value_name = "COUNT", default_value = "100000", value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    events: u32,

    /// Connections that publish at once
    #[arg(long, value_name = "COUNT", default_value = "64", value_parser = clap::value_parser!(u16).range(1..=1000))]
    connections: u16,

    /// Bytes of data in each event
    #[arg(long, value_name = "BYTES", default_value = "1024", value_parser = clap::value_parser!(u32).range(..=100_000))]
    size: u32,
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
    pub is_inbound: bool,
    /// Between one event and the next. Without it, they go as fast as they are accepted.
    pub pace: Option<Duration>,
}

impl Scenario {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no scenario is hidden").get_name().into()
    }

    pub fn workload(self, arguments: &LoadArguments) -> Workload {
        let events = arguments.events as usize;
        let plain = Workload {
            events,
            size: arguments.size as usize,
            connections: arguments.connections.into(),
            apps: 1,
            endpoints_per_app: 1,
            events_per_request: 1,
            max_concurrency: None,
            receiver_delay: Duration::ZERO,
            is_tls: false,
            is_inbound: false,
            pace: None,
        };
        match self {
            Self::Single => plain,
            Self::Batches => Workload {
                events_per_request: 100,
                connections: plain.connections.div_ceil(8),
                ..plain
            },
            Self::Tls => Workload { is_tls: true, ..plain },
            Self::Slow => Workload {
                events: events.div_ceil(2),
                receiver_delay: Duration::from_millis(100),
                max_concurrency: Some(1000),
                ..plain
            },
            Self::FanOut => {
                Workload { events: events.div_ceil(50), endpoints_per_app: 50, ..plain }
            }
            Self::ManyApps => Workload { apps: events.min(1000), ..plain },
            Self::Inbound => Workload { is_inbound: true, ..plain },
            Self::Paced => Workload {
                events: events.div_ceil(5),
                pace: Some(Duration::from_micros(500)),
                ..plain
            },
        }
    }
}
