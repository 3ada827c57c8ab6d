//! The engine's one way out. A [`Transport`] gets a delivery to an endpoint, and reports whether it
//! was delivered, should be retried, was rejected, or the endpoint is gone.
//!
//! To add a transport, implement the trait in a module beside [`http`], and choose it in
//! [`Transports::open`]. Retries, ordering, rate limits, circuit breakers and the log then apply to
//! it without any change.

pub mod http;
mod interface;
mod registry;

pub use interface::{Delivery, Receiver, Report, Transport};
pub use registry::{OpenError, Transports};
