//! One run of the benchmark. It publishes numbered events, and fails unless each arrives exactly
//! once at each endpoint.

use super::client::{CATALOG_CONNECTIONS, Call, Client};
use super::outbox::{self, Application};
use super::peers::{Connection, Receiver};
use super::scenario::{Entrance, Workload};
use super::server::Server;
use anyhow::{Context, ensure};
use futures_util::future::OptionFuture;
use hookpost_core::endpoint::Ordering;
use hookpost_core::inbound::Pointers;
use hookpost_core::secret::Secret;
use hookpost_server::paths::{PUBLISH_PREFIX, SVIX_PREFIX, TENANT_HEADER};
use hookpost_service::apps::AppFields;
use hookpost_service::endpoints::EndpointFields;
use hookpost_service::sources::{SecretFields, SourceFields};
use hookpost_verify::{Algorithm, Encoding, HmacSettings, Keyring, Scheme};
use http::request::Builder;
use http::{HeaderValue, Request};
use serde::Serialize;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use tokio::process::Child;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

const TENANT: &str = "default";
const EVENT_TYPE: &str = "bench.event";
/// The key of each event's data. Its value is `NUMBER,MICROS,FILLER`, where `MICROS` is the time
/// from the start of the run until the event was sent.
const MARK: &str = r#""mark":"#;
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(30);

/// The result of one run. Latency is the time from publishing an event to its arrival.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Measurement {
    event_count: usize,
    pub delivered_per_second: u64,
    p50_ms: f64,
    p99_ms: f64,
}

struct Arrival {
    at: Instant,
    number: usize,
    sent_after: Duration,
}

/// A run whose apps, endpoints and receiver are ready.
pub struct Load {
    publisher: Publisher,
    arrivals: mpsc::UnboundedReceiver<Option<Arrival>>,
    _receiver: Receiver,
}

struct Publisher {
    workload: Workload,
    address: SocketAddr,
    bearer: HeaderValue,
    apps: Vec<String>,
    /// The path and the secret of the source, if events are sent through one.
    source: Option<(String, Keyring)>,
    /// The outbox, if events are inserted in one.
    application: Option<Application>,
    filler: String,
}

impl Load {
    pub async fn prepare(server: &Server, workload: Workload) -> anyhow::Result<Self> {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let tls = workload.is_tls.then(|| server.identity.acceptor.clone());
        let arrived = move |body: &[u8]| drop(sender.send(parse_arrival(body)));
        let receiver = Receiver::start(tls, workload.receiver_delay, arrived).await?;
        let run = rand::random::<u32>();
        let mut publisher = Publisher {
            address: server.address,
            bearer: format!("Bearer {}", server.token.expose()).parse()?,
            apps: (0..workload.apps).map(|number| format!("bench-{run:08x}-{number}")).collect(),
            source: None,
            application: match workload.entrance {
                Entrance::Outbox => {
                    Some(Application::create(server, &format!("outbox_{run:08x}")).await?)
                }
                _ => None,
            },
            filler: (0..workload.size).map(|_| rand::random_range('a'..='z')).collect(),
            workload,
        };
        let admin = Client::new(server.address, Ipv4Addr::LOCALHOST, TENANT, &server.token)?;
        publisher.source = publisher.set_up(&admin, &receiver.url).await?;
        Ok(Self { publisher, arrivals, _receiver: receiver })
    }

