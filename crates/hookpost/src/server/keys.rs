//! Where the master key and the admin token come from: a setting, or a file in the data folder.

use super::settings::Settings;
use crate::text_file;
use anyhow::{Context, anyhow, bail, ensure};
use hookpost_core::secret::Secret;
use hookpost_service::access::new_token;
use hookpost_store::{Database, MasterKey};
use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

pub const ADMIN_TOKEN_FILE: &str = "admin.token";
const MASTER_KEY_FILE: &str = "master.key";
const NEXT_MASTER_KEY_FILE: &str = "master.key.next";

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

    pub async fn master_key(&self, database: &Database) -> anyhow::Result<MasterKey> {
        match &self.master_key {
            Some(given) => parse_master_key(given),
            None => KeyFile::in_folder(&self.folder).key_of(database).await,
        }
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

/// The master key in a data folder. A file and a database can't change in one step, so during a
/// rotation both keys are on disk, and the database says which of them counts.
pub struct KeyFile<'a>(&'a Path);

impl<'a> KeyFile<'a> {
    pub fn in_folder(folder: &'a Path) -> Self {
        Self(folder)
    }

    pub fn path(&self) -> PathBuf {
        self.0.join(MASTER_KEY_FILE)
    }

    /// It first finishes or undoes a rotation that was interrupted.
    pub async fn key_of(&self, database: &Database) -> anyhow::Result<MasterKey> {
        let (path, next) = (self.path(), self.0.join(NEXT_MASTER_KEY_FILE));
        if next.exists() && database.is_encrypted_with(&parse_master_key(&read(&next)?)?).await? {
            self.adopt_next()?;
        }
        ensure!(
            database.is_new().await? || path.exists(),
            "the master key of this database is missing; restore {} or set HOOKPOST_MASTER_KEY",
            path.display()
        );
        let key = parse_master_key(&read_or_create(&path, MasterKey::generate)?)?;
        if next.exists() && database.is_encrypted_with(&key).await? {
            fs::remove_file(&next).with_context(|| format!("can't remove {}", next.display()))?;
        }
        Ok(key)
    }

    pub fn write_next(&self, key: &Secret) -> anyhow::Result<()> {
        write(&self.0.join(NEXT_MASTER_KEY_FILE), key)
    }

    pub fn adopt_next(&self) -> anyhow::Result<()> {
        rename_durably(&self.0.join(NEXT_MASTER_KEY_FILE), &self.path())
            .with_context(|| format!("can't replace {}", self.path().display()))
    }
}

/// Copies those that the folder has, and says whether the master key is among them.
pub fn copy_key_files(from: &Path, to: &Path) -> anyhow::Result<bool> {
    for name in [MASTER_KEY_FILE, NEXT_MASTER_KEY_FILE, ADMIN_TOKEN_FILE] {
        if from.join(name).exists() {
            write(&to.join(name), &read(&from.join(name))?.0)?;
        }
    }
    Ok(to.join(MASTER_KEY_FILE).exists())
}

/// A server makes its database before its keys, but a backup by 0.1.0 copied the keys first. So a
/// folder with keys that no server has used is what such a backup left, unless a setting names them.
pub fn refuse_lone_keys(settings: &Settings) -> anyhow::Result<()> {
    let folder = settings.data();
    if !hookpost_store::is_unused_folder(folder) {
        return Ok(());
    }
    let named: Vec<PathBuf> = [&settings.master_key_file, &settings.admin_token_file]
        .into_iter()
        .filter_map(|file| file.as_ref()?.canonicalize().ok())
        .collect();
    let keys = [MASTER_KEY_FILE, ADMIN_TOKEN_FILE].map(|name| folder.join(name));
    let lone = (keys.iter().flat_map(|path| [path.clone(), draft_of(path)]))
        .find(|path| path.canonicalize().is_ok_and(|path| !named.contains(&path)));
    match lone {
        None => Ok(()),
        Some(path) => bail!(
            "there is {} but no database beside it, so this looks like a backup that did not finish; \
             restore another one. To start a new installation with keys of your own, give them as \
             --master-key-file and --admin-token-file",
            path.display()
        ),
    }
}

pub fn create_folder(folder: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("can't create the data folder {}", folder.display()))
}

pub fn given(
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

pub fn parse_master_key((key, origin): &Found) -> anyhow::Result<MasterKey> {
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
        write(path, &generate())?;
    }
    read(path)
}

fn write(path: &Path, secret: &Secret) -> anyhow::Result<()> {
    write_durably(path, secret).with_context(|| format!("can't write {}", path.display()))
}

/// The file is whole and on disk, or not there: nothing may be encrypted with a key that a crash
/// could lose.
fn write_durably(path: &Path, secret: &Secret) -> std::io::Result<()> {
    let draft = draft_of(path);
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    // Root may be doing this for a service, which must be able to read it.
    if rustix::process::geteuid().is_root() {
        let folder = fs::metadata(path.with_file_name("."))?;
        fchown(&file, Some(folder.uid()), Some(folder.gid()))?;
    }
    writeln!(file, "{}", secret.expose())?;
    file.sync_all()?;
    rename_durably(&draft, path)
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_extension("new")
}

fn rename_durably(draft: &Path, path: &Path) -> std::io::Result<()> {
    fs::rename(draft, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
