//! Applies the `retention` and `bodyRetention` fields of a request.

use crate::error::{ForField, Result};
use hookpost_core::retention::{RetentionPeriod, RetentionPolicy};

/// A `PATCH` field: it is left out, `null`, or a period.
type Field = Option<Option<RetentionPeriod>>;

/// Returns the policy with the given fields changed.
pub fn patched(stored: RetentionPolicy, events: Field, bodies: Field) -> Result<RetentionPolicy> {
    let (events, bodies) = (events.unwrap_or(stored.events), bodies.unwrap_or(stored.bodies));
    let policy = RetentionPolicy { events, bodies };
    policy.check().for_field("bodyRetention").map(|()| policy)
}
