//! What every database must do.

mod alerts;
mod catalog;
mod fixture;
mod leases;
mod lines;
mod log;
mod queue;
mod retention;
mod tables;
