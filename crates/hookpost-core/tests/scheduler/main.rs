//! The scheduler on a virtual clock.

mod breaker;
mod dropping;
mod fairness;
mod retries;
mod rig;
mod shards;
