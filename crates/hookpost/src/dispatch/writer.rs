//! Commits whatever has gathered, with no timer, and then answers the scheduler's loads. It does
//! one thing at a time, which is what gives the scheduler its one order of news.

use super::driver::News;
use super::waiting_room::Seat;
use super::{Dispatcher, alerts};
use crate::clock;
use crate::metrics::METRICS;
use hookpost_core::profile::Profiles;
use hookpost_core::queue::{LaneId, Settlement, WindowRequest};
use hookpost_core::scheduler::{Generation, LoadedEndpoint, StoredCircuit};
use hookpost_core::target::Target;
use hookpost_store::{Answer, LaneEndpoint, NewEvent, Round, Store, StoreError};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot};

/// A round takes no further publish once it has this many body bytes.
const ROUND_BYTES: usize = 16 << 20;
const LOADS_A_ROUND: usize = 256;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(200);

pub enum Work {
    /// If the commit fails, the reply is dropped.
    Publish(Vec<Arc<NewEvent>>, oneshot::Sender<Answer>, Seat),
    Record(Settlement),
    LoadEndpoint(LaneId, Generation),
    LoadWindow(WindowRequest, Generation),
}

#[derive(Default)]
struct Gathered {
    round: Round,
    round_bytes: usize,
    /// On a disk that is nearly full, results can fit where events don't.
    has_refused_publishes: bool,
    replies: Vec<oneshot::Sender<Answer>>,
    endpoints: VecDeque<(LaneId, Generation)>,
    windows: VecDeque<(WindowRequest, Generation)>,
}

impl Gathered {
    fn add(&mut self, work: Work) {
        match work {
            Work::Publish(events, reply, _seat) => {
                self.round_bytes +=
                    events.iter().map(|event| event.payload.body.len()).sum::<usize>();
                self.round.publishes.push(events);
                self.replies.push(reply);
            }
            Work::Record(settlement) => self.round.settlements.push(settlement),
            Work::LoadEndpoint(lane, generation) => self.endpoints.push_back((lane, generation)),
            Work::LoadWindow(request, generation) => self.windows.push_back((request, generation)),
        }
    }

    fn has_writes(&self) -> bool {
        !self.round.publishes.is_empty() || !self.round.settlements.is_empty()
    }

    fn is_empty(&self) -> bool {
        !self.has_writes() && self.endpoints.is_empty() && self.windows.is_empty()
    }
}

pub struct Writer {
    pub store: Store,
    pub profiles: Profiles,
    pub dispatcher: Dispatcher,
}

