//! `hookpost export` and `hookpost apply`, which keep a tenant's configuration in a YAML file.
//!
//! An item of the file is the body of a `PUT`. The server checks it and says what it would change, so
//! these commands know no rule about its fields, only where secrets can be.

mod apply;
mod diff;
mod export;
mod file;
mod item;
mod node;
mod plan;
mod secrets;
mod tenant;

pub use apply::{Arguments as ApplyArguments, run as apply};
pub use export::{Arguments as ExportArguments, run as export};
