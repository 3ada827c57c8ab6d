//! Feeds the scheduler its news and the time, and carries out its actions.

use super::writer::Work;
use super::{Dispatcher, DueLanes, attempt};
use crate::clock;
use crate::egress::Egress;
use hookpost_core::delivery::Outcome;
use hookpost_core::ids::AppKey;
use hookpost_core::queue::{LaneId, Pending, Window};
use hookpost_core::scheduler::{Action, Generation, Launch, LoadedEndpoint, Scheduler};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_store::{Round, Store};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

const NEWS_A_TURN: usize = 1024;
/// Due times are wall-clock times and timers are not, so no timer is trusted for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub enum News {
    Committed(Arc<Round>, Vec<(LaneId, Pending)>),
    Endpoints(Vec<(LaneId, Generation, LoadedEndpoint)>),
    Windows(Vec<(LaneId, Generation, Window)>),
    Finished(Launch, Outcome, Duration),
    Abandoned(Launch),
    Sent(LaneId),
    AppsChanged(Vec<AppKey>, oneshot::Sender<()>),
    Wake(DueLanes),
    WakeAnywhere(DueLanes),
    Own(ShardSet, Option<Instant>, oneshot::Sender<ShardSet>),
    StopStarting,
    Finish,
}

/// What the attempts that are started under one lease share.
pub struct Tenure {
    pub store: Store,
    pub egress: Arc<Egress>,
    pub lapsed: CancellationToken,
    dispatcher: Dispatcher,
}

pub struct Driver {
    scheduler: Scheduler,
    dispatcher: Dispatcher,
    tenure: Arc<Tenure>,
    has_lease: bool,
    finishing: bool,
}

