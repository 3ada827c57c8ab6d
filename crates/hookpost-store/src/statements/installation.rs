//! The single row of `installation`, which has the catalog's version and the master key's id.
//!
//! Every change to the catalog increments the version first. The lock on that row makes changes
//! take turns, so versions commit in order, and a reader that has seen one version has also seen
//! all earlier ones.

use crate::master_key::MasterKeyId;
use crate::sql::Sql;
use hookpost_core::ids::AppKey;

/// An assignment for `apps` that marks an app as changed in this transaction's version.
pub const MARK_CHANGED: &str = "changed_in = (SELECT catalog_revision FROM installation)";

pub fn increment_version() -> Sql {
    sql!("UPDATE installation SET catalog_revision = catalog_revision + 1")
}

/// Makes the scheduler reload all of the app's lanes. The version must have been incremented first.
pub fn mark_app_changed(app: AppKey) -> Sql {
    sql!(format!("UPDATE apps SET {MARK_CHANGED} WHERE key = ?"), app)
}

/// Selects whether the database is encrypted with this key.
pub fn has_master_key(id: MasterKeyId) -> Sql {
    sql!("SELECT master_key_id = ? FROM installation", id)
}
