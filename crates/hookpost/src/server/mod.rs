//! Starts and stops a server: its settings, its keys, and the wiring of the other crates.

mod certificate;
mod database;
mod file_limit;
mod keys;
mod lifecycle;
mod profiles;
mod rotation;
pub mod settings;
mod sso;

pub use certificate::Reloader;
pub(crate) use database::postgres_address;
pub use keys::Origin;
pub(crate) use keys::{ADMIN_TOKEN_FILE, copy_key_files, create_folder};
pub use lifecycle::Server;
pub(crate) use rotation::{Rotation, rotate_master_key};
