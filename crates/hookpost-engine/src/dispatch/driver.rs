//! Runs the scheduler: tells it what has happened and what time it is, and carries out its actions.

use super::attempt::AttemptContext;
use super::loader::LoaderHandle;
use super::result_buffer::ResultBuffer;
use super::scheduler_handle::{DriverInbox, DueLanes, SchedulerEvent, SchedulerHandle};
use super::writer_handle::{WriterHandle, WriterRequest};
use crate::consumers::Consumers;
use crate::transport::Receiver;
use hookpost_core::ids::LaneId;
use hookpost_core::scheduler::{Action, Limits, Scheduler};
use hookpost_core::shard::ShardSet;
use hookpost_core::time::Timestamp;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const MAX_EVENTS_PER_POLL: usize = 1024;
/// Due times follow the wall clock and timers do not, so the time is read again at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Where the driver gets the time and random numbers. The simulation has its own.
#[derive(Clone, Copy)]
pub struct Environment {
    pub now: fn() -> Timestamp,
    /// Returns a number in `0..1`.
    pub random: fn() -> f64,
}

/// The tasks that the driver gives work to.
pub struct Peers {
    pub writer: WriterHandle,
    pub loader: LoaderHandle,
    /// In a cluster, takes the due lanes that other nodes must be notified of.
    pub other_nodes: Option<mpsc::UnboundedSender<DueLanes>>,
    pub consumers: Consumers,
}

pub struct Driver {
    scheduler: Scheduler<Receiver>,
    environment: Environment,
    handle: SchedulerHandle,
    inbox: DriverInbox,
    peers: Peers,
    results: ResultBuffer,
    attempts: Arc<AttemptContext>,
    has_lease: bool,
    is_finishing: bool,
}

impl Driver {
    pub fn new(
        limits: Limits,
        environment: Environment,
        (handle, inbox): (SchedulerHandle, DriverInbox),
        peers: Peers,
    ) -> Self {
        let attempts = AttemptContext {
            loader: peers.loader.clone(),
            scheduler: handle.clone(),
            lease_expired: CancellationToken::new(),
        };
        Self {
            scheduler: Scheduler::new(limits),
            environment,
            handle,
            inbox,
            peers,
            results: ResultBuffer::default(),
            attempts: Arc::new(attempts),
            has_lease: false,
            is_finishing: false,
        }
    }

    /// Ends after [`SchedulerHandle::finish`], once every result is recorded.
    pub async fn run(mut self) {
        let mut events = Vec::new();
        let mut timer = std::pin::pin!(tokio::time::sleep(LONGEST_SLEEP));
        let mut may_start_more = false;
        while !(self.is_finishing && self.scheduler.has_stopped()) {
            if may_start_more {
                tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                _ = self.inbox.events.recv_many(&mut events, MAX_EVENTS_PER_POLL) => {}
                () = async {}, if may_start_more => {}
                () = &mut timer => {}
            }
            if self.has_lease && !self.handle.freshness().has_lease() {
                self.stop_sending();
            }
            let (now, instant) = ((self.environment.now)(), Instant::now());
            self.scheduler.commits_began(self.handle.latest_commit());
            for event in events.drain(..) {
                self.apply(event, now);
            }
            may_start_more = self.poll(now, instant);
            let deadline = self.next_wake(now, instant);
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
        }
    }

    /// Carries out the scheduler's actions, and returns whether it can start more attempts at once.
    fn poll(&mut self, now: Timestamp, instant: Instant) -> bool {
        let freshness = self.handle.freshness();
        let start_deadline = freshness.start_deadline();
        let may_poll = self.scheduler.needs_poll(now) && freshness.is_fresh();
        let actions =
            if may_poll { self.scheduler.poll(now) } else { self.scheduler.take_actions() };
        let Peers { writer, loader, consumers, .. } = &self.peers;
        for action in actions {
            match action {
                Action::LoadEndpoint(lane, tenant, at) => loader.load_endpoint(lane, tenant, at),
                Action::LoadWindow(request, generation) => loader.load_window(request, generation),
                Action::Record(result) => self.results.push(*result, instant),
                Action::WakeConsumers(lane) => consumers.wake_anywhere(lane),
                Action::Send(dispatch) => {
                    tokio::spawn(self.attempts.clone().run(dispatch, start_deadline));
                }
            }
        }
        if let Some(results) = self.results.take_if_due(instant) {
            writer.send(WriterRequest::Record(results, None));
        }
        may_poll && self.scheduler.may_start_more()
    }

    fn next_wake(&self, now: Timestamp, instant: Instant) -> Instant {
        // An overdue lane is waiting for the catalog to be checked, and that wakes the driver.
        let next_lane = self.scheduler.next_wake().filter(|&at| at > now);
        let wake = instant + next_lane.map_or(LONGEST_SLEEP, |at| at.since(now).min(LONGEST_SLEEP));
        self.results.due_at().map_or(wake, |due_at| due_at.min(wake))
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
        self.scheduler.set_owned_shards(shards, (self.environment.now)())
    }

    fn apply(&mut self, event: SchedulerEvent, now: Timestamp) {
        let scheduler = &mut self.scheduler;
        match event {
            SchedulerEvent::CommitEnded(commit, results, deliveries) => {
                self.notify_owners(deliveries.iter().map(|new| (new.lane, new.pending.due_at)));
                self.peers.consumers.wake_here(deliveries.iter().map(|new| new.lane));
                for results in results
                    .chunk_by(|a, b| (a.lane, a.is_from_scheduler) == (b.lane, b.is_from_scheduler))
                {
                    match results[0].is_from_scheduler {
                        true => {
                            results.iter().for_each(|result| self.scheduler.recorded(result, now))
                        }
                        // A lease has ended, which makes room for another, or schedules a retry.
                        false => self.peers.consumers.wake_anywhere(results[0].lane),
                    }
                }
                self.scheduler.commit_ended(commit, deliveries, now);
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
                scheduler.finished(dispatch, report, (self.environment.random)(), now);
            }
            SchedulerEvent::Cancelled(dispatch) => scheduler.cancelled(dispatch, now),
            SchedulerEvent::Abandoned(dispatch) => scheduler.abandoned(dispatch, now),
            SchedulerEvent::Sent(lane) => scheduler.sent(lane, now),
            SchedulerEvent::CatalogChanged(apps, endpoints, done) => {
                self.peers.consumers.wake_apps_here(&apps);
                self.peers.consumers.wake_here(endpoints.iter().copied());
                apps.into_iter().for_each(|app| scheduler.app_changed(app, now));
                endpoints.into_iter().for_each(|lane| scheduler.endpoint_changed(lane, now));
                let _ = done.send(());
            }
            SchedulerEvent::Wake(lanes) => {
                self.peers.consumers.wake_here(lanes.iter().map(|(lane, _)| *lane));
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
            SchedulerEvent::ListOutstanding(lane, reply) => {
                drop(reply.send(scheduler.outstanding(lane)))
            }
            SchedulerEvent::StopStarting => scheduler.stop(),
            SchedulerEvent::Finish => self.is_finishing = true,
        }
    }

    /// Notifies the other nodes of those lanes that this node does not own.
    fn notify_owners(&self, lanes: impl Iterator<Item = (LaneId, Timestamp)>) {
        let Some(other_nodes) = &self.peers.other_nodes else { return };
        let others: DueLanes =
            lanes.filter(|(lane, _)| !self.scheduler.owned_shards().has_app(lane.app)).collect();
        if !others.is_empty() {
            let _ = other_nodes.send(others);
        }
    }
}
