//! Wakes other nodes, and is woken by them.

use crate::dispatch::{Dispatcher, DueLanes};
use crate::service::Service;
use hookpost_store::{Cluster, Notice, StoreError};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::{Notify, mpsc};
use tokio::time::sleep;

const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Sends whatever has gathered as one notice, outside any commit: `NOTIFY` in a transaction makes
/// all such transactions commit one at a time.
pub async fn announce_due_lanes(cluster: &Cluster, mut inbox: mpsc::UnboundedReceiver<DueLanes>) {
    let mut gathered = Vec::new();
    while inbox.recv_many(&mut gathered, usize::MAX).await > 0 {
        let mut earliest = BTreeMap::new();
        for (lane, due_at) in gathered.drain(..).flatten() {
            earliest.entry(lane).and_modify(|known| *known = due_at.min(*known)).or_insert(due_at);
        }
        if let Err(error) = cluster.announce(&Notice::Due(earliest.into_iter().collect())).await {
            tracing::warn!(%error, "can't wake other nodes, so they will find this at their next poll");
        }
    }
}

pub async fn listen(
    cluster: &Cluster,
    service: &Service,
    dispatcher: &Dispatcher,
    rebalance: &Notify,
) {
    loop {
        let Err(error) = hear(cluster, service, dispatcher, rebalance).await;
        tracing::warn!(%error, "can't listen to other nodes");
        sleep(PAUSE_AFTER_FAILURE).await;
    }
}

async fn hear(
    cluster: &Cluster,
    service: &Service,
    dispatcher: &Dispatcher,
    rebalance: &Notify,
) -> Result<Infallible, StoreError> {
    let mut listener = cluster.listen().await?;
    // This stands in for whatever was missed.
    let mut notice = Notice::Rebalance;
    loop {
        match notice {
            Notice::Due(lanes) => dispatcher.wake(lanes),
            Notice::Changed => service.look_for_changes(),
            Notice::Rebalance => {
                rebalance.notify_one();
                service.look_for_deliveries();
            }
        }
        notice = listener.next().await?;
    }
}
