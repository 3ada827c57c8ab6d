//! What every database must do.

mod catalog;
mod fixture;
mod log;
mod queue;
