//! The Hookpost server and its command line.

mod api;
pub mod cli;
mod clock;
mod cluster;
mod compression;
mod console;
mod dispatch;
mod egress;
mod error;
mod metrics;
mod routing;
pub mod server;
mod service;
mod text_file;
mod trust;

pub use egress::{Resolver, SystemResolver};
