//! Feeds the scheduler its news and the time, and carries out its actions.

use super::writer::Work;
use super::{Dispatcher, attempt};
use crate::clock;
use crate::egress::Egress;
use hookpost_core::delivery::Outcome;
use hookpost_core::ids::AppKey;
use hookpost_core::queue::{LaneId, Pending, Window};
use hookpost_core::scheduler::{Action, Generation, Launch, LoadedEndpoint, Scheduler};
use hookpost_core::time::Timestamp;
use hookpost_store::{Round, Store};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

const NEWS_A_TURN: usize = 1024;
/// Due times are wall-clock times and timers are not, so no timer is trusted for longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub enum News {
    Committed(Arc<Round>, Vec<(LaneId, Pending)>),
    Endpoints(Vec<(LaneId, Generation, LoadedEndpoint)>),
    Windows(Vec<(LaneId, Generation, Window)>),
    Finished(Launch, Outcome, Duration),
    Abandoned(Launch),
    AppsChanged(Vec<AppKey>, oneshot::Sender<()>),
    Wake(Vec<(LaneId, Timestamp)>),
    StopStarting,
    Finish,
}

pub struct Driver {
    pub scheduler: Scheduler,
    pub store: Store,
    pub egress: Arc<Egress>,
    pub dispatcher: Dispatcher,
    pub finishing: bool,
}

impl Driver {
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<News>) {
        let mut batch = Vec::new();
        let mut alarm = std::pin::pin!(tokio::time::sleep(LONGEST_SLEEP));
        while !(self.finishing && self.scheduler.has_stopped()) {
            tokio::select! {
                biased;
                _ = inbox.recv_many(&mut batch, NEWS_A_TURN) => {}
                () = &mut alarm => {}
            }
            let now = clock::now();
            for news in batch.drain(..) {
                self.report(news, now);
            }
            for action in self.scheduler.poll(now) {
                self.carry_out(action);
            }
            let sleep = self.scheduler.next_wake().map_or(LONGEST_SLEEP, |at| at.since(now));
            let deadline = Instant::now() + sleep.min(LONGEST_SLEEP);
            if alarm.is_elapsed() || deadline < alarm.deadline() {
                alarm.as_mut().reset(deadline);
            }
        }
    }

    fn report(&mut self, news: News, now: Timestamp) {
        let scheduler = &mut self.scheduler;
        match news {
            News::Committed(round, deliveries) => {
                round.settlements.iter().for_each(|settlement| scheduler.recorded(settlement, now));
                deliveries
                    .into_iter()
                    .for_each(|(lane, pending)| scheduler.committed(lane, pending, now));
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
                scheduler.finished(launch, outcome, duration, rand::random(), now);
            }
            News::Abandoned(launch) => scheduler.abandoned(launch, now),
            News::AppsChanged(apps, done) => {
                apps.into_iter().for_each(|app| scheduler.app_changed(app, now));
                let _ = done.send(());
            }
            News::Wake(lanes) => {
                lanes.into_iter().for_each(|(lane, due_at)| scheduler.wake(lane, due_at, now))
            }
            News::StopStarting => scheduler.stop(),
            News::Finish => self.finishing = true,
        }
    }

    fn carry_out(&self, action: Action) {
        let work = match action {
            Action::LoadEndpoint(lane, generation) => Work::LoadEndpoint(lane, generation),
            Action::LoadWindow(request, generation) => Work::LoadWindow(request, generation),
            Action::Record(settlement) => Work::Record(settlement),
            Action::Send(launch) => {
                let (store, egress, news) =
                    (self.store.clone(), self.egress.clone(), self.dispatcher.news.clone());
                tokio::spawn(async move {
                    news.send(attempt::make(launch, &store, &egress).await).is_ok()
                });
                return;
            }
        };
        // If the writer has stopped, the engine ends and takes the driver with it.
        let _ = self.dispatcher.work.send(work);
    }
}
