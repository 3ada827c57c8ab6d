//! Completes the OpenAPI document that the handlers' annotations describe.

mod document;
mod glossary;
mod roles;

pub use document::{Document, with_idempotency_key, with_tenant_header, with_token_security};
