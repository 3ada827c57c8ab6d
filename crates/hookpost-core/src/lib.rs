//! Hookpost's records and rules, and the scheduler that decides what is sent when.
//!
//! Nothing in this crate uses a socket, a database or the clock. The time and random numbers are
//! arguments, so every rule can be tested deterministically.
//!
//! - Records: [`ids`], [`event`], [`endpoint`], [`delivery`], [`audit`] and [`alert`].
//! - Sending: the [`scheduler`] exchanges the types of [`queue`] with the store, and applies
//!   [`retry`], [`breaker`] and [`controls`]. It does not depend on how a delivery is sent.
//! - HTTP: [`request`] builds a request as [`signing`] says, [`address`] limits where it may go,
//!   and [`response`] classifies the result. A [`profile`] combines these policies under one name.
//! - Reaching a receiver: [`transformation`] changes the request, [`oauth2`] authorizes it, and a
//!   [`lease`] stands in for it if the endpoint's [`delivery_method`] is to pull.
//! - Receiving: [`inbound`] identifies duplicate and stale events, [`sender_headers`] selects the
//!   headers to forward, and [`diagnosis`] explains a rejected signature.

#![warn(missing_docs)]

#[macro_use]
mod text;

pub mod access;
pub mod address;
pub mod advice;
pub mod alert;
pub mod allowed_types;
pub mod attempt_headers;
pub mod audit;
pub mod breaker;
pub mod calendar;
pub mod callback_url;
mod causes;
pub mod chat;
pub mod clock;
pub mod controls;
pub mod curl;
pub mod custom_profile;
pub mod delivery;
pub mod delivery_method;
pub mod diagnosis;
pub mod endpoint;
pub mod erasure;
pub mod event;
pub mod event_schema;
pub mod fairness;
pub mod filter;
pub mod headers;
pub mod ids;
pub mod inbound;
pub mod json;
pub mod labels;
pub mod lease;
pub mod oauth2;
pub mod portal;
pub mod profile;
pub mod queue;
pub mod quota;
pub mod replay;
pub mod request;
pub mod response;
pub mod retention;
pub mod retry;
pub mod scheduler;
pub mod secret;
pub mod sender_headers;
pub mod shard;
pub mod signing;
pub mod sso_rules;
pub mod text_search;
pub mod time;
pub mod transformation;
pub mod url_masking;
pub mod url_secrets;

pub use causes::Causes;
pub use text::Invalid;
