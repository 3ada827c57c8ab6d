use super::terminal;
use crate::server::{copy_key_files, create_folder, settings};
use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::{ArgMatches, Command};
use hookpost_store::BackupSource;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A new or empty folder. It becomes a data folder that `serve --data` can use as it is
    #[arg(long, value_name = "DIR")]
    to: PathBuf,

    /// Leave out master.key and admin.token, to keep them apart from the backup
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
        "this installation is on PostgreSQL; back it up with pg_dump or the server's own backups"
    );
    let source = BackupSource::find(settings.data())?;
    create_folder(&to)?;
    let mut entries = to.read_dir().with_context(|| format!("can't read {}", to.display()))?;
    ensure!(entries.next().is_none(), "{} is not empty; back up into a new folder", to.display());

    // The draft comes first and becomes the database last, so it marks the folder as unfinished
    // at every moment in between.
    let draft = source.begin(&to)?;
    let has_master_key = !without_keys && copy_key_files(settings.data(), &to)?;
    let size = ByteSize(draft.finish()?);
    terminal::print(format_args!("Backed up {size} to {}.", to.display()));
    terminal::note(if has_master_key {
        "It holds the master key, so guard it as you do the data folder."
    } else {
        "It doesn't hold the master key, and can't be restored without it."
    });
    Ok(())
}
