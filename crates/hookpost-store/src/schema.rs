//! Versioned migrations.

mod conversions;

use crate::backend::Backend;
use crate::sql::Session;
use crate::{MasterKey, OpenError};
use bytes::Bytes;
use conversions::Conversion;
use hookpost_core::time::Timestamp;

/// Its version is its place in [`MIGRATIONS`], from 1. Never edit one that has been released.
#[derive(Clone, Copy)]
pub struct Migration {
    /// The oldest schema version whose release can still work with the database afterwards.
    pub oldest_reader: u32,
    pub sqlite: &'static str,
    pub postgres: &'static str,
    /// What SQL can't do. It runs after the script, and changes only rows, not the schema.
    pub conversion: Option<Conversion>,
}

macro_rules! migration {
    ($name:literal, oldest_reader: $oldest_reader:literal, $conversion:expr) => {
        Migration {
            oldest_reader: $oldest_reader,
            sqlite: include_str!(concat!("../migrations/sqlite/", $name, ".sql")),
            postgres: include_str!(concat!("../migrations/postgres/", $name, ".sql")),
            conversion: $conversion,
        }
    };
}

pub const MIGRATIONS: &[Migration] = &[
    migration!("0001_initial", oldest_reader: 1, None),
    migration!("0002_attempt_urls", oldest_reader: 2, Some(Conversion::EncryptUrls)),
    migration!("0003_accounts", oldest_reader: 3, None),
    migration!("0004_recovery", oldest_reader: 4, Some(Conversion::AddBodiesToUnsignedIds)),
];

/// Brings the database up to date in one transaction, or leaves it as it is.
pub async fn prepare(
    backend: &dyn Backend,
    master_key: &MasterKey,
    migrations: &[Migration],
    now: Timestamp,
) -> Result<(), OpenError> {
    let known = migrations.len() as u32;
    if check(&mut backend.read().await?, master_key, known).await? >= known {
        return Ok(());
    }
    let mut tx = backend.begin_migration().await?;
    // Another node may have got there first.
    let version = check(&mut tx, master_key, known).await?;
    for (migration, version) in migrations.iter().zip(1u32..).skip(version as usize) {
        tx.connection().script(backend.script(migration)).await?;
        if let Some(conversion) = migration.conversion {
            conversion.run(&mut tx, master_key).await?;
        }
        tx.execute(sql!("DELETE FROM schema_version")).await?;
        let insert = "INSERT INTO schema_version (version, oldest_reader) VALUES (?, ?)";
        tx.execute(sql!(insert, version, migration.oldest_reader)).await?;
    }
    if version == 0 {
        let insert = "INSERT INTO installation (master_key_id, catalog_version) VALUES (?, 0)";
        tx.execute(sql!(insert, master_key.id())).await?;
        tx.execute(sql!("INSERT INTO tenants (id, created_at) VALUES ('default', ?)", now)).await?;
    }
    tx.commit().await?;
    Ok(backend.end_migration().await?)
}

/// The schema's version, or 0 if there is none, provided that this release may open it.
async fn check(
    session: &mut Session,
    master_key: &MasterKey,
    known: u32,
) -> Result<u32, OpenError> {
    if !session.connection().has_schema().await? {
        return Ok(0);
    }
    let needed = session.value(sql!("SELECT oldest_reader FROM schema_version")).await?;
    if needed > known {
        return Err(OpenError::NeedsNewer { needed, known });
    }
    let key_id: Bytes = session.value(sql!("SELECT master_key_id FROM installation")).await?;
    if key_id != master_key.id() {
        return Err(OpenError::WrongMasterKey);
    }
    Ok(session.value(sql!("SELECT version FROM schema_version")).await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Database;

    #[tokio::test]
    async fn migrations_run_once_in_order_and_all_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let backend = Database::sqlite(folder.path()).await.unwrap().backend;
        let key = MasterKey::parse(&MasterKey::generate()).unwrap();
        let released = MIGRATIONS.len() as u32;
        let with = async |later: &[Migration]| {
            prepare(&*backend, &key, &[MIGRATIONS, later].concat(), Timestamp(0)).await
        };
        let migration = |oldest_reader, sqlite| Migration {
            oldest_reader,
            sqlite,
            postgres: sqlite,
            conversion: None,
        };
        let adds = migration(released, "ALTER TABLE tenants ADD COLUMN extra INTEGER");
        let fails = migration(released, "UPDATE tenants SET missing = 1");
        let breaks = migration(released + 2, "UPDATE tenants SET extra = 7");

        with(&[]).await.unwrap();
        assert!(with(&[adds, fails]).await.is_err());
        with(&[adds]).await.expect("the failed run added no column");
        with(&[]).await.expect("the older release still opens it");
        with(&[adds, breaks]).await.unwrap();
        assert!(matches!(with(&[adds]).await, Err(OpenError::NeedsNewer { .. })));

        let select = sql!("SELECT sum(extra) FROM tenants");
        assert_eq!(backend.read().await.unwrap().value::<i64>(select).await.unwrap(), 7);
    }
}
