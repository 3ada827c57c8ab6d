//! What this node keeps of the catalog in memory, and how that follows changes.

mod apps;
mod cache;
mod sync;

pub use apps::{AppCache, AppEntry};
pub use cache::{Cache, DependsOn};
pub use sync::CatalogSync;
