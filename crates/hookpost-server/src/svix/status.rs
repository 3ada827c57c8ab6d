//! Svix's numbers for the status of a delivery or an attempt.

use super::error::Result;
use super::query::Query;
use hookpost_core::delivery::DeliveryStatus;
use serde::ser::{Serialize, SerializeMap, Serializer};

/// It is written as two fields, so flatten it into its object.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Success = 0,
    Pending = 1,
    Fail = 2,
    Sending = 3,
    Canceled = 4,
}

impl Status {
    pub const ALL: [Self; 5] =
        [Self::Success, Self::Pending, Self::Fail, Self::Sending, Self::Canceled];

    pub fn of(status: DeliveryStatus, is_attempted: bool) -> Self {
        match status {
            DeliveryStatus::Succeeded => Self::Success,
            DeliveryStatus::Pending if is_attempted => Self::Sending,
            DeliveryStatus::Pending => Self::Pending,
            DeliveryStatus::Failed => Self::Fail,
            DeliveryStatus::Dropped => Self::Canceled,
        }
    }

    /// Returns the status that a list is limited to.
    pub fn wanted_by(query: &Query) -> Result<Option<Self>> {
        query
            .one_of("status", &Vec::from_iter(["0", "1", "2", "3", "4"].into_iter().zip(Self::ALL)))
    }

    /// A client that doesn't know `Canceled` must not take it for a success.
    pub fn for_client(self, knows_canceled: bool) -> Self {
        if self == Self::Canceled && !knows_canceled { Self::Fail } else { self }
    }

    pub fn name(self) -> &'static str {
        ["success", "pending", "fail", "sending", "canceled"][self as usize]
    }
}

impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("status", &(*self as u8))?;
        fields.serialize_entry("statusText", self.name())?;
        fields.end()
    }
}
