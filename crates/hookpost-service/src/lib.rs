//! What users can do, and who may do it. The API, the console and the commands all use the request
//! and reply types of this crate. It has no routes and no SQL, and it sees HTTP headers only in
//! [`inbound`], because senders sign them.
//!
//! Each public module has one service, with its requests and replies. [`Services`] lists them all.
//! Doc comments on requests and replies become the descriptions in the OpenAPI document.
//!
//! # Invariants
//!
//! - An action that needs a permission takes a scope from [`access`] as proof of it.
//! - A write that can make a cached record stale goes through [`hookpost_engine::CatalogSync`], so
//!   that every node has seen it when the action returns.
//! - A stored secret is returned in full only by the action that creates or replaces it. The
//!   exception is an endpoint of Svix's API, and each read of its secret is recorded.

#![warn(missing_docs)]

pub mod access;
pub mod apps;
pub mod audit;
mod background_count;
pub mod backlog;
pub mod backlog_actions;
mod backlog_summaries;
pub mod compression;
mod devices;
mod directory;
pub mod endpoint_tests;
pub mod endpoints;
pub mod erasure;
pub mod error;
pub mod event_types;
mod expose;
pub mod filter_trials;
pub mod history;
pub mod idempotency;
pub mod inbound;
pub mod input;
pub mod limits;
pub mod log;
pub mod log_contents;
pub mod login;
mod login_limits;
pub mod metrics;
pub mod nodes;
pub mod overview;
mod passwords;
pub mod portal;
pub mod portal_settings;
pub mod profiles;
pub mod publish;
pub mod pull;
mod quotas;
mod recent_events;
pub mod recovery;
pub mod replays;
mod retention;
mod schema_validator;
mod schemas;
pub mod search;
mod services;
pub mod sources;
pub mod sso;
pub mod subscriptions;
pub mod tenants;
pub mod tokens;
pub mod transformation_trials;
pub mod users;
pub mod wait_reasons;

pub use services::{Config, Services};

// These records appear in the services' signatures. They are exported here so that a handler never
// has to import the store.
pub use hookpost_engine::blocking::block_if_large;
pub use hookpost_engine::clock::now;
pub use hookpost_store::{
    AccessibleTenant, AttemptFilter, AttemptTotals, DeliveryFilter, LabelFilter, OpenCircuit,
    PageRequest, PendingChange, SourceSettings,
};
