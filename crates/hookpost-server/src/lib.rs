//! Hookpost over HTTP: the API, the inbound URLs, the console and the listeners that serve them.
//!
//! A handler only translates between HTTP and a call of `hookpost-service`. The API, the inbound
//! URLs and the console never import each other; what they have in common is in `web`.

#![warn(missing_docs)]

mod api;
mod console;
mod health;
mod inbound;
#[cfg(test)]
mod layering;
pub mod listener;
mod metrics;
mod openapi;
pub mod paths;
pub mod router;
mod scrape;
mod web;

pub use scrape::Scraper;
pub use web::state::{AppState, Config};
