//! The `hookpost` program: its settings, its commands, and the wiring that starts a server.

#![warn(missing_docs)]

pub mod cli;
pub mod server;
mod text_file;
mod trust;

pub use hookpost_engine::transport::http::{Resolver, SystemResolver};
