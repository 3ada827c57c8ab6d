//! Notices that the master key was rotated while this node was stalled.
//!
//! Such a node would keep its shards and could decrypt none of their secrets, so it must exit.

use hookpost_store::KeyRotation;
use std::time::Duration;

const CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// Returns once the database is encrypted with another key.
pub async fn watch_master_key(store: KeyRotation) {
    while store.is_current().await.unwrap_or(true) {
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}