    pub async fn run(mut self) -> anyhow::Result<Measurement> {
        let publisher = Arc::new(self.publisher);
        let (_relay, senders) = publisher.start_relay().await?;
        let start = Instant::now();
        let Workload { events, endpoints_per_app, is_ordered, .. } = publisher.workload;
        let mut senders: JoinSet<_> =
            (0..senders).map(|first| publisher.clone().send_share(first, start)).collect();
        let sending = async {
            while let Some(sent) = senders.join_next().await {
                sent??;
            }
            anyhow::Ok(())
        };
        let expected = events * endpoints_per_app;
        let (mut counts, mut latencies) =
            (vec![0; events], Vec::<Duration>::with_capacity(expected));
        let counting = async {
            while latencies.len() < expected {
                let next = tokio::time::timeout(ARRIVAL_TIMEOUT, self.arrivals.recv())
                    .await
                    .ok()
                    .flatten();
                let next = next.with_context(|| {
                    format!("only {} of {expected} deliveries arrived", latencies.len())
                })?;
                let arrival = next
                    .filter(|arrival| arrival.number < events)
                    .context("an event arrived that this run did not send")?;
                counts[arrival.number] += 1;
                ensure!(counts[arrival.number] <= endpoints_per_app, "an event arrived twice");
                let is_next = arrival.number == latencies.len();
                ensure!(is_next || !is_ordered, "an event arrived out of order");
                latencies.push((arrival.at - start).saturating_sub(arrival.sent_after));
            }
            Ok(())
        };
        tokio::try_join!(sending, counting)?;
        let delivered_per_second = (expected as f64 / start.elapsed().as_secs_f64()) as u64;
        // The receiver must send its last responses before it is dropped.
        tokio::time::sleep(publisher.workload.receiver_delay).await;
        latencies.sort_unstable();
        let percentile =
            |percent: usize| (latencies[expected * percent / 100].as_micros() / 100) as f64 / 10.0;
        Ok(Measurement {
            event_count: events,
            delivered_per_second,
            p50_ms: percentile(50),
            p99_ms: percentile(99),
        })
    }
}

impl Publisher {
    fn post(&self, path: String) -> Builder {
        Request::post(path).header(TENANT_HEADER, TENANT).header("authorization", &self.bearer)
    }

    /// Creates the apps and their endpoints. If the workload needs a source, it creates and returns
    /// it.
    async fn set_up(&self, admin: &Client, url: &str) -> anyhow::Result<Option<(String, Keyring)>> {
        let endpoint = serde_json::to_value(&EndpointFields {
            callback_url: Some(Some(url.parse()?)),
            max_concurrency: Some(self.workload.max_concurrency.map(Into::into)),
            ordering: self.workload.is_ordered.then_some(Some(Ordering::Endpoint)),
            ..EndpointFields::default()
        })?;
        let (mut apps, mut endpoints) = (Vec::new(), Vec::new());
        for app in &self.apps {
            let fields = AppFields { app_id: Some(app.parse()?), ..AppFields::default() };
            apps.push(Call::post("/apps", serde_json::to_value(fields)?));
            let call = Call::post(format_args!("/apps/{app}/endpoints"), endpoint.clone());
            endpoints.extend(std::iter::repeat_n(call, self.workload.endpoints_per_app));
        }
        for calls in [apps, endpoints] {
            admin
                .succeed_all(calls.len(), CATALOG_CONNECTIONS, move |it| calls[it].clone())
                .await?;
        }
        let (scheme, fields) = match self.workload.entrance {
            Entrance::Api | Entrance::SvixApi | Entrance::Outbox => return Ok(None),
            Entrance::NamedSource => (
                Scheme::Open,
                SourceFields { scheme: Some("open".into()), ..SourceFields::default() },
            ),
            Entrance::DescribedSource => (Scheme::Github, described_source()?),
        };
        let secret = scheme.secret_from(&rand::random());
        let secrets = Some(vec![SecretFields::new(Secret::new(secret.clone()))]);
        let source = serde_json::to_value(&SourceFields { secrets, ..fields })?;
        let new = Call::post(format_args!("/apps/{}/sources", self.apps[0]), source);
        let path = admin.succeed(&new).await?.text("path")?;
        Ok(Some((path, Keyring::new(scheme, [secret])?)))
    }

    /// Starts the relay, if there is an outbox. Returns it with the number of connections that are
    /// still to send, which is none for a backlog.
    async fn start_relay(self: &Arc<Self>) -> anyhow::Result<(Option<Child>, usize)> {
        let Workload { connections, pace, .. } = self.workload;
        let Some(application) = &self.application else { return Ok((None, connections)) };
        if pace.is_none() {
            self.clone().send_share(0, Instant::now()).await?;
            return Ok((Some(application.start_relay()?), 0));
        }
        let mut relay = application.start_relay()?;
        outbox::is_ready(&mut relay).await?;
        Ok((Some(relay), connections))
    }

