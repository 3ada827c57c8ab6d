//! From the settings to a database that can be opened.

use crate::{text_file, trust};
use hookpost_core::secret::Secret;
use hookpost_store::{PostgresAddress, PostgresUrl};
use std::path::Path;

/// The password in `password_file` replaces any that the URL gives.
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
