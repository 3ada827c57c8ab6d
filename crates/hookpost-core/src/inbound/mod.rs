//! The rules for the webhooks that sources receive.

mod credentials;
mod identity;
mod outcome;
mod pointers;

pub use credentials::secret_warning;
pub use hookpost_verify::Pointer;
pub use identity::{DedupKeys, EventIdentity, Recency, VerifiedRequest, normalize_id, readable_id};
pub use outcome::InboundOutcome;
pub use pointers::Pointers;
