//! Loads the master key and the admin token from the settings or the data folder, and generates
//! them on the first start. Key files are written atomically, and only their owner can read them.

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

/// The name of the admin token's file in the data folder.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";
const MASTER_KEY_FILE: &str = "master.key";
const NEXT_MASTER_KEY_FILE: &str = "master.key.next";

/// Where a key or a token was read from, so that messages can name it.
#[derive(Debug, Clone)]
pub enum Origin {
    /// The setting that has this environment variable. It may have been given as a flag or in the
    /// config file instead.
    Setting(&'static str),
    /// A file that contains only the secret.
    File(PathBuf),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setting(variable) => write!(f, "{variable} (or its flag or config key)"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

type LoadedSecret = (Secret, Origin);

/// The master key and the admin token. Any that the settings do not provide is in the data folder.
pub struct Keys {
    folder: PathBuf,
    master_key: Option<LoadedSecret>,
    admin_token: Option<LoadedSecret>,
}

impl Keys {
    /// Reads and checks the keys that the settings provide. It writes nothing, so an invalid key
    /// leaves the data folder untouched.
    pub fn read(settings: &Settings) -> anyhow::Result<Self> {
        let master_key =
            from_setting("HOOKPOST_MASTER_KEY", &settings.master_key, &settings.master_key_file)?;
        let admin_token = from_setting(
            "HOOKPOST_ADMIN_TOKEN",
            &settings.admin_token,
            &settings.admin_token_file,
        )?;
        master_key.as_ref().map(parse_master_key).transpose()?;
        ensure!(
            settings.database.is_none() || (master_key.is_some() && admin_token.is_some()),
            "with --database, all nodes must use the same keys, so set HOOKPOST_MASTER_KEY (`openssl rand -base64 32`) \
             and HOOKPOST_ADMIN_TOKEN (`openssl rand -hex 32`), or HOOKPOST_MASTER_KEY_FILE and HOOKPOST_ADMIN_TOKEN_FILE"
        );
        Ok(Self {
            folder: settings.data().into(),
            master_key,
            admin_token: admin_token.map(check_admin_token).transpose()?,
        })
    }

    /// Returns the master key. It generates one if none is set and the database is new.
    pub async fn master_key(&self, database: &Database) -> anyhow::Result<MasterKey> {
        match &self.master_key {
            Some(given) => parse_master_key(given),
            None => KeyFile::in_folder(&self.folder).key_of(database).await,
        }
    }

    /// Returns the admin token. It generates one if none is set and the data folder has none.
    pub fn admin_token(&self) -> anyhow::Result<LoadedSecret> {
        match &self.admin_token {
            Some(given) => Ok(given.clone()),
            None => {
                check_admin_token(read_or_create(&self.folder.join(ADMIN_TOKEN_FILE), new_token)?)
            }
        }
    }
}

/// The master key's file in a data folder.
///
/// A file and a database can't be changed atomically together. So both keys are on disk during a
/// rotation, and the current one is whichever the database is encrypted with.
pub struct KeyFile<'a>(&'a Path);

impl<'a> KeyFile<'a> {
    pub fn in_folder(folder: &'a Path) -> Self {
        Self(folder)
    }

    pub fn path(&self) -> PathBuf {
        self.0.join(MASTER_KEY_FILE)
    }

    /// Returns the database's key, and generates it for a new database. If a rotation was
    /// interrupted, this first completes it or rolls it back.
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

    /// Saves the new key beside the current one. Call this before re-encrypting the database.
    pub fn write_next(&self, key: &Secret) -> anyhow::Result<()> {
        write(&self.0.join(NEXT_MASTER_KEY_FILE), key)
    }

    /// Replaces the current key with the new one. Call this after re-encrypting the database.
    pub fn adopt_next(&self) -> anyhow::Result<()> {
        rename_durably(&self.0.join(NEXT_MASTER_KEY_FILE), &self.path())
            .with_context(|| format!("can't replace {}", self.path().display()))
    }
}

/// Copies the key files that exist in `from`, and returns whether the master key is one of them.
pub fn copy_key_files(from: &Path, to: &Path) -> anyhow::Result<bool> {
    for name in [MASTER_KEY_FILE, NEXT_MASTER_KEY_FILE, ADMIN_TOKEN_FILE] {
        if from.join(name).exists() {
            write(&to.join(name), &read(&from.join(name))?.0)?;
        }
    }
    Ok(to.join(MASTER_KEY_FILE).exists())
}

/// Fails if the data folder has key files but has never had a database, unless the settings name
/// those files.
///
/// A server creates its database before its keys, but `hookpost backup` in version 0.1.0 copies the
/// keys first. So such a folder is an unfinished backup, and must not start as an empty
/// installation.
pub fn reject_keys_without_database(settings: &Settings) -> anyhow::Result<()> {
    let folder = settings.data();
    if !hookpost_store::is_unused_folder(folder) {
        return Ok(());
    }
    let named: Vec<PathBuf> = [&settings.master_key_file, &settings.admin_token_file]
        .into_iter()
        .filter_map(|file| file.as_ref()?.canonicalize().ok())
        .collect();
    let keys = [MASTER_KEY_FILE, ADMIN_TOKEN_FILE].map(|name| folder.join(name));
    let orphaned = (keys.iter().flat_map(|path| [path.clone(), temporary_path(path)]))
        .find(|path| path.canonicalize().is_ok_and(|path| !named.contains(&path)));
    match orphaned {
        None => Ok(()),
        Some(path) => bail!(
            "{} exists but its folder has no database, so this looks like a backup that did not finish; \
             restore a different backup. To start a new installation with your own keys, pass them as \
             --master-key-file and --admin-token-file",
            path.display()
        ),
    }
}

/// Creates a data folder that only its owner can open, unless it exists.
pub fn create_folder(folder: &Path) -> anyhow::Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("can't create the data folder {}", folder.display()))
}

