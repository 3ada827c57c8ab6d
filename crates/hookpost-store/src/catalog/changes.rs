//! How caches learn of changes.
//!
//! Every change counts up one row first. That makes changes take turns, so their versions commit
//! in order, and a reader that has seen a version has missed none before it.

use crate::sql::{Row, Session, Sql};
use crate::{Result, StoreError};
use hookpost_core::ids::AppKey;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CatalogVersion {
    number: i64,
    /// Tells one run of a database server from another.
    server_run: i64,
}

impl CatalogVersion {
    /// Whether this is `earlier` with only changes added. After a failover to a replica that
    /// lagged, or a restore, changes may also be gone, and their numbers are used again.
    pub fn continues(self, earlier: Self) -> bool {
        self.server_run == earlier.server_run && self.number >= earlier.number
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CatalogChanges {
    pub version: CatalogVersion,
    /// The apps whose settings, endpoints, circuits or pending deliveries a person has changed.
    pub apps: Vec<AppKey>,
}

pub fn next_version() -> Sql {
    sql!("UPDATE installation SET catalog_version = catalog_version + 1")
}

/// Assigns the version of the change under way, for a `SET`.
pub const CHANGED_NOW: &str = "changed_in = (SELECT catalog_version FROM installation)";

pub fn mark_app(app: AppKey) -> Sql {
    sql!(format!("UPDATE apps SET {CHANGED_NOW} WHERE key = ?"), app)
}

impl crate::Shared {
    pub(crate) async fn begin_change(&self) -> Result<Session> {
        let mut tx = self.backend.begin().await?;
        let under_own_key = sql!("WHERE master_key_id = ?", self.master_key.id());
        if tx.execute(next_version().then(under_own_key)).await? == 0 {
            return Err(StoreError::Unavailable("its master key has been replaced".into()));
        }
        Ok(tx)
    }

    /// Makes a change of one statement, and says whether it found a row.
    pub(crate) async fn change(&self, statement: Sql) -> Result<bool> {
        let mut tx = self.begin_change().await?;
        let found = tx.execute(statement).await? > 0;
        tx.commit().await?;
        Ok(found)
    }
}

impl crate::ChangeFeed {
    pub async fn version(&self) -> Result<CatalogVersion> {
        let select =
            format!("SELECT catalog_version, {} FROM installation", self.backend.server_run());
        let read =
            |row: &mut Row| Ok(CatalogVersion { number: row.take()?, server_run: row.take()? });
        let version = self.backend.read_urgently().await?.first(sql!(select), read).await?;
        version.ok_or(StoreError::unreadable("a catalog version"))
    }

    /// If the present version doesn't continue `seen`, every app counts as changed.
    pub async fn since(&self, seen: CatalogVersion) -> Result<CatalogChanges> {
        let version = self.version().await?;
        let mut apps = Vec::new();
        if version != seen {
            let since = if version.continues(seen) { seen.number } else { -1 };
            let select = "SELECT key FROM apps WHERE changed_in > ?";
            apps = self.backend.read_urgently().await?.all(sql!(select, since), Row::take).await?;
        }
        Ok(CatalogChanges { version, apps })
    }
}
