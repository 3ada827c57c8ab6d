//! Completes the OpenAPI document that the handlers' annotations describe.

mod document;
mod glossary;

pub use document::{Document, needing_tenant, needing_token};
