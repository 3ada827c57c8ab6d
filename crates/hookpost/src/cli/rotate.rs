use super::terminal;
use crate::server::settings::Settings;
use crate::server::{Rotation, rotate_master_key};
use hookpost_core::secret::Secret;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The server's config file, for its database and its key
    #[arg(long, env = "HOOKPOST_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,

    /// The data folder [default: ./hookpost-data]
    #[arg(long, env = "HOOKPOST_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// A PostgreSQL database in place of the data folder
    #[arg(long, env = "HOOKPOST_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<Secret>,

    /// The same database without the pooler, if --database goes through one
    #[arg(long, env = "HOOKPOST_DATABASE_DIRECT", value_name = "URL", hide_env_values = true)]
    database_direct: Option<Secret>,

    /// A file with the database's password
    #[arg(long, env = "HOOKPOST_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    database_password_file: Option<PathBuf>,

    /// The present key, unless it is the data folder's master.key
    #[arg(long, env = "HOOKPOST_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    master_key: Option<Secret>,

    /// A file with the present key
    #[arg(long, env = "HOOKPOST_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,

    /// The new key, 32 bytes in Base64. For the data folder's master.key, one is generated
    #[arg(long, env = "HOOKPOST_NEW_MASTER_KEY", value_name = "KEY", hide_env_values = true)]
    new_master_key: Option<Secret>,

    /// A file with the new key
    #[arg(long, env = "HOOKPOST_NEW_MASTER_KEY_FILE", value_name = "FILE")]
    new_master_key_file: Option<PathBuf>,

    #[command(flatten)]
    consent: super::prompt::Consent,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<()> {
    arguments
        .consent
        .to("This replaces the master key. Keep a copy of the old one if a backup needs it.")?;
    let settings = Settings {
        config: arguments.config,
        data: arguments.data,
        database: arguments.database,
        database_direct: arguments.database_direct,
        database_password_file: arguments.database_password_file,
        master_key: arguments.master_key,
        master_key_file: arguments.master_key_file,
        ..Settings::default()
    };
    let (new_key, new_key_file) = (arguments.new_master_key, arguments.new_master_key_file);
    let Rotation::Done(count, file) =
        rotate_master_key(&settings.with_file()?, &new_key, &new_key_file).await?
    else {
        terminal::print("The database has the new key already; nothing was changed.");
        return Ok(());
    };
    terminal::print(format_args!("Encrypted the secrets of {count} endpoints and sources anew."));
    match file {
        Some(file) => terminal::note(format_args!("The new key is in {}.", file.display())),
        None => terminal::note("Start the server with the new key as its master key."),
    }
    terminal::note("Backups from before now need the old key, so make a new one.");
    Ok(())
}
