//! What the API, the inbound URLs and the console have in common: reading a request, and
//! writing a response.

pub mod body;
mod budget;
pub mod extract;
pub mod json;
pub mod peer;
pub mod reply;
pub mod state;
