//! What nodes tell each other, by `NOTIFY`. A notice only saves a wait: whatever it says, a poll
//! would find too.

use super::Cluster;
use super::connect::{ServerConnection, accepts_writes};
use super::session::{Loan, script};
use crate::sql::Session;
use crate::{Result, StoreError};
use hookpost_core::ids::LaneId;
use hookpost_core::ids::{AppKey, EndpointKey};
use hookpost_core::time::Timestamp;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::timeout;

/// Installations in different schemas of one database don't hear each other.
const CHANNEL: &str = "'hookpost_' || md5(current_schema())";
/// Keeps a payload below PostgreSQL's 8000 bytes.
const LANES_A_NOTICE: usize = 120;
/// After this much silence, the listener checks that its server is alive, and is still the
/// one that accepts writes.
const CHECK_INTERVAL: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
const ECHO_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notification {
    /// These lanes have new deliveries, which are due then.
    Due(Vec<(LaneId, Timestamp)>),
    /// The catalog has changed, or there is a new job.
    Changed,
    /// A node has come or gone, or has released shards.
    Rebalance,
}

/// Nodes of neighbouring versions read this, and skip what they don't know.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Payload {
    Due(Vec<(i64, i64, i64)>),
    Changed,
    Rebalance,
}

pub struct NotificationListener {
    connection: ServerConnection,
    payloads: mpsc::UnboundedReceiver<String>,
}

impl Cluster {
    /// Every node hears it, this one too.
    pub async fn notify(&self, notice: &Notification) -> Result<()> {
        let payloads = match notice {
            Notification::Due(lanes) => (lanes.chunks(LANES_A_NOTICE))
                .map(|lanes| {
                    Payload::Due(
                        lanes
                            .iter()
                            .map(|(lane, at)| (lane.app.0, lane.endpoint.0, at.0))
                            .collect(),
                    )
                })
                .collect(),
            Notification::Changed => vec![Payload::Changed],
            Notification::Rebalance => vec![Payload::Rebalance],
        };
        let mut session = Session::new(Loan::from(&self.0.urgent).await?);
        for payload in payloads {
            let json = serde_json::to_string(&payload).expect("numbers are valid JSON");
            session.execute(sql!(format!("SELECT pg_notify({CHANNEL}, ?)"), json)).await?;
        }
        Ok(())
    }

    /// Opens a session of its own, which a pooler in transaction mode can't give.
    pub async fn listen(&self) -> Result<NotificationListener> {
        let (sender, payloads) = mpsc::unbounded_channel();
        let listener = NotificationListener {
            connection: self.0.direct.connect(Some(sender)).await?,
            payloads,
        };
        let listen = format!("DO $$ BEGIN EXECUTE 'LISTEN ' || {CHANNEL}; END $$");
        in_time(script(&listener.connection.client, &listen)).await?;
        Ok(listener)
    }

    /// Whether the direct connection is a session of its own, on the same database. Only then does
    /// a notice come back on it.
    pub(crate) async fn hears_itself(&self) -> Result<bool> {
        let mut listener = self.listen().await?;
        self.notify(&Notification::Rebalance).await?;
        timeout(ECHO_TIMEOUT, listener.next()).await.ok().transpose().map(|echo| echo.is_some())
    }
}

impl NotificationListener {
    /// After an error, notices may have been missed, and a new listener is needed.
    pub async fn next(&mut self) -> Result<Notification> {
        loop {
            let Ok(payload) = timeout(CHECK_INTERVAL, self.payloads.recv()).await else {
                if !in_time(async { Ok(accepts_writes(&self.connection.client).await?) }).await? {
                    self.connection.abandon_server();
                }
                continue;
            };
            let payload = payload
                .ok_or_else(|| StoreError::Unavailable("the connection was closed".into()))?;
            let lane = |(app, endpoint, at)| {
                (LaneId { app: AppKey(app), endpoint: EndpointKey(endpoint) }, Timestamp(at))
            };
            match serde_json::from_str(&payload) {
                Ok(Payload::Due(lanes)) => {
                    return Ok(Notification::Due(lanes.into_iter().map(lane).collect()));
                }
                Ok(Payload::Changed) => return Ok(Notification::Changed),
                Ok(Payload::Rebalance) => return Ok(Notification::Rebalance),
                Err(_) => {}
            }
        }
    }
}

async fn in_time<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(ANSWER_TIMEOUT, call)
        .await
        .map_err(|_| StoreError::Unavailable("it didn't answer in time".into()))?
}
