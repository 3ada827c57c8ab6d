//! The headers of an attempt's request and response, as the log keeps them: with credentials
//! masked, and packed into few bytes.

mod masking;
mod packing;

pub use masking::{credentials_in, mask_request, response_headers};
pub use packing::{AttemptFacts, HeaderList, PackedHeaders};
