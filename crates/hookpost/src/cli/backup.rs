//! `hookpost backup`: writes a consistent snapshot of a SQLite installation to a new folder.

use super::terminal;
use crate::server::{copy_key_files, create_folder, settings};
use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::{ArgMatches, Command};
use hookpost_store::BackupSource;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder for the backup. To restore it, pass it to `serve --data`
    #[arg(long, value_name = "DIR")]
    to: PathBuf,

    /// Leave out master.key and admin.token, so that you can store them separately
    #[arg(long)]
    without_keys: bool,
}

/// Adds the flags of the server's settings that say where its data is.
pub fn add_settings(command: Command) -> Command {
    settings::add_flags(command, |name| matches!(name, "config" | "data"))
        .mut_arg("data", |flag| flag.visible_alias("from"))
}

pub fn run(Arguments { to, without_keys }: Arguments, matches: &ArgMatches) -> anyhow::Result<()> {
    let settings = settings::load(matches)?;
    ensure!(
        settings.database.is_none(),
        "this installation uses PostgreSQL; back it up with pg_dump or your database's backup tools"
    );
    let source = BackupSource::find(settings.data())?;
    create_folder(&to)?;
    let mut entries = to.read_dir().with_context(|| format!("can't read {}", to.display()))?;
    ensure!(entries.next().is_none(), "{} is not empty; back up into a new folder", to.display());

    // The temporary database file is created first and renamed last, so a backup that is
    // interrupted at any point can be recognized as unfinished.
    let draft = source.begin(&to)?;
    let has_master_key = !without_keys && copy_key_files(settings.data(), &to)?;
    let size = ByteSize(draft.finish()?);
    terminal::print(format_args!("Backed up {size} to {}.", to.display()));
    terminal::note(if has_master_key {
        "The backup contains the master key, so protect it like the data folder."
    } else {
        "The backup doesn't contain the master key. You need that key to restore it."
    });
    Ok(())
}
