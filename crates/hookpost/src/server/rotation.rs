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

pub enum Rotation {
    /// With the number of endpoints and sources, and the file that now holds the key.
    Done(u64, Option<PathBuf>),
    DoneBefore,
}

/// A key that lives in the data folder is replaced there, and generated if none is given.
pub async fn rotate_master_key(
    settings: &Settings,
    new_key: &Option<Secret>,
    new_key_file: &Option<PathBuf>,
) -> anyhow::Result<Rotation> {
    let given =
        keys::given("HOOKPOST_MASTER_KEY", &settings.master_key, &settings.master_key_file)?;
    let new = keys::given("HOOKPOST_NEW_MASTER_KEY", new_key, new_key_file)?;
    ensure!(
        given.is_some() || settings.database.is_none(),
        "with --database, set HOOKPOST_MASTER_KEY to the present key, or its _FILE form"
    );
    ensure!(
        new.is_some() || given.is_none(),
        "the present key is a setting, so make the new one with `openssl rand -base64 32`, \
         keep it safe, and give it as HOOKPOST_NEW_MASTER_KEY or --new-master-key-file"
    );
    let file = KeyFile::in_folder(settings.data());
    let new = new.unwrap_or_else(|| (MasterKey::generate(), keys::Origin::File(file.path())));
    let new_master_key = keys::parse_master_key(&new)?;

    if settings.database.is_none() {
        BackupSource::find(settings.data()).map_err(|error| match error {
            BackupError::NoSource(_) => anyhow::anyhow!(
                "there is no database in {}; give --data or --database",
                settings.data().display()
            ),
            other => other.into(),
        })?;
    }
    let database = database::connect(settings, &new_id("rotation")).await?;
    ensure!(!database.is_new().await?, "this database holds no Hookpost installation");
    if let Some(cluster) = &database.cluster {
        let running = cluster.nodes().await?.len();
        ensure!(running == 0, "{running} of its nodes still run, or did 10 s ago; stop them first");
    }
    let old_master_key = match &given {
        Some(given) => keys::parse_master_key(given)?,
        None => file.key_of(&database).await?,
    };
    if database.is_encrypted_with(&new_master_key).await? {
        return Ok(Rotation::DoneBefore);
    }

    let store = Store::open(database, old_master_key, clock::now()).await?;
    if given.is_some() {
        return Ok(Rotation::Done(store.maintenance.keys.rotate(&new_master_key).await?, None));
    }
    file.write_next(&new.0)?;
    // `store` keeps the folder locked until the file is in its place.
    let count = store.maintenance.keys.rotate(&new_master_key).await?;
    file.adopt_next()?;
    Ok(Rotation::Done(count, Some(file.path())))
}
