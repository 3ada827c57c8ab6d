//! Hookpost over HTTP: the API, Svix's API, the inbound URLs, the console and the listeners that serve them.
//!
//! A handler only translates between HTTP and a call to `hookpost-service`. The APIs, the inbound
//! URLs and the console never import each other, and the code that they share is in `web`. Only the
//! [`Scraper`] reads from the store directly.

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
mod svix;
mod web;

pub use scrape::Scraper;
pub use web::state::{AppState, Config};
