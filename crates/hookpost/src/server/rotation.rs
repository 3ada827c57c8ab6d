//! Replaces the master key of an installation that is stopped.

use super::database;
use super::keys::{self, KeyFile};
use super::settings::Settings;
use anyhow::ensure;
use hookpost_core::secret::Secret;
use hookpost_engine::clock;
use hookpost_engine::new_id;
use hookpost_store::{BackupError, BackupSource, MasterKey, Store};
use std::path::PathBuf;

/// The outcome of a rotation.
pub enum Rotation {
    /// The secrets of `count` endpoints and sources are encrypted with the new key. `key_file` is
    /// where that key is saved, if the data folder keeps it.
    Done { count: u64, key_file: Option<PathBuf> },
    /// The database already uses the new key.
    AlreadyDone,
}

/// Re-encrypts the stored secrets with a new master key. If the current key is the data folder's,
/// its file is replaced too, and a new key is generated unless one is provided.
pub async fn rotate_master_key(
    settings: &Settings,
    new_key: &Option<Secret>,
    new_key_file: &Option<PathBuf>,
) -> anyhow::Result<Rotation> {
    let configured =
        keys::from_setting("HOOKPOST_MASTER_KEY", &settings.master_key, &settings.master_key_file)?;
    let new = keys::from_setting("HOOKPOST_NEW_MASTER_KEY", new_key, new_key_file)?;
    ensure!(
        configured.is_some() || settings.database.is_none(),
        "with --database, set HOOKPOST_MASTER_KEY or HOOKPOST_MASTER_KEY_FILE to the current key"
    );
    ensure!(
        new.is_some() || configured.is_none(),
        "the current key comes from a setting, so you must provide the new one; generate it with `openssl rand -base64 32`, \
         store it safely, and pass it as HOOKPOST_NEW_MASTER_KEY or --new-master-key-file"
    );
    let file = KeyFile::in_folder(settings.data());
    let new = new.unwrap_or_else(|| (MasterKey::generate(), keys::Origin::File(file.path())));
    let new_master_key = keys::parse_master_key(&new)?;

    if settings.database.is_none() {
        BackupSource::find(settings.data()).map_err(|error| match error {
            BackupError::NoSource(_) => anyhow::anyhow!(
                "there is no database in {}; set --data or --database",
                settings.data().display()
            ),
            other => other.into(),
        })?;
    }
    let database = database::connect(settings, &new_id("rotation")).await?;
    ensure!(!database.is_new().await?, "this database contains no Hookpost installation");
    if let Some(cluster) = &database.cluster {
        let running = cluster.nodes().await?.len();
        ensure!(
            running == 0,
            "{running} of its nodes are still running, or stopped less than 10 s ago; stop them first"
        );
    }
    let old_master_key = match &configured {
        Some(configured) => keys::parse_master_key(configured)?,
        None => file.key_of(&database).await?,
    };
    if database.is_encrypted_with(&new_master_key).await? {
        return Ok(Rotation::AlreadyDone);
    }

    let store = Store::open(database, old_master_key, clock::now()).await?;
    if configured.is_some() {
        let count = store.maintenance.keys.rotate(&new_master_key, clock::now()).await?;
        return Ok(Rotation::Done { count, key_file: None });
    }
    file.write_next(&new.0)?;
    // `store` keeps the folder locked until the key file has been replaced.
    let count = store.maintenance.keys.rotate(&new_master_key, clock::now()).await?;
    file.adopt_next()?;
    Ok(Rotation::Done { count, key_file: Some(file.path()) })
}
