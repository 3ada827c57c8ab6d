//! The list of migrations, and the transaction that applies those which a database lacks.

use super::conversions::Conversion;
use super::older_nodes;
use crate::backend::{Dialect, Migrator, Session};
use crate::error::OpenError;
use crate::master_key::MasterKey;
use crate::sql::WritableRow;
use crate::statements::installation;
use hookpost_core::Causes;
use hookpost_core::time::Timestamp;

/// One change to the schema. Its version is its position in [`MIGRATIONS`], counting from 1.
#[derive(Clone, Copy)]
pub struct Migration {
    /// The oldest schema version whose release can still work with the database afterwards.
    oldest_reader: u32,
    sqlite: &'static str,
    postgres: &'static str,
    /// The part that SQL can't do. It runs after the script. It may change rows but not the schema,
    /// because a copy creates its schema from the scripts alone.
    conversion: Option<Conversion>,
}

impl Migration {
    pub fn script(&self, dialect: Dialect) -> &'static str {
        match dialect {
            Dialect::Sqlite => self.sqlite,
            Dialect::Postgres => self.postgres,
        }
    }
}

macro_rules! migration {
    ($name:literal, oldest_reader: $oldest_reader:literal, $conversion:expr) => {
        Migration {
            oldest_reader: $oldest_reader,
            sqlite: include_str!(concat!("../../migrations/sqlite/", $name, ".sql")),
            postgres: include_str!(concat!("../../migrations/postgres/", $name, ".sql")),
            conversion: $conversion,
        }
    };
}

pub const MIGRATIONS: &[Migration] = &[
    migration!("0001_initial", oldest_reader: 1, None),
    migration!("0002_attempt_urls", oldest_reader: 2, Some(Conversion::EncryptUrls)),
    migration!("0003_accounts", oldest_reader: 3, None),
    migration!("0004_recovery", oldest_reader: 4, Some(Conversion::AddBodiesToUnsignedIds)),
    migration!("0005_endpoint_controls", oldest_reader: 5, None),
    migration!("0006_isolation", oldest_reader: 6, None),
    migration!("0007_receivers", oldest_reader: 7, None),
    migration!("0008_sources", oldest_reader: 8, None),
    migration!("0009_adoption", oldest_reader: 9, None),
    migration!("0010_support", oldest_reader: 10, None),
    migration!("0011_console", oldest_reader: 11, None),
];

/// Before this version, deleted rows could stay in the files, where no erasure finds them.
const FIRST_WITH_ERASURE: u32 = 10;

writable_row! {
    struct SchemaVersion {
        version: u32,
        oldest_reader: u32,
    }
}

/// Applies all missing migrations in one transaction, or leaves the database as it is.
pub async fn migrate(
    db: &dyn Migrator,
    master_key: &MasterKey,
    migrations: &[Migration],
    now: Timestamp,
) -> Result<(), OpenError> {
    let known = migrations.len() as u32;
    let found = checked_version(&mut db.read().await?, master_key, known).await?;
    // This comes before the migrations, so that it is repeated if the process is killed.
    if ((1..FIRST_WITH_ERASURE).contains(&found) || found == known && db.must_rewrite().await?)
        && let Err(error) = db.rewrite_files().await
    {
        tracing::warn!(
            cause = %Causes(&error),
            "can't rewrite the database's file, which may have old copies of rows; no erasure \
             will complete until the server is started with twice the file's size free"
        );
    }
    if found >= known {
        return Ok(());
    }
    let mut tx = db.begin_migration().await?;
    // Another node may have migrated while this one waited for the lock.
    let current = checked_version(&mut tx, master_key, known).await?;
    let shuts_out = |migration: &Migration| migration.oldest_reader > current;
    if current > 0 && migrations.iter().any(shuts_out) {
        older_nodes::shut_out(&mut tx, db.dialect()).await?;
        tracing::info!("upgrading the database, which takes a while if its log is large");
    }
    for (migration, version) in migrations.iter().zip(1u32..).skip(current as usize) {
        tx.run_script(migration.script(db.dialect())).await?;
        if let Some(conversion) = migration.conversion {
            conversion.run(&mut tx, master_key).await?;
        }
        let row = SchemaVersion { version, oldest_reader: migration.oldest_reader };
        tx.execute(sql!("DELETE FROM schema_version")).await?;
        tx.execute(row.insert_into("schema_version")).await?;
    }
    if current == 0 {
        let insert = "INSERT INTO installation (master_key_id, catalog_revision) VALUES (?, 0)";
        tx.execute(sql!(insert, master_key.id())).await?;
        tx.execute(sql!("INSERT INTO tenants (id, created_at) VALUES ('default', ?)", now)).await?;
    }
    tx.commit().await?;
    Ok(db.finish_migration().await?)
}

/// Returns the schema's version, or 0 if there is no schema. It fails if this release can't work
/// with the schema, or if the database is encrypted with another key.
async fn checked_version(
    session: &mut Session,
    master_key: &MasterKey,
    known: u32,
) -> Result<u32, OpenError> {
    if !session.has_schema().await? {
        return Ok(0);
    }
    let SchemaVersion { version, oldest_reader } =
        session.one(select!(SchemaVersion, "FROM schema_version")).await?;
    if oldest_reader > known {
        return Err(OpenError::NeedsNewer { needed: oldest_reader, known });
    }
    if !session.value::<bool>(installation::has_master_key(master_key.id())).await? {
        return Err(OpenError::WrongMasterKey);
    }
    Ok(version)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Connections;
    use crate::sqlite::Sqlite;

    #[tokio::test]
    async fn migrations_run_once_in_order_and_all_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let db = Sqlite::open(folder.path()).unwrap();
        let key = MasterKey::parse(&MasterKey::generate()).unwrap();
        let released = MIGRATIONS.len() as u32;
        let with = async |later: &[Migration]| {
            migrate(&db, &key, &[MIGRATIONS, later].concat(), Timestamp(0)).await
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
        assert_eq!(db.read().await.unwrap().value::<i64>(select).await.unwrap(), 7);
    }
}
