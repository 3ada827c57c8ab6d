//! What every database must do.

mod catalog;
mod fixture;
mod leases;
mod log;
mod queue;
mod tables;
