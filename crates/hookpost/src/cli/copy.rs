//! `hookpost copy`: copies a stopped SQLite installation into PostgreSQL.

use super::terminal;
use crate::server::postgres_address;
use hookpost_core::secret::Secret;
use indicatif::HumanCount;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The data folder of a stopped installation. It is not changed
    #[arg(long, value_name = "DIR")]
    from: PathBuf,

    /// The URL of an empty PostgreSQL database
    #[arg(long, env = "HOOKPOST_DATABASE", value_name = "URL", hide_env_values = true)]
    to: Secret,

    /// Read the database password from this file
    #[arg(long, env = "HOOKPOST_DATABASE_PASSWORD_FILE", value_name = "FILE")]
    database_password_file: Option<PathBuf>,
}

pub async fn run(Arguments { from, to, database_password_file }: Arguments) -> anyhow::Result<()> {
    let target = postgres_address(&to, database_password_file.as_deref())?;
    let bar = terminal::progress_bar("{wide_bar} {human_pos}/{human_len} rows, {eta} left");
    let copied = hookpost_store::copy(&from, &target, |done, total| {
        if bar.length().is_none() {
            bar.set_length(total);
        }
        bar.set_position(done);
    });
    let tables = copied.await;
    bar.finish_and_clear();

    let tables = tables?;
    for table in &tables {
        terminal::print(format_args!("{:>13} {}", HumanCount(table.rows).to_string(), table.name));
    }
    terminal::print(format_args!(
        "Copied {} rows.",
        HumanCount(tables.iter().map(|table| table.rows).sum())
    ));
    terminal::note(
        "Start the nodes with --database, and with this installation's master key and admin token.\n\
         Don't start the SQLite installation again, or both would send the pending deliveries.",
    );
    Ok(())
}
