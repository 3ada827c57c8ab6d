//! The answer at every bound.

use crate::error::{Code, Error};
use crate::metrics::{Bound, METRICS};

impl Bound {
    /// A 503 with `Retry-After`. Nothing of the request has been stored.
    pub fn refusal(self) -> Error {
        METRICS.overloaded(self);
        let message = match self {
            Self::Connections => {
                "every connection is busy; try again shortly, or raise --max-connections"
            }
            Self::Bodies => {
                "too many large requests are under way; try again shortly, or raise --max-body-memory"
            }
            Self::Answers => "too many large answers are under way; try again shortly",
            Self::Queue => "events arrive faster than the database takes them; try again shortly",
            Self::Logins => "too many passwords are being checked; try again shortly",
            Self::Schemas => "too many schemas are being compiled or applied; try again shortly",
        };
        Error { code: Code::Overloaded, ..Error::unavailable(message) }
    }
}
