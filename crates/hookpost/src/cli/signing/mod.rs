//! `hookpost sign` and `hookpost verify`, which need no server.

mod curl;
mod input;
mod json_layouts;
mod mistakes;
mod saved_request;
pub mod sign;
pub mod verify;
