//! Connects to the SQLite or PostgreSQL database that the settings name.

use super::keys;
use super::settings::Settings;
use crate::{text_file, trust};
use anyhow::{Context, ensure};
use hookpost_core::ids::NodeId;
use hookpost_core::secret::Secret;
use hookpost_store::{Database, PostgresAddress, PostgresUrl};
use std::path::Path;

/// Parses a database URL and loads its certificates. The password in `password_file` overrides one
/// in the URL.
pub fn postgres_address(
    url: &Secret,
    password_file: Option<&Path>,
) -> anyhow::Result<PostgresAddress> {
    let mut url: PostgresUrl = url.expose().parse()?;
    if let Some(path) = password_file {
        url.set_password(text_file::read(path)?.trim_matches(['\r', '\n']));
    }
    let tls = trust::postgres::client_config(url.tls_options())?;
    Ok(PostgresAddress::new(url, tls))
}

/// Connects to the database that the settings name. It does not migrate it.
pub async fn connect(settings: &Settings, node: &NodeId) -> anyhow::Result<Database> {
    let password_file = settings.database_password_file.as_deref();
    let Some(url) = &settings.database else {
        ensure!(
            settings.database_direct.is_none() && password_file.is_none(),
            "--database-direct and --database-password-file require --database"
        );
        keys::reject_keys_without_database(settings)?;
        keys::create_folder(settings.data())?;
        return Ok(Database::sqlite(settings.data()).await?);
    };
    ensure!(
        settings.data.is_none(),
        "--data is for SQLite, and can't be used with --database; remove one of them"
    );
    let address = postgres_address(url, password_file)?;
    let direct = settings
        .database_direct
        .as_ref()
        .map(|url| postgres_address(url, password_file))
        .transpose()?;
    let connected =
        Database::postgres(&address, direct.as_ref().unwrap_or(&address), node.clone()).await;
    connected.context(if direct.is_some() {
        "can't use --database with --database-direct"
    } else {
        "can't use --database"
    })
}
