//! The relay's loop. It takes the lead, relays rows until something fails, and then starts again.

use super::batches::{self, Progress};
use crate::cli::client::{ApiError, Client, quota_wait};
use crate::cli::terminal;
use anyhow::Result;
use futures_util::future::join;
use hookpost_store::{Outbox, OutboxTable, PostgresAddress};
use std::convert::Infallible;
use std::mem::take;
use std::time::Duration;
use tokio::time::sleep;

/// The server's default limit on a batch.
const ROWS_PER_READ: usize = 1000;
const BYTES_PER_READ: usize = 2 << 20;
const MIN_BACKLOG_ROWS: usize = 100;
const STANDBY_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(2);
/// It must be shorter than the time after which the database ends a silent session.
const MAX_QUOTA_WAIT: Duration = Duration::from_secs(5);

struct Relay<'a> {
    address: &'a PostgresAddress,
    table: &'a OutboxTable,
    client: &'a Client,
    retry_delay: Duration,
    /// What was last reported, so that an outage or a quiet night takes one line.
    state: String,
}

/// Returns whether the server rejects the token, the tenant or the URL, which waiting can't fix.
fn is_misconfigured(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|it: &ApiError| matches!(it.status.as_u16(), 401 | 403 | 404))
}

/// Relays rows for ever, and waits out any outage. It fails only if it is misconfigured.
pub async fn run(address: &PostgresAddress, table: &OutboxTable, client: &Client) -> Result<()> {
    // The server checks the token before it refuses an empty batch.
    if let Some(error) = batches::publish(client, &[]).await.err().filter(is_misconfigured) {
        return Err(error);
    }
    let mut relay =
        Relay { address, table, client, retry_delay: FIRST_RETRY_DELAY, state: String::new() };
    loop {
        // A failure closes the connection, so a relay that can reach the server may take over.
        let Err(error) = relay.lead().await;
        if is_misconfigured(&error) {
            return Err(error);
        }
        relay.report(format!("The rows are waiting, and will be tried again: {error:#}"));
        sleep(relay.retry_delay).await;
        relay.retry_delay = (relay.retry_delay * 2).min(MAX_RETRY_DELAY);
    }
}

impl Relay<'_> {
    async fn lead(&mut self) -> Result<Infallible> {
        let mut outbox = Outbox::connect(self.address, self.table).await?;
        while !outbox.try_lead().await? {
            self.report(format!("Another relay has {}. This one is standing by.", self.table));
            sleep(STANDBY_INTERVAL).await;
        }
        // With a backlog, the last batch is deleted and the next is read while one is published.
        let (mut undeleted, mut next) = (Vec::new(), Vec::new());
        loop {
            let rows = match take(&mut next) {
                none if none.is_empty() => outbox.waiting(ROWS_PER_READ, BYTES_PER_READ).await?,
                rows => rows,
            };
            let keys = Vec::from_iter(rows.iter().map(|row| row.key.clone()));
            let (is_empty, mut progress) = (rows.is_empty(), Progress::default());
            let read_ahead = async {
                outbox.delete(&take(&mut undeleted)).await?;
                match keys.len() {
                    ..MIN_BACKLOG_ROWS => Ok(Vec::new()),
                    _ => outbox.waiting_besides(&keys, ROWS_PER_READ, BYTES_PER_READ).await,
                }
            };
            let (published, read) = tokio::select! {
                both = join(batches::publish_all(self.client, rows, &mut progress), read_ahead) => both,
                error = outbox.keep_alive() => return Err(error.into()),
            };
            let read = read.map(|rows| next = if published.is_ok() { rows } else { Vec::new() });
            if next.is_empty() {
                outbox.delete(&progress.published).await?;
            } else {
                undeleted = progress.published;
            }
            outbox.set_aside(&progress.refused).await?;
            if let Some((first, _)) = progress.refused.first() {
                let (count, id) = (progress.refused.len(), first.id);
                terminal::note(format_args!(
                    "Rows that were refused and set aside: {count}, from id {id}. `hookpost outbox list` shows why."
                ));
            }
            read?;
            if let Some(wait) = published.as_ref().err().and_then(quota_wait) {
                self.report("The tenant has reached a quota, so the rows are waiting.".into());
                sleep(wait.min(MAX_QUOTA_WAIT)).await;
                continue;
            }
            published?;
            self.retry_delay = FIRST_RETRY_DELAY;
            self.report(format!("Relaying {}. Press Ctrl-C to stop.", self.table));
            if is_empty {
                outbox.changed().await;
            }
        }
    }

    fn report(&mut self, state: String) {
        if self.state != state {
            terminal::note(&state);
            self.state = state;
        }
    }
}
