//! Erases the content of events, and keeps the record that they existed.
//!
//! Events are erased in three stages, each of which can be repeated:
//!
//! 1. They are marked, so that no replay can add a delivery.
//! 2. Their pending deliveries are cancelled, and their attempts are cleared.
//! 3. Their bodies are removed, once every scheduler knows of the cancellations.

pub mod content;
mod jobs;
mod selection;

pub use content::Eraser;
pub use jobs::{Erasure, ErasureStore, NewErasure};
pub use selection::ErasureStep;
