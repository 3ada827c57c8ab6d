//! Encrypts all secrets again with a new master key.

use crate::backend::{Connections, Transaction};
use crate::catalog::changes::CatalogWriter;
use crate::error::{Result, StoreError};
use crate::master_key::MasterKey;
use crate::statements::audit::{AuditRecord, Place};
use crate::statements::installation;
use bytes::Bytes;
use hookpost_core::audit::{AuditAction, Author};
use hookpost_core::time::Timestamp;
use std::sync::Arc;

const TABLES_WITH_SECRETS: [&str; 2] = ["endpoints", "sources"];
/// Sending needs none of these rows, so a damaged one is skipped and doesn't stop the rotation.
const MINOR_TABLES: [&str; 3] = ["endpoint_urls", "idempotency_keys", "erasures"];
const ROWS_PER_READ: usize = 256;

row! {
    /// The columns that all these tables have.
    struct SealedRow {
        key: i64,
        id: String,
        sealed: Bytes,
    }
}

/// Why the master key was not replaced.
#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    /// The secrets of an endpoint or a source are damaged. Nothing was changed.
    #[error(
        "nothing was changed, because the secrets of {id} can't be decrypted; delete it, and try \
         again"
    )]
    Undecryptable {
        /// The id of the endpoint or the source.
        id: String,
        /// Why decryption failed.
        #[source]
        cause: StoreError,
    },
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Replaces the master key.
#[derive(Clone)]
pub struct KeyRotation {
    pub(crate) db: Arc<dyn Connections>,
    pub(crate) writer: CatalogWriter,
    pub(crate) master_key: Arc<MasterKey>,
}

impl KeyRotation {
    /// Returns false if the master key has been replaced since this store was opened.
    pub async fn is_current(&self) -> Result<bool> {
        self.db.read().await?.value(installation::has_master_key(self.master_key.id())).await
    }

    /// Encrypts everything with `new`, and returns the number of endpoints and sources. It is one
    /// transaction, so after an interruption everything is encrypted with the same key. The store
    /// must be opened again afterwards.
    pub async fn rotate(&self, new: &MasterKey, now: Timestamp) -> Result<u64, RotationError> {
        let mut tx = self.writer.begin().await?;
        let mut count = 0;
        for table in TABLES_WITH_SECRETS {
            count += self.reencrypt(&mut tx, table, new).await?;
        }
        for table in MINOR_TABLES {
            self.reencrypt(&mut tx, table, new).await?;
        }
        tx.execute(sql!("UPDATE installation SET master_key_id = ?", new.id())).await?;
        let record = AuditRecord::new(AuditAction::MasterKeyRotated, Place::Server);
        tx.execute(record.insert(&Author::hookpost(now))).await?;
        tx.commit().await?;
        Ok(count)
    }

    /// Returns the number of rows changed.
    async fn reencrypt(
        &self,
        tx: &mut Transaction,
        table: &str,
        new: &MasterKey,
    ) -> Result<u64, RotationError> {
        let from =
            format!("FROM {table} WHERE sealed IS NOT NULL AND key > ? ORDER BY key LIMIT ?");
        let update = format!("UPDATE {table} SET sealed = ? WHERE key = ?");
        let (mut count, mut last_key) = (0, 0i64);
        loop {
            let rows = tx.all(select!(SealedRow, from, last_key, ROWS_PER_READ)).await?;
            if rows.is_empty() {
                return Ok(count);
            }
            for SealedRow { key, id, sealed } in rows {
                last_key = key;
                let plain = match self.master_key.unseal(&id, &sealed) {
                    Ok(plain) => plain,
                    Err(_) if MINOR_TABLES.contains(&table) => continue,
                    Err(cause) => return Err(RotationError::Undecryptable { id, cause }),
                };
                count += tx.execute(sql!(&update, new.seal(&id, &plain), key)).await?;
            }
        }
    }
}
