//! Commits events and results in batches, and reports each commit to the scheduler.
//!
//! A result that fails is committed again until it succeeds. Events that fail are not: their
//! publishers get an error.

use super::admission::AdmissionPermit;
use super::batching::{Batch, Batcher, Ticket};
use super::progress::{Progress, Wait};
use super::recordings::Recordings;
use super::scheduler_handle::{SchedulerEvent, SchedulerHandle};
use super::storage::Storage;
use super::writer_handle::{WriterInbox, WriterRequest};
use crate::metrics::METRICS;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hookpost_core::Causes;
use hookpost_core::ids::DeliveryKey;
use hookpost_core::queue::DeliveryResult;
use hookpost_core::scheduler::CommitNumber;
use hookpost_store::{CommittedBatch, PublishResult, StoreError, WriteBatch};
use std::collections::{BTreeSet, HashSet};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

/// A commit in flight.
struct Commit {
    number: CommitNumber,
    ticket: Ticket,
    batch: WriteBatch,
    /// The results that were taken out of the batch, for a later commit.
    postponed: Vec<DeliveryResult>,
    /// One for each publish in the batch.
    publishers: Vec<(oneshot::Sender<PublishResult>, AdmissionPermit)>,
}

struct Writer {
    batcher: Batcher,
    scheduler: SchedulerHandle,
    progress: Progress,
    recordings: Recordings,
    /// The results whose commit has failed. It may have taken effect, even after its error.
    unconfirmed: HashSet<DeliveryKey>,
}

/// Runs the writer until all of its handles are dropped.
pub async fn write(storage: impl Storage, scheduler: SchedulerHandle, inbox: WriterInbox) {
    let WriterInbox { mut requests, progress } = inbox;
    let batcher = Batcher::new(storage.writers(), Instant::now());
    let mut writer = Writer {
        batcher,
        scheduler,
        progress,
        recordings: Recordings::default(),
        unconfirmed: HashSet::new(),
    };
    let run = async |mut commit: Commit| (commit.run(&storage).await, commit);
    let mut in_flight = FuturesUnordered::new();
    loop {
        while let Ok(request) = requests.try_recv() {
            writer.add(request);
        }
        while let Some(batch) = writer.batcher.take(Instant::now()) {
            in_flight.push(run(writer.begin(batch)));
        }
        let next_begin = writer.batcher.next_begin();
        tokio::select! {
            biased;
            Some((outcome, commit)) = in_flight.next() => writer.end(commit, outcome),
            request = requests.recv() => {
                let Some(request) = request else { return };
                writer.add(request);
                // The other requests that are ready to run can then share the commit.
                tokio::task::yield_now().await;
            }
            () = async { sleep_until(next_begin.unwrap_or_else(Instant::now)).await },
                if next_begin.is_some() => {}
        }
    }
}

impl Commit {
    async fn run(&mut self, storage: &impl Storage) -> Result<CommittedBatch, StoreError> {
        self.postponed = storage.add_alerts(&mut self.batch).await?;
        storage.commit(&self.batch).await
    }
}

impl Writer {
    fn add(&mut self, mut request: WriterRequest) {
        if let WriterRequest::Record(results, done) = &mut request
            && let Some(done) = done.take()
        {
            self.recordings.add(results, done);
        }
        self.batcher.add(request);
    }

    fn begin(&mut self, Batch { publishes, results, ticket }: Batch) -> Commit {
        let (publishes, publishers) =
            publishes.into_iter().map(|it| (it.events, (it.reply, it.permit))).unzip();
        let batch = WriteBatch { publishes, results, alerts: Vec::new() };
        self.update_waits(&batch, |wait| wait.since = wait.since.or(Some(ticket.began)));
        let number = self.scheduler.begin_commit();
        Commit { number, ticket, batch, postponed: Vec::new(), publishers }
    }

    fn end(&mut self, mut commit: Commit, outcome: Result<CommittedBatch, StoreError>) {
        self.batcher.put_back(std::mem::take(&mut commit.postponed));
        METRICS.count_commit(&commit.batch, &outcome, commit.ticket.began.elapsed());
        match outcome {
            Ok(committed) => self.succeed(commit, committed),
            Err(error) => {
                tracing::error!(error = %Causes(&error), "can't update the queue");
                self.fail(commit);
            }
        }
    }

    fn succeed(&mut self, commit: Commit, committed: CommittedBatch) {
        let (Commit { number, ticket, batch, publishers, .. }, now) = (commit, Instant::now());
        self.batcher.finish(ticket, now);
        self.update_waits(&batch, |wait| *wait = Wait::default());
        if self.batcher.is_publishing() {
            self.progress.lock().publishes.since.get_or_insert(now);
        }
        if batch.results.iter().any(|result| result.disables.is_some()) {
            self.scheduler.freshness().request_check();
        }
        // If an earlier commit has applied these, this one doesn't return their groups' new heads.
        let repeated = batch.results.iter().filter(|it| self.unconfirmed.remove(&it.delivery));
        let lanes: BTreeSet<_> = repeated.map(|result| result.lane).collect();
        let CommittedBatch { publish_results, deliveries, stale_results, .. } = committed;
        self.recordings.committed(&batch.results, stale_results);
        self.scheduler.send(SchedulerEvent::CommitEnded(number, batch.results, deliveries));
        if !lanes.is_empty() {
            self.scheduler.wake_anywhere(lanes);
        }
        for ((reply, _permit), result) in publishers.into_iter().zip(publish_results) {
            // The client may have disconnected. Its event is sent regardless.
            let _ = reply.send(result);
        }
    }

    fn fail(&mut self, Commit { number, ticket, batch, .. }: Commit) {
        self.update_waits(&batch, |wait| wait.has_failed = true);
        self.scheduler.send(SchedulerEvent::CommitEnded(number, Vec::new(), Vec::new()));
        // The commit may still have taken effect, so these lanes must be read from the store.
        let events = batch.events().chain(batch.alerts.iter().map(|alert| &alert.event));
        let lanes: BTreeSet<_> = events.flat_map(|event| event.lanes()).collect();
        self.unconfirmed.extend(batch.results.iter().map(|result| result.delivery));
        self.scheduler.wake_anywhere(lanes);
        self.batcher.fail(ticket, batch.results, Instant::now());
    }

    /// Updates the wait of each kind of write that the batch has.
    fn update_waits(&self, batch: &WriteBatch, update: impl Fn(&mut Wait)) {
        let mut waits = self.progress.lock();
        if !batch.publishes.is_empty() {
            update(&mut waits.publishes);
        }
        if !batch.results.is_empty() {
            update(&mut waits.results);
        }
    }
}
