//! `hookpost sign` and `hookpost verify`, which need no server.

mod input;
mod saved_request;
pub mod sign;
pub mod verify;