impl Writer {
    pub async fn run(self, mut inbox: mpsc::UnboundedReceiver<Work>) {
        let mut gathered = Gathered::default();
        loop {
            if gathered.is_empty() {
                let Some(work) = inbox.recv().await else { return };
                gathered.add(work);
            }
            while gathered.round_bytes < ROUND_BYTES
                && let Ok(work) = inbox.try_recv()
            {
                gathered.add(work);
            }
            let busy_since = &self.dispatcher.0.writer_busy_since;
            busy_since.send_modify(|since| *since = since.or_else(|| Some(Instant::now())));
            match self.work_off(&mut gathered).await {
                Ok(()) if gathered.has_refused_publishes => {}
                Ok(()) => busy_since.send_modify(|since| *since = None),
                Err(error) => {
                    tracing::error!(%error, "the queue is held up");
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }

    /// Results and loads that fail stay in `gathered`, and are tried until they succeed.
    async fn work_off(&self, gathered: &mut Gathered) -> Result<(), StoreError> {
        let has_publishes = !gathered.replies.is_empty();
        let committed = if gathered.has_writes() { self.commit(gathered).await } else { Ok(()) };
        match committed {
            Ok(()) => {}
            // Results may use the reserve, so they and the loads go on without the publishes.
            Err(StoreError::DiskFull) if has_publishes => {
                if gathered.has_writes() {
                    self.commit(gathered).await?;
                }
            }
            Err(error) => return Err(error),
        }
        if !gathered.endpoints.is_empty() {
            self.load_endpoints(&mut gathered.endpoints).await?;
        }
        if !gathered.windows.is_empty() {
            self.load_windows(&mut gathered.windows).await?;
        }
        committed
    }

    async fn commit(&self, gathered: &mut Gathered) -> Result<(), StoreError> {
        let mut round = std::mem::take(&mut gathered.round);
        let replies = std::mem::take(&mut gathered.replies);
        gathered.round_bytes = 0;
        let alerts = alerts::prepare(&self.store, &self.profiles, &round.settlements).await;
        round.alerts =
            alerts.inspect_err(|_| gathered.round.settlements.clone_from(&round.settlements))?;
        let round = Arc::new(round);
        let began = Instant::now();
        let committed = self.store.commit(&round).await;
        METRICS.committed(&round, &committed, began.elapsed());
        if !replies.is_empty() {
            gathered.has_refused_publishes = committed.is_err();
        }
        let committed = committed.inspect_err(|_| {
            // It may have committed all the same, so these lanes look for themselves.
            let now = clock::now();
            let events = round.events().chain(round.alerts.iter().map(|alert| &alert.event));
            self.dispatcher
                .wake_anywhere(events.flat_map(|event| event.lanes()).map(|lane| (lane, now)));
            gathered.round.settlements.clone_from(&round.settlements);
        })?;

        if round.settlements.iter().any(|settlement| settlement.disables.is_some()) {
            self.dispatcher.standing().check_wanted.notify_one();
        }
        self.dispatcher.tell(News::Committed(round, committed.deliveries));
        if !committed.heads.is_empty() {
            self.dispatcher.wake_anywhere(committed.heads);
        }
        for (reply, answer) in replies.into_iter().zip(committed.answers) {
            // The client may have hung up; its event is sent regardless.
            let _ = reply.send(answer);
        }
        Ok(())
    }

    async fn load_endpoints(
        &self,
        asked: &mut VecDeque<(LaneId, Generation)>,
    ) -> Result<(), StoreError> {
        let lanes: Vec<LaneId> = asked.iter().take(LOADS_A_ROUND).map(|(lane, _)| *lane).collect();
        let found = self.store.lane_endpoints(&lanes).await?;
        let answers = asked.drain(..lanes.len()).zip(found).map(|((lane, generation), found)| {
            let loaded = self.prepare(found).unwrap_or_else(|error| {
                tracing::error!(endpoint_key = lane.endpoint.0, %error, "an endpoint can't be sent to");
                LoadedEndpoint::Gone
            });
            (lane, generation, loaded)
        });
        self.dispatcher.tell(News::Endpoints(answers.collect()));
        Ok(())
    }

    fn prepare(&self, found: LaneEndpoint) -> anyhow::Result<LoadedEndpoint> {
        let (app, endpoint, circuits) = match found {
            LaneEndpoint::Live { app, endpoint, circuits } => (app, *endpoint, circuits),
            LaneEndpoint::Deleted => return Ok(LoadedEndpoint::Deleted),
            LaneEndpoint::AppDeleted => return Ok(LoadedEndpoint::Gone),
            LaneEndpoint::Unreadable(cause) => anyhow::bail!(cause),
        };
        let target = Target::new(endpoint, app.tenant, app.id, &self.profiles)?;
        let open_until = circuits.open_until(target.circuit.as_ref());
        Ok(LoadedEndpoint::Known(
            Arc::new(target),
            StoredCircuit { open_until, resets: app.circuit_resets },
        ))
    }

    async fn load_windows(
        &self,
        asked: &mut VecDeque<(WindowRequest, Generation)>,
    ) -> Result<(), StoreError> {
        let requests: Vec<_> =
            asked.iter().take(LOADS_A_ROUND).map(|(request, _)| request.clone()).collect();
        let windows = self.store.windows(&requests).await?;
        let answers = (asked.drain(..requests.len()).zip(windows))
            .map(|((request, generation), window)| (request.lane, generation, window));
        self.dispatcher.tell(News::Windows(answers.collect()));
        Ok(())
    }
}
