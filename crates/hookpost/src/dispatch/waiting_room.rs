//! Bounds the memory of the events that wait for the writer.

use crate::error::Result;
use crate::metrics::Bound;
use hookpost_store::NewEvent;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Seconds of work at any size of event.
const ROOM_BYTES: usize = 96 << 20;
/// Roughly what an event and each of its deliveries take beside the body.
const EVENT_BYTES: usize = 512;
const DELIVERY_BYTES: usize = 256;

pub struct WaitingRoom(Arc<Semaphore>);

/// It is free again once this is dropped.
pub type Seat = OwnedSemaphorePermit;

impl Default for WaitingRoom {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(ROOM_BYTES)))
    }
}

impl WaitingRoom {
    /// A publish that is larger than the room fits when that is empty.
    pub fn seat(&self, events: &[Arc<NewEvent>]) -> Result<Seat> {
        let size = |event: &Arc<NewEvent>| {
            EVENT_BYTES + event.payload.body.len() + event.routes.len() * DELIVERY_BYTES
        };
        let bytes = events.iter().map(size).sum::<usize>().min(ROOM_BYTES);
        self.0.clone().try_acquire_many_owned(bytes as u32).map_err(|_| Bound::Queue.refusal())
    }
}
