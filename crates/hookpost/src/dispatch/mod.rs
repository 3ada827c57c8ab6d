//! The engine: a writer that commits in groups, and a driver that does what the scheduler says.
//!
//! ```text
//! publishes ──> writer ── news, in the store's order ──> driver ──> attempts
//!                 ^──────────── results and loads ─────────┘
//! ```

pub mod alerts;
mod attempt;
mod driver;
mod standing;
mod waiting_room;
mod writer;

pub use standing::{CHANGE_WAIT, Standing};

use crate::egress::Egress;
use crate::error::{Error, Result};
use driver::{Driver, News};
use hookpost_core::ids::AppKey;
use hookpost_core::profile::Profiles;
use hookpost_core::queue::LaneId;
use hookpost_core::scheduler::{Limits, Scheduler};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_store::{Answer, NewEvent, Store};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot, watch};
use waiting_room::WaitingRoom;
use writer::{Work, Writer};

/// Over a network, a database that has gone away can look like one that is slow.
const SHARED_DATABASE_PATIENCE: Duration = Duration::from_millis(4500);

const WRITER_PATIENCE: Duration = Duration::from_secs(2);

/// Lanes, and when something in each is due.
pub type DueLanes = Vec<(LaneId, Timestamp)>;

/// The handle to the engine. Its channels have no bound of their own: a publish needs a seat in
/// the waiting room, and the scheduler bounds the rest.
#[derive(Clone)]
pub struct Dispatcher(Arc<Shared>);

struct Shared {
    work: mpsc::UnboundedSender<Work>,
    news: mpsc::UnboundedSender<News>,
    /// In a cluster, takes the lanes that other nodes must be told of.
    elsewhere: Option<mpsc::UnboundedSender<DueLanes>>,
    waiting_room: WaitingRoom,
    standing: Standing,
    owned: watch::Sender<ShardSet>,
    /// Since when the writer has been at work without getting any of it done.
    writer_busy_since: watch::Sender<Option<Instant>>,
}

impl Dispatcher {
    /// The future runs the engine. It ends after [`Dispatcher::finish`]. Nothing is sent before
    /// [`Dispatcher::own`].
    pub fn new(
        store: Store,
        egress: Arc<Egress>,
        profiles: Profiles,
        limits: Limits,
        elsewhere: Option<mpsc::UnboundedSender<DueLanes>>,
    ) -> (Self, impl Future<Output = ()>) {
        let (work, work_inbox) = mpsc::unbounded_channel();
        let (news, news_inbox) = mpsc::unbounded_channel();
        let standing = Standing::new(elsewhere.is_some());
        let (owned, writer_busy_since, waiting_room) = Default::default();
        let dispatcher = Self(Arc::new(Shared {
            work,
            news,
            elsewhere,
            waiting_room,
            standing,
            owned,
            writer_busy_since,
        }));
        let writer = Writer { store: store.clone(), profiles, dispatcher: dispatcher.clone() };
        let driver = Driver::new(Scheduler::new(limits), store, egress, dispatcher.clone());
        let engine = async move {
            let mut halves = tokio::task::JoinSet::new();
            halves.spawn(writer.run(work_inbox));
            halves.spawn(driver.run(news_inbox));
            halves.join_next().await;
            halves.shutdown().await;
        };
        (dispatcher, engine)
    }

    /// Answers once the events are on disk.
    pub async fn publish(&self, events: Vec<Arc<NewEvent>>) -> Result<Answer> {
        let (reply, answer) = oneshot::channel();
        let seat = self.0.waiting_room.seat(&events)?;
        let _ = self.0.work.send(Work::Publish(events, reply, seat));
        let answer = match self.0.elsewhere {
            Some(_) => tokio::time::timeout(SHARED_DATABASE_PATIENCE, answer)
                .await
                .ok()
                .and_then(Result::ok),
            None => answer.await.ok(),
        };
        answer.ok_or_else(|| {
            Error::unavailable("the database is not available; it may have been stored, so send it again under the same id")
        })
    }

    /// Once this returns, no attempt starts from what was known of these apps.
    pub async fn apps_changed(&self, apps: Vec<AppKey>) {
        let (reply, done) = oneshot::channel();
        self.tell(News::AppsChanged(apps, reply));
        let _ = done.await;
    }

    /// These lanes may have deliveries in the store that are due then. Other nodes' are ignored.
    pub fn wake(&self, lanes: DueLanes) {
        self.tell(News::Wake(lanes));
    }

    /// As `wake`, but on whichever node owns each lane.
    pub fn wake_anywhere(&self, lanes: impl IntoIterator<Item = (LaneId, Timestamp)>) {
        self.tell(News::WakeAnywhere(lanes.into_iter().collect()));
    }

    /// Sends for these shards alone, under a lease if in a cluster. Gives the others in which an
    /// attempt is still in flight or unrecorded.
    pub async fn own(&self, shards: ShardSet, lease_until: Option<Instant>) -> ShardSet {
        let (reply, busy) = oneshot::channel();
        self.tell(News::Own(shards, lease_until, reply));
        busy.await.unwrap_or(ShardSet::NONE)
    }

    /// The shards that it sends for.
    pub fn owned(&self) -> watch::Receiver<ShardSet> {
        self.0.owned.subscribe()
    }

    pub fn standing(&self) -> &Standing {
        &self.0.standing
    }

    /// Has the driver look at its standing again.
    pub fn nudge(&self) {
        self.wake(Vec::new());
    }

    /// Publishes are still stored, and attempts in flight still recorded.
    pub fn stop_starting(&self) {
        self.tell(News::StopStarting);
    }

    /// Ends the engine once all is recorded.
    pub fn finish(&self) {
        self.tell(News::Finish);
    }

    /// Why events can't be accepted and sent now, if they can't.
    pub async fn fault(&self) -> Option<&'static str> {
        if self.0.work.is_closed() || self.0.news.is_closed() {
            return Some("the sender has stopped");
        }
        if !self.0.standing.holds_lease() {
            return Some("this node can't renew its lease in the database");
        }
        if self.0.standing.is_too_far() {
            return Some(standing::TOO_FAR);
        }
        self.writer_is_stuck().await.then_some("the database refuses writes")
    }

    pub async fn writer_is_stuck(&self) -> bool {
        let is_overdue = self
            .0
            .writer_busy_since
            .borrow()
            .is_some_and(|since| since.elapsed() > WRITER_PATIENCE);
        // A node that is not ready gets no publishes, so it must find out by itself when that ends.
        is_overdue && self.publish(Vec::new()).await.is_err()
    }

    /// If the driver has stopped, there is nobody to tell.
    fn tell(&self, news: News) {
        let _ = self.0.news.send(news);
    }
}
