//! The server's settings. Each is a flag, an environment variable and a key in the config file, in
//! that order of precedence.
//!
//! To add a setting, add a field to [`Settings`]. That is its only declaration.

mod definition;
mod loading;
mod values;

pub use definition::Settings;
pub(crate) use definition::{DEFAULT_DATA, DEFAULT_LISTEN};
pub(crate) use loading::{add_flags, load};
pub use values::{ListenAddress, LogFormat, LogLevel, Network, Period, PublicUrl, WebOrigin};
