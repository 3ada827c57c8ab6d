//! How other tasks talk to the writer.

use super::admission::{Admission, AdmissionPermit};
use crate::error::SubmitError;
use hookpost_core::ids::LaneId;
use hookpost_core::queue::{DeliveryResult, WindowRequest};
use hookpost_core::scheduler::Generation;
use hookpost_store::{NewEvent, PublishResult};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{mpsc, oneshot, watch};

/// Over a network, a database that has gone away can look like one that is slow.
const CLUSTER_COMMIT_TIMEOUT: Duration = Duration::from_millis(4500);
const STUCK_AFTER: Duration = Duration::from_secs(2);

pub enum WriterRequest {
    /// If the commit fails, the reply's sender is dropped.
    Publish(Vec<Arc<NewEvent>>, oneshot::Sender<PublishResult>, AdmissionPermit),
    Record(DeliveryResult),
    LoadEndpoint(LaneId, Generation),
    LoadWindow(WindowRequest, Generation),
}

#[derive(Clone)]
pub struct WriterHandle {
    requests: mpsc::UnboundedSender<WriterRequest>,
    admission: Admission,
    in_cluster: bool,
    busy_since: watch::Receiver<Option<Instant>>,
}

/// The writer's end of a [`WriterHandle`].
pub struct WriterInbox {
    pub(super) requests: mpsc::UnboundedReceiver<WriterRequest>,
    /// Since when the writer has been working without finishing any of its work.
    pub(super) busy_since: watch::Sender<Option<Instant>>,
}

impl WriterHandle {
    pub fn new(in_cluster: bool) -> (Self, WriterInbox) {
        let (requests, request_receiver) = mpsc::unbounded_channel();
        let (busy_sender, busy_since) = watch::channel(None);
        let handle = Self { requests, admission: Admission::default(), in_cluster, busy_since };
        (handle, WriterInbox { requests: request_receiver, busy_since: busy_sender })
    }

    /// Stores all of the events or none of them, and returns once that is on disk.
    pub async fn commit(&self, events: Vec<Arc<NewEvent>>) -> Result<PublishResult, SubmitError> {
        let (reply, result) = oneshot::channel();
        let permit = self.admission.admit(&events)?;
        self.send(WriterRequest::Publish(events, reply, permit));
        let result = if self.in_cluster {
            tokio::time::timeout(CLUSTER_COMMIT_TIMEOUT, result).await.ok().and_then(Result::ok)
        } else {
            result.await.ok()
        };
        result.ok_or(SubmitError::Unconfirmed)
    }

    /// Whether the writer has made no progress for a while, and an empty commit fails too.
    pub async fn is_stuck(&self) -> bool {
        let is_late = self.busy_since.borrow().is_some_and(|since| since.elapsed() > STUCK_AFTER);
        // A node that is not ready gets no events, so only a commit of its own shows its recovery.
        is_late && self.commit(Vec::new()).await.is_err()
    }

    pub fn has_stopped(&self) -> bool {
        self.requests.is_closed()
    }

    /// Does nothing if the writer has stopped, in which case the engine is ending.
    pub(super) fn send(&self, request: WriterRequest) {
        let _ = self.requests.send(request);
    }
}
