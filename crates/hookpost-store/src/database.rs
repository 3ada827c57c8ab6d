//! Connects to a database, before its master key is known and before its schema is migrated.

use crate::backend::Backend;
use crate::copy::reject_unfinished_copy;
use crate::error::{OpenError, Result};
use crate::master_key::MasterKey;
use crate::postgres::{Cluster, Postgres, PostgresAddress};
use crate::sqlite::Sqlite;
use crate::statements::installation;
use hookpost_core::ids::NodeId;
use std::path::Path;
use std::sync::Arc;

/// A database that can be reached, and that has not been written to yet.
pub struct Database {
    pub(crate) backend: Arc<dyn Backend>,
    /// Present on PostgreSQL, where several nodes can share the database.
    pub cluster: Option<Cluster>,
}

impl Database {
    /// Opens or creates the SQLite database in `folder`, and locks the folder against other
    /// processes.
    pub async fn sqlite(folder: &Path) -> Result<Self, OpenError> {
        Ok(Self { backend: Arc::new(Sqlite::open(folder)?), cluster: None })
    }

    /// Connects to PostgreSQL. `address` may go through a connection pooler, and `direct` must
    /// reach the same database without one.
    pub async fn postgres(
        address: &PostgresAddress,
        direct: &PostgresAddress,
        node: NodeId,
    ) -> Result<Self, OpenError> {
        let postgres = Postgres::connect(address, direct, node).await?;
        reject_unfinished_copy(&postgres).await?;
        let cluster = postgres.cluster(address, direct);
        if !cluster.receives_own_notifications().await? {
            return Err(OpenError::NoNotifications);
        }
        Ok(Self { backend: Arc::new(postgres), cluster: Some(cluster) })
    }

    /// Returns whether the database has no schema yet, and therefore no master key either.
    pub async fn is_new(&self) -> Result<bool> {
        Ok(!self.backend.read().await?.has_schema().await?)
    }

    /// Returns whether the database's secrets are encrypted with `key`. It is false for a new
    /// database.
    pub async fn is_encrypted_with(&self, key: &MasterKey) -> Result<bool> {
        let mut session = self.backend.read().await?;
        Ok(session.has_schema().await?
            && session.value(installation::has_master_key(key.id())).await?)
    }
}
