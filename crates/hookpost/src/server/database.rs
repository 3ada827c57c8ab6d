//! From the settings to a database that can be opened.

use crate::text_file;
use crate::trust::{self, Trust};
use anyhow::{bail, ensure};
use hookpost_core::secret::Secret;
use hookpost_store::PostgresAddress;
use percent_encoding::percent_decode_str;
use std::path::{Path, PathBuf};

/// Takes `sslmode` and `sslrootcert` as libpq does, which the driver doesn't.
pub fn postgres_address(
    url: &Secret,
    password_file: Option<&Path>,
) -> anyhow::Result<PostgresAddress> {
    let url = url.expose().trim();
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "the database URL must be like postgres://user@host/database"
    );
    let (base, query) =
        url.rsplit_once('?').filter(|(_, query)| query.contains('=')).unwrap_or((url, ""));
    let (mut mode, mut root, mut kept) = (None, None, Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some(("sslmode", value)) => mode = Some(value),
            Some(("sslrootcert", value)) => {
                root = Some(PathBuf::from(&*percent_decode_str(value).decode_utf8()?))
            }
            _ => kept.push(parameter),
        }
    }

    let is_system = root.as_deref() == Some(Path::new("system"));
    let file = root.as_deref().filter(|_| !is_system);
    let (driver_mode, trust) =
        match (mode.unwrap_or(if is_system { "verify-full" } else { "prefer" }), file) {
            ("disable", _) => ("sslmode=disable", Trust::Anyone),
            ("allow" | "prefer", None) => ("sslmode=prefer", Trust::Anyone),
            ("allow" | "prefer", Some(file)) => ("sslmode=prefer", Trust::AnyNameOf(file)),
            ("require", None) if !is_system => ("sslmode=require", Trust::Anyone),
            ("require" | "verify-ca", Some(file)) => ("sslmode=require", Trust::AnyNameOf(file)),
            ("verify-ca", None) => {
                bail!("sslmode=verify-ca needs sslrootcert=FILE in the database URL")
            }
            ("verify-full", Some(file)) => ("sslmode=require", Trust::Only(file)),
            ("require" | "verify-full", None) => ("sslmode=require", Trust::SystemAnd(None)),
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
    kept.push(driver_mode);
    let password = password_file.map(text_file::read).transpose()?;
    Ok(PostgresAddress {
        url: Secret::new(format!("{base}?{}", kept.join("&"))),
        password: password.map(|text| Secret::new(text.trim_matches(['\r', '\n']))),
        tls: trust::client_config(trust)?,
    })
}
