//! Publishes events to a server on this machine, and then sends it as many signed inbound ones.

mod wire;

use anyhow::{Context, ensure};
use bytes::Bytes;
use clap::Parser;
use hookpost_verify::{Keyring, Scheme};
use http::Request;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use wire::Connection;

const CONSOLE: &str = "/api/open/console/v1";
const EVENT_TYPE: &str = "bench.event";
const NUMBER_MARK: &str = r#""number":"#;
const PATIENCE: Duration = Duration::from_secs(30);

/// Measure how fast a `hookpost serve --dev` on this machine accepts and forwards events.
#[derive(Parser)]
struct Arguments {
    /// The server's port on 127.0.0.1
    #[arg(long, default_value_t = 8070)]
    port: u16,
    /// A developer's token for the tenant `default`
    #[arg(long, env = "HOOKPOST_TOKEN", hide_env_values = true)]
    token: String,
    /// Events in each run
    #[arg(long, default_value_t = 100_000)]
    events: usize,
    /// Pairs of runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    #[arg(long, default_value_t = 64)]
    connections: usize,
    /// Bytes of data in each event
    #[arg(long, default_value_t = 1024)]
    size: usize,
    /// Give inbound events random ids, as GitHub does, and not ids that sort by time
    #[arg(long)]
    random_ids: bool,
}

#[derive(Clone, Copy)]
enum Way {
    Publish,
    Inbound,
}

struct Bench {
    arguments: Arguments,
    app: String,
    source_path: String,
    keyring: Keyring,
    filler: String,
}

impl Arguments {
    fn authorized(&self, method: &str, path: &str) -> http::request::Builder {
        let head =
            Request::builder().method(method).uri(path).header("x-open-tenant-id", "default");
        head.header("authorization", format!("Bearer {}", self.token.trim()))
    }

    async fn console(&self, method: &str, path: &str, body: Value) -> anyhow::Result<Value> {
        let head = self.authorized(method, &format!("{CONSOLE}{path}"));
        let answer = Connection::to(self.port).await?.send(head, body.to_string()).await?;
        Ok(serde_json::from_slice(&answer).unwrap_or_default())
    }
}

impl Bench {
    /// An app with one subscription and one source, both of the `open` kind.
    async fn set_up(arguments: Arguments, receiver: &str) -> anyhow::Result<Self> {
        let app = format!("bench-{:08x}", rand::random::<u32>());
        let secret = Scheme::Open.secret_from(&rand::random());
        arguments.console("POST", "/apps", json!({"appId": app})).await?;
        arguments
            .console(
                "PUT",
                &format!("/apps/{app}/subscriptions/{EVENT_TYPE}"),
                json!({"callbackUrl": receiver}),
            )
            .await?;
        let source = json!({"scheme": "open", "secrets": [{"secret": secret}]});
        let source = arguments.console("POST", &format!("/apps/{app}/sources"), source).await?;
        Ok(Self {
            source_path: source["path"].as_str().context("the source has no path")?.into(),
            keyring: Keyring::new(Scheme::Open, [secret])?,
            filler: (0..arguments.size).map(|_| rand::random_range('a'..='z')).collect(),
            arguments,
            app,
        })
    }

    async fn send_share(self: Arc<Self>, way: Way, run: u8, first: usize) -> anyhow::Result<()> {
        let Arguments { port, events, connections, random_ids, .. } = self.arguments;
        let mut connection = Connection::to(port).await?;
        for number in (first..events).step_by(connections) {
            let body = format!(
                r#"{{"eventType":"{EVENT_TYPE}","data":{{{NUMBER_MARK}{number},"text":"{}"}}}}"#,
                self.filler
            );
            let head = match way {
                Way::Publish => self
                    .arguments
                    .authorized("POST", &format!("/api/open/v1/apps/{}/events", self.app)),
                Way::Inbound => {
                    let id = if random_ids {
                        rand::random()
                    } else {
                        u128::from(run) << 64 | number as u128
                    };
                    let signed = self.keyring.signed_headers(
                        &format!("{id:032x}"),
                        Some(EVENT_TYPE),
                        body.as_bytes(),
                        SystemTime::now(),
                    );
                    signed
                        .into_iter()
                        .fold(Request::post(&self.source_path), |head, (name, value)| {
                            head.header(name, value)
                        })
                }
            };
            connection.send(head, body).await?;
        }
        Ok(())
    }

    /// Events a second, from the first request to the last arrival.
    async fn rate(
        self: &Arc<Self>,
        way: Way,
        run: u8,
        bodies: &mut mpsc::UnboundedReceiver<Bytes>,
    ) -> anyhow::Result<f64> {
        let (start, events) = (Instant::now(), self.arguments.events);
        let senders = JoinSet::from_iter(
            (0..self.arguments.connections).map(|first| self.clone().send_share(way, run, first)),
        );
        let sending =
            async { senders.join_all().await.into_iter().collect::<anyhow::Result<()>>() };
        let counting = async {
            let mut arrived = vec![false; events];
            for count in 0..events {
                let body = tokio::time::timeout(PATIENCE, bodies.recv()).await.ok().flatten();
                let body =
                    body.with_context(|| format!("only {count} of {events} events arrived"))?;
                let seen = number_in(&body)
                    .and_then(|number| arrived.get_mut(number))
                    .context("a stranger's event arrived")?;
                ensure!(!std::mem::replace(seen, true), "an event arrived twice");
            }
            Ok(())
        };
        tokio::try_join!(sending, counting)?;
        Ok(events as f64 / start.elapsed().as_secs_f64())
    }
}

fn number_in(body: &[u8]) -> Option<usize> {
    str::from_utf8(body).ok()?.split_once(NUMBER_MARK)?.1.split_once(',')?.0.parse().ok()
}

/// On one thread, to leave the server as much of the machine as it can.
#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (arrivals, mut bodies) = mpsc::unbounded_channel();
    let bench = Arc::new(Bench::set_up(Arguments::parse(), &wire::receive(arrivals).await?).await?);
    let mut shares = Vec::new();
    for run in 0..bench.arguments.runs {
        let published = bench.rate(Way::Publish, run, &mut bodies).await?;
        let inbound = bench.rate(Way::Inbound, run, &mut bodies).await?;
        println!("delivered a second: {published:.0} published, {inbound:.0} inbound");
        shares.push(inbound / published);
    }
    shares.sort_by(f64::total_cmp);
    println!(
        "inbound is {:.0}% of published, as the median of {} runs",
        100.0 * shares[shares.len() / 2],
        shares.len()
    );
    bench.arguments.console("DELETE", &format!("/apps/{}", bench.app), json!({})).await.map(drop)
}
