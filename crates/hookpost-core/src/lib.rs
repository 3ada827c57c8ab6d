//! Hookpost's rules. Nothing here touches a socket, a database or the clock: time and randomness
//! are arguments.

#[macro_use]
mod text;

pub mod access;
pub mod address;
pub mod alert;
pub mod breaker;
pub mod callback_url;
pub mod clock;
pub mod controls;
pub mod custom_profile;
pub mod delivery;
pub mod endpoint;
pub mod event;
pub mod event_schema;
pub mod filter;
pub mod headers;
pub mod history;
pub mod ids;
pub mod inbound;
pub mod profile;
pub mod queue;
pub mod replay;
pub mod request;
pub mod response;
pub mod retry;
pub mod scheduler;
pub mod secret;
pub mod sender_headers;
pub mod shard;
pub mod signing;
pub mod time;
pub mod url_secrets;

pub use text::Invalid;
