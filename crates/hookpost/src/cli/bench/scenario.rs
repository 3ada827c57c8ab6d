use super::Arguments;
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

pub struct Shape {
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

    pub fn shape(self, arguments: &Arguments) -> Shape {
        let events = arguments.events as usize;
        let plain = Shape {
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
            Self::Batches => Shape {
                events_per_request: 100,
                connections: plain.connections.div_ceil(8),
                ..plain
            },
            Self::Tls => Shape { is_tls: true, ..plain },
            Self::Slow => Shape {
                events: events.div_ceil(2),
                receiver_delay: Duration::from_millis(100),
                max_concurrency: Some(1000),
                ..plain
            },
            Self::FanOut => Shape { events: events.div_ceil(50), endpoints_per_app: 50, ..plain },
            Self::ManyApps => Shape { apps: events.min(1000), ..plain },
            Self::Inbound => Shape { is_inbound: true, ..plain },
            Self::Paced => Shape {
                events: events.div_ceil(5),
                pace: Some(Duration::from_micros(500)),
                ..plain
            },
        }
    }
}
