//! Runs the scheduler: tells it what has happened and what time it is, and carries out its actions.

use super::attempt::AttemptContext;
use super::scheduler_handle::{DriverInbox, DueLanes, SchedulerEvent, SchedulerHandle};
use super::writer_handle::{WriterHandle, WriterRequest};
use crate::clock;
use crate::transport::Receiver;
use hookpost_core::ids::LaneId;
use hookpost_core::scheduler::{Action, Limits, Scheduler};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use hookpost_store::Queue;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const MAX_EVENTS_PER_POLL: usize = 1024;
/// Due times follow the wall clock and timers do not, so the time is read again at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

pub struct Driver {
    scheduler: Scheduler<Receiver>,
    handle: SchedulerHandle,
    inbox: DriverInbox,
    writer: WriterHandle,
    /// In a cluster, takes the due lanes that other nodes must be notified of.
    other_nodes: Option<mpsc::UnboundedSender<DueLanes>>,
    attempts: Arc<AttemptContext>,
    has_lease: bool,
    is_finishing: bool,
}

impl Driver {
    /// It sends nothing before [`SchedulerHandle::set_owned_shards`] is called.
    pub fn new(
        limits: Limits,
        queue: Queue,
        (handle, inbox): (SchedulerHandle, DriverInbox),
        writer: WriterHandle,
        other_nodes: Option<mpsc::UnboundedSender<DueLanes>>,
    ) -> Self {
        let lease_expired = CancellationToken::new();
        Self {
            scheduler: Scheduler::new(limits),
            attempts: Arc::new(AttemptContext { queue, scheduler: handle.clone(), lease_expired }),
            handle,
            inbox,
            writer,
            other_nodes,
            has_lease: false,
            is_finishing: false,
        }
    }

    /// Ends after [`SchedulerHandle::finish`], once every result is recorded.
    pub async fn run(mut self) {
        let mut events = Vec::new();
        let mut timer = std::pin::pin!(tokio::time::sleep(LONGEST_SLEEP));
        while !(self.is_finishing && self.scheduler.has_stopped()) {
            tokio::select! {
                biased;
                _ = self.inbox.events.recv_many(&mut events, MAX_EVENTS_PER_POLL) => {}
                () = &mut timer => {}
            }
            if self.has_lease && !self.handle.freshness().has_lease() {
                self.stop_sending();
            }
            let now = clock::now();
            for event in events.drain(..) {
                self.apply(event, now);
            }
            let deadline = tokio::time::Instant::now() + self.poll(now).min(LONGEST_SLEEP);
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
        }
    }

    /// Carries out the scheduler's actions, and returns how long the driver may sleep.
    fn poll(&mut self, now: Timestamp) -> Duration {
        let freshness = self.handle.freshness();
        let start_deadline = freshness.start_deadline();
        let may_poll = self.scheduler.needs_poll(now) && freshness.is_fresh();
        let actions =
            if may_poll { self.scheduler.poll(now) } else { self.scheduler.take_actions() };
        for action in actions {
            self.carry_out(action, start_deadline);
        }
        // An overdue lane is waiting for the catalog to be checked, and that wakes the driver.
        self.scheduler.next_wake().filter(|&at| at > now).map_or(LONGEST_SLEEP, |at| at.since(now))
    }

    /// Gives up every shard and cancels the attempts in flight, since another node may take over.
    fn stop_sending(&mut self) {
        tracing::warn!("this node's lease has expired, so it sends nothing until it is renewed");
        self.has_lease = false;
        self.own(ShardSet::NONE);
        self.attempts.lease_expired.cancel();
        let lease_expired = CancellationToken::new();
        self.attempts = Arc::new(AttemptContext { lease_expired, ..(*self.attempts).clone() });
    }

    fn own(&mut self, shards: ShardSet) -> ShardSet {
        self.inbox.owned.send_if_modified(|owned| std::mem::replace(owned, shards) != shards);
        self.scheduler.set_owned_shards(shards, clock::now())
    }

    fn apply(&mut self, event: SchedulerEvent, now: Timestamp) {
        let scheduler = &mut self.scheduler;
        match event {
            SchedulerEvent::Committed(batch, deliveries) => {
                self.notify_owners(deliveries.iter().map(|(lane, new)| (*lane, new.due_at)));
                for result in &batch.results {
                    self.scheduler.recorded(result, now);
                }
                for (lane, delivery) in deliveries {
                    self.scheduler.committed(lane, delivery, now);
                }
            }
            SchedulerEvent::EndpointsLoaded(endpoints) => {
                for (lane, generation, loaded) in endpoints {
                    scheduler.endpoint_loaded(lane, generation, loaded, now);
                }
            }
            SchedulerEvent::WindowsLoaded(windows) => {
                for (lane, generation, window) in windows {
                    scheduler.window_loaded(lane, generation, window, now);
                }
            }
            SchedulerEvent::Finished(dispatch, report) => {
                scheduler.finished(dispatch, report, rand::random(), now);
            }
            SchedulerEvent::Abandoned(dispatch) => scheduler.abandoned(dispatch, now),
            SchedulerEvent::Sent(lane) => scheduler.sent(lane, now),
            SchedulerEvent::AppsChanged(apps, done) => {
                apps.into_iter().for_each(|app| scheduler.app_changed(app, now));
                let _ = done.send(());
            }
            SchedulerEvent::Wake(lanes) => {
                lanes.into_iter().for_each(|(lane, due_at)| scheduler.wake(lane, due_at, now));
            }
            SchedulerEvent::WakeAnywhere(lanes) => {
                self.notify_owners(lanes.iter().copied());
                self.apply(SchedulerEvent::Wake(lanes), now);
            }
            SchedulerEvent::SetOwnedShards(shards, lease_until, busy) => {
                self.handle.freshness().set_lease(lease_until);
                self.has_lease = true;
                let _ = busy.send(self.own(shards));
            }
            SchedulerEvent::StopStarting => scheduler.stop(),
            SchedulerEvent::Finish => self.is_finishing = true,
        }
    }

    /// Notifies the other nodes of those lanes that this node does not own.
    fn notify_owners(&self, lanes: impl Iterator<Item = (LaneId, Timestamp)>) {
        let Some(other_nodes) = &self.other_nodes else { return };
        let others: DueLanes =
            lanes.filter(|(lane, _)| !self.scheduler.owned_shards().has_app(lane.app)).collect();
        if !others.is_empty() {
            let _ = other_nodes.send(others);
        }
    }

    fn carry_out(&self, action: Action<Receiver>, start_deadline: Option<Instant>) {
        self.writer.send(match action {
            Action::LoadEndpoint(lane, generation) => WriterRequest::LoadEndpoint(lane, generation),
            Action::LoadWindow(window, generation) => WriterRequest::LoadWindow(window, generation),
            Action::Record(result) => WriterRequest::Record(result),
            Action::Send(dispatch) => {
                tokio::spawn(self.attempts.clone().run(dispatch, start_deadline));
                return;
            }
        });
    }
}
