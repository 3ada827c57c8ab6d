//! Encrypts everything anew with another master key.

use crate::sql::{Row, Session};
use crate::{Database, MasterKey, Result, StoreError};
use bytes::Bytes;

/// Each has the columns `key`, `id` and `sealed`.
const SEALED_TABLES: [&str; 2] = ["endpoints", "sources"];
/// It has the same columns. Its rows only serve the log, so a damaged one is left as it is.
const URL_TABLE: &str = "endpoint_urls";
const ROWS_A_READ: usize = 256;

#[derive(Debug, thiserror::Error)]
pub enum RotationError {
    #[error(
        "the secrets of {0} can't be decrypted, and nothing was changed; delete it, and try again"
    )]
    Undecryptable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Database {
    pub async fn is_encrypted_with(&self, key: &MasterKey) -> Result<bool> {
        Ok(!self.is_new().await? && has_key(self.backend.read().await?, key).await?)
    }
}

impl crate::KeyRotation {
    /// False if the key was replaced after this store was opened.
    pub async fn is_current(&self) -> Result<bool> {
        has_key(self.backend.read().await?, &self.master_key).await
    }

    /// It is one transaction, so an interruption leaves everything under one key or the other.
    /// Gives the number of endpoints and sources.
    pub async fn rotate(&self, new: &MasterKey) -> Result<u64, RotationError> {
        let mut tx = self.begin_change().await?;
        let mut count = 0;
        for table in SEALED_TABLES {
            count += self.seal_anew(&mut tx, table, new).await?;
        }
        self.seal_anew(&mut tx, URL_TABLE, new).await?;
        tx.execute(sql!("UPDATE installation SET master_key_id = ?", new.id())).await?;
        tx.commit().await?;
        Ok(count)
    }
}

impl crate::Shared {
    async fn seal_anew(
        &self,
        tx: &mut Session,
        table: &str,
        new: &MasterKey,
    ) -> Result<u64, RotationError> {
        let select = format!(
            "SELECT key, id, sealed FROM {table} WHERE sealed IS NOT NULL AND key > ? ORDER BY key LIMIT ?"
        );
        let update = format!("UPDATE {table} SET sealed = ? WHERE key = ?");
        let read = |row: &mut Row| Ok((row.take()?, row.take::<String>()?, row.take::<Bytes>()?));
        let (mut count, mut reached) = (0, 0i64);
        loop {
            let rows = tx.all(sql!(&select, reached, ROWS_A_READ), read).await?;
            if rows.is_empty() {
                return Ok(count);
            }
            for (key, id, sealed) in rows {
                reached = key;
                let plain = match self.master_key.unseal(&id, &sealed) {
                    Ok(plain) => plain,
                    Err(_) if table == URL_TABLE => continue,
                    Err(_) => return Err(RotationError::Undecryptable(id)),
                };
                count += tx.execute(sql!(&update, new.seal(&id, &plain), key)).await?;
            }
        }
    }
}

async fn has_key(mut session: Session, key: &MasterKey) -> Result<bool> {
    session.value(sql!("SELECT master_key_id = ? FROM installation", key.id())).await
}
