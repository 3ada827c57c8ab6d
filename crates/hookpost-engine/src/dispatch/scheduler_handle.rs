//! How other tasks talk to the driver.

use crate::freshness::Freshness;
use crate::transport::Receiver;
use hookpost_core::ids::AppKey;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::{PendingDelivery, Window};
use hookpost_core::scheduler::{AttemptReport, Dispatch, Generation, LoadedEndpoint};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_store::WriteBatch;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::{mpsc, oneshot, watch};

/// Lanes, each with the time at which one of its deliveries is due.
pub type DueLanes = Vec<(LaneId, Timestamp)>;

/// Something that has happened, which the scheduler must be told about.
pub enum SchedulerEvent {
    /// A batch was committed, and these new deliveries can be sent.
    Committed(Arc<WriteBatch>, Vec<(LaneId, PendingDelivery)>),
    EndpointsLoaded(Vec<(LaneId, Generation, LoadedEndpoint<Receiver>)>),
    WindowsLoaded(Vec<(LaneId, Generation, Window)>),
    Finished(Dispatch<Receiver>, AttemptReport),
    Abandoned(Dispatch<Receiver>),
    /// An attempt of a rate-limited lane is being sent, or has ended without being sent.
    Sent(LaneId),
    AppsChanged(Vec<AppKey>, oneshot::Sender<()>),
    Wake(DueLanes),
    WakeAnywhere(DueLanes),
    SetOwnedShards(ShardSet, Option<Instant>, oneshot::Sender<ShardSet>),
    StopStarting,
    Finish,
}

#[derive(Clone)]
pub struct SchedulerHandle {
    events: mpsc::UnboundedSender<SchedulerEvent>,
    freshness: Arc<Freshness>,
    owned: watch::Receiver<ShardSet>,
}

/// The driver's end of a [`SchedulerHandle`].
pub struct DriverInbox {
    pub(super) events: mpsc::UnboundedReceiver<SchedulerEvent>,
    pub(super) owned: watch::Sender<ShardSet>,
}

impl SchedulerHandle {
    pub fn new(in_cluster: bool) -> (Self, DriverInbox) {
        let (events, event_receiver) = mpsc::unbounded_channel();
        let (owned_sender, owned) = watch::channel(ShardSet::NONE);
        let handle = Self { events, freshness: Freshness::new(in_cluster).into(), owned };
        (handle, DriverInbox { events: event_receiver, owned: owned_sender })
    }

    /// Once this returns, no attempt starts from what was known of these apps.
    pub async fn apps_changed(&self, apps: Vec<AppKey>) {
        let (reply, done) = oneshot::channel();
        self.send(SchedulerEvent::AppsChanged(apps, reply));
        let _ = done.await;
    }

    /// These lanes may have deliveries in the store. Lanes that other nodes own are ignored.
    pub fn wake(&self, lanes: DueLanes) {
        self.send(SchedulerEvent::Wake(lanes));
    }

    /// Like [`Self::wake`], but on whichever node owns each lane.
    pub fn wake_anywhere(&self, lanes: impl IntoIterator<Item = (LaneId, Timestamp)>) {
        self.send(SchedulerEvent::WakeAnywhere(lanes.into_iter().collect()));
    }

    /// From now on, sends only for `shards`. In a cluster, it stops sending at `lease_until`.
    /// Returns the other shards in which an attempt is still in flight or not yet recorded.
    pub async fn set_owned_shards(
        &self,
        shards: ShardSet,
        lease_until: Option<Instant>,
    ) -> ShardSet {
        let (reply, busy) = oneshot::channel();
        self.send(SchedulerEvent::SetOwnedShards(shards, lease_until, reply));
        busy.await.unwrap_or(ShardSet::NONE)
    }

    /// The shards that this node sends for.
    pub fn owned_shards(&self) -> ShardSet {
        *self.owned.borrow()
    }

    /// Is notified whenever [`Self::owned_shards`] changes after this call.
    pub fn watch_owned(&self) -> watch::Receiver<ShardSet> {
        let mut owned = self.owned.clone();
        owned.mark_unchanged();
        owned
    }

    pub fn freshness(&self) -> &Freshness {
        &self.freshness
    }

    /// Has the driver start the attempts that were waiting for the catalog to be checked.
    pub fn resume(&self) {
        self.wake(Vec::new());
    }

    /// Starts no more attempts. Events are still stored, and attempts in flight still recorded.
    pub fn stop_starting(&self) {
        self.send(SchedulerEvent::StopStarting);
    }

    /// Ends the driver once every result is recorded.
    pub fn finish(&self) {
        self.send(SchedulerEvent::Finish);
    }

    pub fn has_stopped(&self) -> bool {
        self.events.is_closed()
    }

    /// Does nothing if the driver has stopped.
    pub(super) fn send(&self, event: SchedulerEvent) {
        let _ = self.events.send(event);
    }
}