/// Returns a secret that is set either directly or as a file. It fails if both are set.
pub fn from_setting(
    variable: &'static str,
    value: &Option<Secret>,
    file: &Option<PathBuf>,
) -> anyhow::Result<Option<LoadedSecret>> {
    match (value, file) {
        (Some(_), Some(_)) => {
            bail!(
                "both {variable} and {variable}_FILE are set (or their flags or config keys); remove one of them"
            )
        }
        (Some(value), None) => {
            Ok(Some((Secret::new(value.expose().trim()), Origin::Setting(variable))))
        }
        (None, Some(path)) => read(path).map(Some),
        (None, None) => Ok(None),
    }
}

/// Parses a master key. An error says where the key came from, and never contains it.
pub fn parse_master_key((key, origin): &LoadedSecret) -> anyhow::Result<MasterKey> {
    MasterKey::parse(key).map_err(|rule| anyhow!("the master key in {origin} {rule}"))
}

fn check_admin_token(found: LoadedSecret) -> anyhow::Result<LoadedSecret> {
    let (token, origin) = (found.0.expose(), &found.1);
    ensure!(
        !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the admin token in {origin} must be printable ASCII with no spaces; generate one with `openssl rand -hex 32`"
    );
    Ok(found)
}

fn read(path: &Path) -> anyhow::Result<LoadedSecret> {
    Ok((Secret::new(text_file::read(path)?.trim()), Origin::File(path.into())))
}

fn read_or_create(path: &Path, generate: fn() -> Secret) -> anyhow::Result<LoadedSecret> {
    if !path.exists() {
        write(path, &generate())?;
    }
    read(path)
}

fn write(path: &Path, secret: &Secret) -> anyhow::Result<()> {
    write_durably(path, secret).with_context(|| format!("can't write {}", path.display()))
}

/// Writes the file atomically and syncs it to disk, so that nothing is ever encrypted with a key
/// that a crash could lose.
fn write_durably(path: &Path, secret: &Secret) -> std::io::Result<()> {
    let temporary = temporary_path(path);
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&temporary)?;
    // When root runs a command on a service's folder, the service must be able to read the file.
    if rustix::process::geteuid().is_root() {
        let folder = fs::metadata(path.with_file_name("."))?;
        fchown(&file, Some(folder.uid()), Some(folder.gid()))?;
    }
    writeln!(file, "{}", secret.expose())?;
    file.sync_all()?;
    rename_durably(&temporary, path)
}

fn temporary_path(path: &Path) -> PathBuf {
    path.with_extension("new")
}

fn rename_durably(temporary: &Path, path: &Path) -> std::io::Result<()> {
    fs::rename(temporary, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
