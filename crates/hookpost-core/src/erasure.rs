//! What an erasure selects, and its states.

use crate::ids::EventId;
use serde::{Deserialize, Serialize};

named_enum! {
    /// The state of an erasure.
    ErasureStatus {
        /// It is still erasing events.
        Running = "RUNNING",
        /// It has erased every event, and is clearing what they left in the database's files.
        Wiping = "WIPING",
        /// It has finished.
        Completed = "COMPLETED",
    }
}

/// Which events to erase. It is often personal data, so it has no `Debug`. Its JSON is a storage
/// format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ErasureSelector {
    /// The events with these ids.
    EventIds(Vec<EventId>),
    /// The events of this resource.
    ResourceId(String),
    /// The events that contain this text.
    Contains(String),
}

impl ErasureSelector {
    /// Returns the name of its field in a request.
    pub fn field(&self) -> &'static str {
        match self {
            Self::EventIds(_) => "eventIds",
            Self::ResourceId(_) => "resourceId",
            Self::Contains(_) => "contains",
        }
    }
}
