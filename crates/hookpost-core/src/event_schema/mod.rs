//! Checks published events against the JSON Schema of their event type.
//!
//! Schemas and events both come from users, and the `jsonschema` library limits neither its
//! recursion nor its work. So a schema is measured against fixed limits before it is compiled, and
//! each check has a budget of steps and time.

mod budget;
mod cost;
mod error;
mod graph;
mod limits;
mod patterns;
mod schema;
mod sizes;

pub use error::{CheckError, SchemaError};
pub use schema::{EventSchema, MAX_JSON_DEPTH, STACK_BYTES};
