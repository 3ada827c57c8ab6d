//! Where the master key and the admin token come from: a setting, or a file in the data folder.

use super::settings::Settings;
use crate::service::new_token;
use crate::text_file;
use anyhow::{Context, anyhow, bail, ensure};
use hookpost_core::secret::Secret;
use hookpost_store::MasterKey;
use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub const ADMIN_TOKEN_FILE: &str = "admin.token";
const MASTER_KEY_FILE: &str = "master.key";

#[derive(Debug, Clone)]
pub enum Origin {
    Setting(&'static str),
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(variable) => write!(f, "{variable}, or its flag or key"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

type Found = (Secret, Origin);

/// What the settings give is checked before anything is written.
pub struct Keys {
    folder: PathBuf,
    master_key: Option<Found>,
    admin_token: Option<Found>,
}

impl Keys {
    pub fn read(settings: &Settings) -> anyhow::Result<Self> {
        let master_key =
            given("HOOKPOST_MASTER_KEY", &settings.master_key, &settings.master_key_file)?;
        let admin_token =
            given("HOOKPOST_ADMIN_TOKEN", &settings.admin_token, &settings.admin_token_file)?;
        master_key.as_ref().map(parse_master_key).transpose()?;
        ensure!(
            settings.database.is_none() || (master_key.is_some() && admin_token.is_some()),
            "with --database, all nodes share their keys, so set HOOKPOST_MASTER_KEY (`openssl rand -base64 32`) \
             and HOOKPOST_ADMIN_TOKEN (`openssl rand -hex 32`), or their _FILE forms"
        );
        Ok(Self {
            folder: settings.data().into(),
            master_key,
            admin_token: admin_token.map(check_admin_token).transpose()?,
        })
    }

    pub fn master_key(&self, database_is_new: bool) -> anyhow::Result<MasterKey> {
        if let Some(given) = &self.master_key {
            return parse_master_key(given);
        }
        let path = self.folder.join(MASTER_KEY_FILE);
        ensure!(
            database_is_new || path.exists(),
            "the master key of this database is missing; restore {} or set HOOKPOST_MASTER_KEY",
            path.display()
        );
        parse_master_key(&read_or_create(&path, MasterKey::generate)?)
    }

    pub fn admin_token(&self) -> anyhow::Result<Found> {
        match &self.admin_token {
            Some(given) => Ok(given.clone()),
            None => {
                check_admin_token(read_or_create(&self.folder.join(ADMIN_TOKEN_FILE), new_token)?)
            }
        }
    }
}

pub fn create_folder(folder: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("can't create the data folder {}", folder.display()))
}

fn given(
    variable: &'static str,
    value: &Option<Secret>,
    file: &Option<PathBuf>,
) -> anyhow::Result<Option<Found>> {
    match (value, file) {
        (Some(_), Some(_)) => {
            bail!(
                "both {variable} and {variable}_FILE are set, or their flags or keys; keep one of them"
            )
        }
        (Some(value), None) => {
            Ok(Some((Secret::new(value.expose().trim()), Origin::Setting(variable))))
        }
        (None, Some(path)) => read(path).map(Some),
        (None, None) => Ok(None),
    }
}

fn parse_master_key((key, origin): &Found) -> anyhow::Result<MasterKey> {
    MasterKey::parse(key).map_err(|rule| anyhow!("the master key in {origin} {rule}"))
}

fn check_admin_token(found: Found) -> anyhow::Result<Found> {
    let (token, origin) = (found.0.expose(), &found.1);
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the admin token in {origin} must be one word of printable ASCII, such as `openssl rand -hex 32` prints"
    );
    Ok(found)
}

fn read(path: &Path) -> anyhow::Result<Found> {
    Ok((Secret::new(text_file::read(path)?.trim()), Origin::File(path.into())))
}

fn read_or_create(path: &Path, generate: fn() -> Secret) -> anyhow::Result<Found> {
    if !path.exists() {
        write_durably(path, &generate())
            .with_context(|| format!("can't write {}", path.display()))?;
    }
    read(path)
}

/// The file is whole and on disk, or not there: nothing may be encrypted with a key that a crash
/// could lose.
fn write_durably(path: &Path, secret: &Secret) -> std::io::Result<()> {
    let draft = path.with_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    writeln!(file, "{}", secret.expose())?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
