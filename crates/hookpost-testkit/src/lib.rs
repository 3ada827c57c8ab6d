//! PostgreSQL servers and databases for the tests.

mod database;
mod server;

pub use database::{SERVER_VARIABLE, TestDatabase, runs_on_postgres};
pub use server::{PASSWORD, PrivateServer, unprivileged};

use rustls::crypto::CryptoProvider;
use rustls::{ClientConfig, RootCertStore};
use std::sync::Arc;

#[expect(deprecated, reason = "the provider that the server is built with")]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// For clients that must be given a TLS configuration, and never use it.
pub fn trusting_nothing() -> ClientConfig {
    let builder = ClientConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions();
    builder.unwrap().with_root_certificates(RootCertStore::empty()).with_no_client_auth()
}
