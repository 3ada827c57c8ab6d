//! Keeps a migration from running under nodes that could not work with its result.

use crate::backend::{Dialect, Transaction};
use crate::error::OpenError;
use std::time::{Duration, Instant};

/// A node that was killed counts as running until its lease ends, which takes less than this.
const WAIT_FOR_LEASES: Duration = Duration::from_secs(11);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Fails if another node is running. Otherwise none can join or serve until `tx` has ended.
pub async fn shut_out(tx: &mut Transaction, dialect: Dialect) -> Result<(), OpenError> {
    // A lock file keeps a second server from a SQLite database.
    if matches!(dialect, Dialect::Sqlite) {
        return Ok(());
    }
    let select = sql!(
        "SELECT host || ' (' || address || ', version ' || version || ')' FROM nodes
         WHERE expires_at > clock_timestamp() ORDER BY 1"
    );
    // The lock would stop a running node from renewing its lease, so it is taken only afterwards.
    let began = Instant::now();
    let mut running: Vec<String> = tx.values(select.clone()).await?;
    while !running.is_empty() && began.elapsed() < WAIT_FOR_LEASES {
        tokio::time::sleep(POLL_INTERVAL).await;
        running = tx.values(select.clone()).await?;
    }
    if running.is_empty() {
        tx.run_script("LOCK TABLE nodes, installation").await?;
        running = tx.values(select).await?;
    }
    if running.is_empty() { Ok(()) } else { Err(OpenError::OlderNodes(running.join(", "))) }
}