    /// Sends the requests that belong to one of the connections.
    async fn send_share(
        self: Arc<Self>,
        connection_number: usize,
        start: Instant,
    ) -> anyhow::Result<()> {
        let Workload { events, events_per_request, connections, pace, .. } = self.workload;
        let mut connection = Connection::to(self.address).await?;
        let outbox = OptionFuture::from(self.application.as_ref().map(Application::connect))
            .await
            .transpose()?;
        let firsts = (0..events).step_by(events_per_request);
        for first in firsts.skip(connection_number).step_by(connections) {
            // Latency is measured from the scheduled time, so that it includes any wait for a slow
            // response to the previous request.
            let due = pace.map(|pace| pace * first as u32);
            if let Some(due) = due {
                tokio::time::sleep_until((start + due).into()).await;
            }
            let numbers = first..events.min(first + events_per_request);
            if let Some(outbox) = &outbox {
                // The rows of a backlog count as sent when the relay starts.
                let rows = numbers.map(|number| self.data(number, due.unwrap_or_default()));
                outbox.insert(&self.apps[0], EVENT_TYPE, &Vec::from_iter(rows)).await?;
                continue;
            }
            let (head, body) = self.request(numbers, due.unwrap_or_else(|| start.elapsed()));
            connection.send(head, body).await?;
        }
        Ok(())
    }

    fn data(&self, number: usize, sent_after: Duration) -> String {
        format!(r#"{{{MARK}"{number},{},{}"}}"#, sent_after.as_micros(), self.filler)
    }

    fn request(&self, numbers: Range<usize>, sent_after: Duration) -> (Builder, String) {
        let first = numbers.start;
        let app = &self.apps[first % self.apps.len()];
        if self.workload.entrance == Entrance::SvixApi {
            // As the 1.x SDKs do, it lets the server send the payload back.
            let head = self.post(format!("{SVIX_PREFIX}/app/{app}/msg"));
            let body = format!(
                r#"{{"eventType":"{EVENT_TYPE}","payload":{}}}"#,
                self.data(first, sent_after)
            );
            return (
                head.header("idempotency-key", format!("auto_{}", uuid::Uuid::new_v4())),
                body,
            );
        }
        let event = |number| {
            format!(
                r#"{{"appId":"{app}","eventType":"{EVENT_TYPE}","data":{}}}"#,
                self.data(number, sent_after)
            )
        };
        if self.workload.events_per_request > 1 {
            let events = numbers.map(event).collect::<Vec<_>>().join(",");
            return (
                self.post(format!("{PUBLISH_PREFIX}/events/batch")),
                format!(r#"{{"events":[{events}]}}"#),
            );
        }
        let body = event(first);
        let Some((path, keyring)) = &self.source else {
            return (self.post(format!("{PUBLISH_PREFIX}/apps/{app}/events")), body);
        };
        let signed = keyring.signed_headers(
            &format!("{first:032x}"),
            Some(EVENT_TYPE),
            body.as_bytes(),
            SystemTime::now(),
        );
        (
            signed
                .into_iter()
                .fold(Request::post(path), |head, (name, value)| head.header(name, value)),
            body,
        )
    }
}

/// Describes GitHub's signature. The unsigned id and the type in the body are the costly choices,
/// because they make the server hash the body again, and scan it.
fn described_source() -> anyhow::Result<SourceFields> {
    let hmac = HmacSettings::new("X-Hub-Signature-256", Algorithm::Sha256, Encoding::Hex);
    let pointers = Pointers {
        event_id: Some("header:X-GitHub-Delivery".parse()?),
        event_type: Some("/eventType".parse()?),
        ..Pointers::default()
    };
    Ok(SourceFields {
        scheme: Some("hmac".into()),
        hmac: Some(hmac.prefix("sha256=")),
        pointers: Some(Some(pointers)),
        ..SourceFields::default()
    })
}

fn parse_arrival(body: &[u8]) -> Option<Arrival> {
    let (_, marked) = str::from_utf8(body).ok()?.split_once(MARK)?;
    let mut parts = marked.strip_prefix('"')?.split(',');
    let (number, micros) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(Arrival { at: Instant::now(), number, sent_after: Duration::from_micros(micros) })
}
