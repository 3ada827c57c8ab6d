//! Deliveries that must be sent one at a time share an ordering group. The scheduler loads only the
//! group's head, so a blocked group costs nothing however long it grows.
//!
//! # Invariants
//!
//! - A transaction that adds to a group or ends its head then advances the group: if it has no
//!   head, its oldest delivery becomes the head.
//! - A head stays the head, even if an older delivery commits later.
//! - A scheduled delivery stays out of its group until it is due, and then joins at the tail.
//!
//! In the `pending` table, `line` is the group's name, `place` is the position in the group, and
//! `waiting` is a [`Waiting`].

use hookpost_core::ids::LaneId;
use std::sync::Arc;

/// Identifies an ordering group. Groups sort by app first, which is the order of their locks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderingGroup {
    pub lane: LaneId,
    /// A resource's id, or empty if the whole endpoint is one group.
    pub name: Arc<str>,
}

/// The values of `pending.waiting`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Waiting {
    /// The delivery is a head, or is in no group.
    No = 0,
    BehindHead = 1,
    /// The delivery joins its group when it is due.
    Scheduled = 2,
}
