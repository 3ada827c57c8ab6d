//! The engine: a writer that commits in groups, and a driver that does what the scheduler says.
//!
//! ```text
//! publishes ──> writer ── news, in the store's order ──> driver ──> attempts
//!                 ^──────────── results and loads ─────────┘
//! ```

mod attempt;
mod driver;
mod writer;

use crate::egress::Egress;
use crate::error::{Error, Result};
use driver::{Driver, News};
use hookpost_core::ids::AppKey;
use hookpost_core::profile::Profiles;
use hookpost_core::queue::LaneId;
use hookpost_core::scheduler::{Limits, Scheduler};
use hookpost_core::time::Timestamp;
use hookpost_store::{Answer, NewEvent, Store};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::{Notify, mpsc, oneshot};
use writer::{Work, Writer};

/// The handle to the engine. Its channels have no bound of their own: a publish waits for its
/// answer, and the scheduler bounds the rest.
#[derive(Clone)]
pub struct Dispatcher {
    work: mpsc::UnboundedSender<Work>,
    news: mpsc::UnboundedSender<News>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    last_commit_failed: AtomicBool,
    endpoint_disabled: Notify,
}

impl Dispatcher {
    /// The future runs the engine. It ends after [`Dispatcher::finish`].
    pub fn new(
        store: Store,
        egress: Arc<Egress>,
        profiles: Profiles,
        limits: Limits,
    ) -> (Self, impl Future<Output = ()>) {
        let (work, work_inbox) = mpsc::unbounded_channel();
        let (news, news_inbox) = mpsc::unbounded_channel();
        let dispatcher = Self { work, news, signals: Arc::default() };
        let writer = Writer { store: store.clone(), profiles, dispatcher: dispatcher.clone() };
        let driver = Driver {
            scheduler: Scheduler::new(limits),
            store,
            egress,
            dispatcher: dispatcher.clone(),
            finishing: false,
        };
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
        let _ = self.work.send(Work::Publish(events, reply));
        answer.await.map_err(|_| {
            Error::unavailable("the database is not available; publish again with the same eventId")
        })
    }

    /// Once this returns, no attempt starts from what was known of these apps.
    pub async fn apps_changed(&self, apps: Vec<AppKey>) {
        let (reply, done) = oneshot::channel();
        self.tell(News::AppsChanged(apps, reply));
        let _ = done.await;
    }

    /// These lanes may have deliveries in the store that are due then.
    pub fn wake(&self, lanes: impl IntoIterator<Item = (LaneId, Timestamp)>) {
        self.tell(News::Wake(lanes.into_iter().collect()));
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
    pub fn fault(&self) -> Option<&'static str> {
        if self.work.is_closed() || self.news.is_closed() {
            return Some("the sender has stopped");
        }
        self.signals.last_commit_failed.load(Relaxed).then_some("the database refuses writes")
    }

    /// Waits until a receiver's answer has disabled its endpoint.
    pub async fn endpoint_disabled(&self) {
        self.signals.endpoint_disabled.notified().await;
    }

    /// If the driver has stopped, there is nobody to tell.
    fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }
}
