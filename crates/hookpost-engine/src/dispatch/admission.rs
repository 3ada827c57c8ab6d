//! Limits the memory of the events that are waiting for the writer.

use crate::error::SubmitError;
use hookpost_store::NewEvent;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// This is a few seconds of work, whatever the size of the events.
const CAPACITY_BYTES: usize = 96 << 20;
/// Roughly what an event and each of its deliveries take besides the body.
const EVENT_BYTES: usize = 512;
const DELIVERY_BYTES: usize = 256;

#[derive(Clone)]
pub struct Admission(Arc<Semaphore>);

/// Dropping it frees the memory for other events.
pub type AdmissionPermit = OwnedSemaphorePermit;

impl Default for Admission {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(CAPACITY_BYTES)))
    }
}

impl Admission {
    /// Never waits. A batch that is larger than the capacity is admitted when nothing else is.
    pub fn admit(&self, events: &[Arc<NewEvent>]) -> Result<AdmissionPermit, SubmitError> {
        let size = |event: &Arc<NewEvent>| {
            EVENT_BYTES + event.payload.body.len() + event.routes.len() * DELIVERY_BYTES
        };
        let bytes = events.iter().map(size).sum::<usize>().min(CAPACITY_BYTES);
        self.0.clone().try_acquire_many_owned(bytes as u32).map_err(|_| SubmitError::Overloaded)
    }
}