impl Driver {
    pub fn new(
        scheduler: Scheduler,
        store: Store,
        egress: Arc<Egress>,
        dispatcher: Dispatcher,
    ) -> Self {
        let tenure = Arc::new(Tenure {
            store,
            egress,
            lapsed: CancellationToken::new(),
            dispatcher: dispatcher.clone(),
        });
        Self { scheduler, dispatcher, tenure, has_lease: false, finishing: false }
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<News>) {
        let mut batch = Vec::new();
        let mut alarm = std::pin::pin!(tokio::time::sleep(LONGEST_SLEEP));
        while !(self.finishing && self.scheduler.has_stopped()) {
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut batch, NEWS_A_TURN) => {}
                () = &mut alarm => {}
            }
            if self.has_lease && !self.dispatcher.standing().holds_lease() {
                self.lapse();
            }
            let now = clock::now();
            for news in batch.drain(..) {
                self.report(news, now);
            }
            let deadline = tokio::time::Instant::now() + self.act(now).min(LONGEST_SLEEP);
            if alarm.is_elapsed() || deadline < alarm.deadline() {
                alarm.as_mut().reset(deadline);
            }
        }
    }

    /// Gives how long it may sleep.
    fn act(&mut self, now: Timestamp) -> Duration {
        let standing = self.dispatcher.standing();
        let begin_by = standing.begin_by();
        let may_poll = self.scheduler.needs_poll(now) && standing.is_confirmed();
        let actions =
            if may_poll { self.scheduler.poll(now) } else { self.scheduler.take_actions() };
        for action in actions {
            self.carry_out(action, begin_by);
        }
        // What is overdue waits for the catalog to be confirmed, which is news of its own.
        self.scheduler.next_wake().filter(|&at| at > now).map_or(LONGEST_SLEEP, |at| at.since(now))
    }

    /// Another node may take over at any moment, so all sending ends.
    fn lapse(&mut self) {
        tracing::warn!("this node's lease has lapsed, so it sends nothing until it is renewed");
        self.has_lease = false;
        self.own(ShardSet::NONE);
        let Tenure { store, egress, lapsed, dispatcher } = &*self.tenure;
        lapsed.cancel();
        let (store, egress, dispatcher) = (store.clone(), egress.clone(), dispatcher.clone());
        self.tenure =
            Arc::new(Tenure { store, egress, lapsed: CancellationToken::new(), dispatcher });
    }

    fn own(&mut self, shards: ShardSet) -> ShardSet {
        self.dispatcher
            .0
            .owned
            .send_if_modified(|owned| std::mem::replace(owned, shards) != shards);
        self.scheduler.own(shards, clock::now())
    }

    fn report(&mut self, news: News, now: Timestamp) {
        let scheduler = &mut self.scheduler;
        match news {
            News::Committed(round, deliveries) => {
                self.pass_on(deliveries.iter().map(|(lane, pending)| (*lane, pending.due_at)));
                round
                    .settlements
                    .iter()
                    .for_each(|settlement| self.scheduler.recorded(settlement, now));
                deliveries
                    .into_iter()
                    .for_each(|(lane, pending)| self.scheduler.committed(lane, pending, now));
            }
            News::Endpoints(answers) => {
                for (lane, generation, loaded) in answers {
                    scheduler.endpoint_loaded(lane, generation, loaded, now);
                }
            }
            News::Windows(answers) => {
                for (lane, generation, window) in answers {
                    scheduler.window_loaded(lane, generation, window, now);
                }
            }
            News::Finished(launch, outcome, duration) => {
                scheduler.finished(launch, outcome, duration, rand::random(), now)
            }
            News::Abandoned(launch) => scheduler.abandoned(launch, now),
            News::Sent(lane) => scheduler.sent(lane, now),
            News::AppsChanged(apps, done) => {
                apps.into_iter().for_each(|app| scheduler.app_changed(app, now));
                let _ = done.send(());
            }
            News::Wake(lanes) => {
                lanes.into_iter().for_each(|(lane, due_at)| scheduler.wake(lane, due_at, now))
            }
            News::WakeAnywhere(lanes) => {
                self.pass_on(lanes.iter().copied());
                self.report(News::Wake(lanes), now);
            }
            News::Own(shards, lease_until, busy) => {
                self.dispatcher.standing().set_lease(lease_until);
                self.has_lease = true;
                let _ = busy.send(self.own(shards));
            }
            News::StopStarting => scheduler.stop(),
            News::Finish => self.finishing = true,
        }
    }

    /// Has the owners told of the lanes that are not this node's.
    fn pass_on(&self, lanes: impl Iterator<Item = (LaneId, Timestamp)>) {
        let Some(elsewhere) = &self.dispatcher.0.elsewhere else { return };
        let others: DueLanes =
            lanes.filter(|(lane, _)| !self.scheduler.owned().has_app(lane.app)).collect();
        if !others.is_empty() {
            let _ = elsewhere.send(others);
        }
    }

    fn carry_out(&self, action: Action, begin_by: Option<Instant>) {
        let work = match action {
            Action::LoadEndpoint(lane, generation) => Work::LoadEndpoint(lane, generation),
            Action::LoadWindow(request, generation) => Work::LoadWindow(request, generation),
            Action::Record(settlement) => Work::Record(settlement),
            Action::Send(launch) => {
                let tenure = self.tenure.clone();
                tokio::spawn(async move {
                    let once = Once::new();
                    let sending = || {
                        if launch.is_paced {
                            once.call_once(|| {
                                tenure.dispatcher.tell(News::Sent(launch.target.endpoint.lane()))
                            });
                        }
                    };
                    let made = attempt::make(&launch, &tenure, begin_by, &sending).await;
                    sending();
                    let news = match made {
                        Some((outcome, duration)) => News::Finished(launch, outcome, duration),
                        None => News::Abandoned(launch),
                    };
                    tenure.dispatcher.tell(news);
                });
                return;
            }
        };
        // If the writer has stopped, the engine ends and takes the driver with it.
        let _ = self.dispatcher.0.work.send(work);
    }
}
