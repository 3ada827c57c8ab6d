//! The code that the APIs, the inbound URLs and the console share to read requests and write
//! responses.

pub mod audit_export;
pub mod body;
mod budget;
pub mod csv_export;
pub mod extract;
pub mod hangup;
pub mod json;
pub mod management;
pub mod peer;
pub mod reply;
pub mod response_memory;
pub mod state;
