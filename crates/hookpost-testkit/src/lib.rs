//! PostgreSQL servers and databases for the tests.

#![warn(missing_docs)]

mod database;
mod programs;
mod server;

pub use database::{SERVER_VARIABLE, TestDatabase, runs_on_postgres};
pub use programs::unprivileged;
pub use server::{PASSWORD, PrivateServer};

use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use std::sync::Arc;

/// Returns the cryptography provider for TLS in tests.
#[expect(deprecated, reason = "the provider that the server is built with")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Returns a TLS configuration that trusts no certificate, for clients that require a configuration
/// but never use TLS.
pub fn trusting_nothing() -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    builder.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth()
}
