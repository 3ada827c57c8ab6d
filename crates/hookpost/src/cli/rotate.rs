//! `hookpost rotate-master-key`: asks for confirmation, rotates the key and reports the result.

use super::terminal;
use crate::server::{Rotation, rotate_master_key, settings};
use clap::{ArgMatches, Command};
use hookpost_core::secret::Secret;
use std::path::PathBuf;

const SETTINGS: &[&str] = &[
    "config",
    "data",
    "database",
    "database_direct",
    "database_password_file",
    "master_key",
    "master_key_file",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The new key: 32 bytes in Base64. If the current key is master.key in the data folder, you
    /// can leave this out to have one generated
    #[arg(long, env = "HOOKPOST_NEW_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    new_master_key: Option<Secret>,

    /// Read the new key from this file
    #[arg(long, env = "HOOKPOST_NEW_MASTER_KEY_FILE", value_name = "FILE")]
    new_master_key_file: Option<PathBuf>,

    #[command(flatten)]
    consent: super::prompt::Consent,
}

/// Adds the flags of the server's settings that say where its database and its current key are.
pub fn add_settings(command: Command) -> Command {
    settings::add_flags(command, |name| SETTINGS.contains(&name))
}

pub async fn run(arguments: Arguments, matches: &ArgMatches) -> anyhow::Result<()> {
    arguments
        .consent
        .to("This replaces the master key. Keep a copy of the old one if a backup needs it.")?;
    let settings = settings::load(matches)?;
    let (new_key, new_key_file) = (arguments.new_master_key, arguments.new_master_key_file);
    let Rotation::Done { count, key_file } =
        rotate_master_key(&settings, &new_key, &new_key_file).await?
    else {
        terminal::print("The database already uses the new key; nothing was changed.");
        return Ok(());
    };
    terminal::print(format_args!("Re-encrypted the secrets of {count} endpoints and sources."));
    match key_file {
        Some(file) => terminal::note(format_args!("The new key is in {}.", file.display())),
        None => terminal::note("Start the server with the new key as its master key."),
    }
    terminal::note("Existing backups still need the old key, so make a new backup.");
    Ok(())
}
