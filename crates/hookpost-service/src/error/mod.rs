//! The errors that actions return, and their stable codes.

mod codes;
mod overload;
mod rejection;
mod submit;

pub use codes::{Code, MEANINGS};
pub use overload::Overload;
pub use rejection::{Error, ForField, OrExists, Result, Unless};
